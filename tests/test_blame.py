"""A fault in a grader is called the book's, and a fault in an answer never is."""

import sys

import jax
import numpy as np
import pytest
from answers import BOOKS_FAULT, CHAPTER_OF, carried_check, define, set_up_cell, verdict_for

from jaxtutor import check
from jaxtutor.exercises import ch01_first_steps
from jaxtutor.grading.exercise import Exercise
from jaxtutor.grading.runner import judge

pytestmark = pytest.mark.anystack

EXERCISES = {exercise.name: exercise for exercise in CHAPTER_OF}


def assert_books_fault(verdict, error):
    assert verdict.status == "failed" and BOOKS_FAULT in verdict.message, verdict.message
    assert error in verdict.message and "spelling" not in verdict.message


def verdict_of_spoilt_grader(name, source, good, bad):
    code = set_up_cell(CHAPTER_OF[EXERCISES[name]])
    assert good in code
    return carried_check(code.replace(good, bad))(name, define(source, name))


@pytest.mark.parametrize(
    "name, good, bad, error",
    [
        # In the shared machinery, and in one exercise's reference.
        ("set_first", "def find_difference(", "def renamed(", "NameError"),
        ("set_first", "np.concatenate([[value], x[1:]])", "np.join(value, x)", "AttributeError"),
        ("set_first", "np.concatenate([[value], x[1:]])", "x[99]", "IndexError"),
        # Inside `attempt`: in a wrapper, and in functions that the answer is handed.
        ("set_first", "lambda *args: fn(*args)", "lambda *args: fn(*arguments)", "NameError"),
        ("set_first", "lambda *args: fn(*args)", "lambda *args: fn(args)", "TypeError"),
        ("slope_at", "return jnp.sin(3 * x)", "return sine(3 * x)", "NameError"),
        ("slope_at", "return jnp.sin(3 * x)", "return jnp.sin(3, x)", "TypeError"),
        ("report_large", "reports.append(value)", "reports.add(value)", ""),
        # Where the grader sets a failure aside and goes on.
        ("three_draws", "return operation(key, *args)", "return operate(key, *args)", "NameError"),
    ],
)
def test_a_fault_in_the_carried_grader_says_so(name, good, bad, error):
    assert_books_fault(verdict_of_spoilt_grader(name, EXERCISES[name].solution, good, bad), error)


def test_a_fault_that_only_a_wrong_answer_reaches_says_so():
    wrong = "def set_first(x, value): return x + 1"
    verdict = verdict_of_spoilt_grader("set_first", wrong, "(mistakes or {})", "(mistake or {})")
    assert_books_fault(verdict, "NameError")


def test_a_fault_in_the_packages_grader_says_so(monkeypatch):
    monkeypatch.delattr(ch01_first_steps, "known_slope")
    assert_books_fault(check("slope_at", lambda f, x: jax.grad(f)(x)), "known_slope")


def test_an_unwritten_grader_is_not_an_unwritten_answer():
    unwritten = type("Unwritten", (Exercise,), {"name": "f", "stub": "", "solution": "f = abs"})
    assert_books_fault(judge(unwritten(), abs), "NotImplementedError")


def test_an_answer_that_is_still_unwritten_waits():
    source = "def set_first(x, value):\n    y = x\n    raise NotImplementedError"
    assert verdict_for(EXERCISES["set_first"], source).status == "not_attempted"


@pytest.mark.parametrize(
    "name, source, words",
    [
        ("water_bill", "def water_bill(used): return usde", "spelling"),  # Under jit.
        ("three_draws", "def three_draws(key): return jax.lax.psum(1.0, 'i')", "named axis"),
        ("slope_at", "def slope_at(f, x): return f('text')", "TypeError"),  # In our function.
        ("slope_at", "def slope_at(f, x): return f(x, x)", "TypeError"),
        ("gamma_kernel", "def gamma_kernel(gamma): return lambda image: imag", "spelling"),
        ("set_first", "set_first = jax.vmap(lambda x, value: x)", "ValueError"),  # No own frame.
    ],
)
def test_an_error_that_the_answer_causes_is_the_answers(name, source, words):
    message = verdict_for(EXERCISES[name], source).message
    assert "not right yet" in message and words in message, message


@pytest.mark.parametrize(
    "result", [None, "text", (1, "a"), np.ones((2, 3, 1)), KeyError, SystemExit]
)
@pytest.mark.parametrize("name", ["roll_dice", "checked_shares", "epoch_share", "cost_model"])
def test_garbage_is_never_the_books_fault(name, result):
    def answer(*args):
        if result is SystemExit:
            sys.exit()
        return {}[0] if result is KeyError else result

    assert "not right yet" in check(name, answer).message
