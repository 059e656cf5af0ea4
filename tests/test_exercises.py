"""Every exercise: the stub waits, right answers pass, and wrong ones get the right diagnosis."""

import pytest
from answers import define

from jaxtutor import check
from jaxtutor.exercises import exercises_by_chapter
from jaxtutor.grading.runner import judge

pytestmark = pytest.mark.anystack

each_exercise = pytest.mark.parametrize(
    "exercise",
    [
        pytest.param(exercise, id=f"{chapter.name}-{exercise.name}")
        for chapter, exercises in exercises_by_chapter().items()
        for exercise in exercises
    ],
)


def verdict_for(exercise, source):
    return check(exercise.name, define(source, exercise.name))


@each_exercise
def test_untouched_stub_is_not_attempted_and_is_no_answer(exercise):
    assert verdict_for(exercise, exercise.stub).status == "not_attempted"
    graded_anyway = type(exercise.name, (exercise,), {"stub": ""})()
    assert not judge(graded_anyway, define(exercise.stub, exercise.name)).passed


@each_exercise
def test_right_answers_pass(exercise):
    for source in [exercise.solution, *exercise.also_right]:
        verdict = verdict_for(exercise, source)
        assert verdict.passed, f"{source}\n{verdict.message}"


@each_exercise
def test_wrong_answers_get_their_diagnosis(exercise):
    assert len(exercise.wrong) >= 2
    for source, diagnosis in exercise.wrong.items():
        verdict = verdict_for(exercise, source)
        assert verdict.status == "failed", source
        assert diagnosis in verdict.message.splitlines()[0], f"{source}\n{verdict.message}"
