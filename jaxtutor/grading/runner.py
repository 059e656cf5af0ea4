"""Running one check from start to finish, whatever the reader's code does."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import jax

from jaxtutor.grading.calls import explain_exception
from jaxtutor.grading.exercise import Exercise
from jaxtutor.grading.stubs import expect_signature, is_untouched
from jaxtutor.grading.verdict import Failure, Verdict, describe_value


@contextmanager
def standard_settings() -> Iterator[None]:
    """Grade under the same settings everywhere, then undo any that the answer changed."""
    before = dict(jax.config.values)
    try:
        with (
            jax.enable_x64(False),
            jax.disable_jit(False),
            jax.debug_nans(False),
            jax.debug_infs(False),
            jax.debug_key_reuse(False),
            jax.transfer_guard("allow"),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
            jax.default_matmul_precision("highest"),
            jax.set_mesh(None),
        ):
            yield
    finally:
        for option, value in jax.config.values.items():
            if option in before and value != before[option]:
                jax.config.update(option, before[option])


def failed_verdict(exercise: Exercise, failure: Failure, lesson: str) -> Verdict:
    """Lay out a failure: the cause, the evidence and what to reread."""
    rows = {**failure.evidence, "reread": lesson}
    table = "".join(f"\n  {label + ':':10}{text}" for label, text in rows.items())
    message = f"{exercise.name}: not right yet. {failure.cause.strip()}{table}"
    return Verdict(exercise.name, "failed", message)


def judge(exercise: Exercise, fn: object, lesson: str = "") -> Verdict:
    """Grade one answer."""
    name = exercise.name
    waiting = Verdict(name, "not_attempted", f"{name}: not attempted yet.")
    try:
        if not callable(fn):
            raise Failure(
                f'Pass the function itself, without calling it: check("{name}", {name}).',
                expected="a function",
                actual=describe_value(fn),
            )
        if is_untouched(exercise, fn):
            return waiting
        expect_signature(exercise, fn)
        with standard_settings():
            exercise.grade(fn)
    except Failure as failure:
        return failed_verdict(exercise, failure, lesson)
    except (Exception, SystemExit) as error:
        if isinstance(error, NotImplementedError) and not error.args:
            return waiting
        return failed_verdict(exercise, explain_exception(error), lesson)
    return Verdict(name, "passed", f"{name}: passed.")


def checker(
    exercises: Iterable[type[Exercise]], lessons: Mapping[str, str]
) -> Callable[[str, object], Verdict]:
    """Return a `check` function for these exercises."""
    known = {exercise.name: exercise for exercise in exercises}

    def check(name: str, fn: object) -> Verdict:
        """Grade `fn` as the answer to the exercise `name`, print the verdict and return it."""
        if not isinstance(name, str):
            verdict = Verdict("", "failed", 'The name comes first: check("name", function).')
        elif name not in known:
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            message = f"There is no exercise called {name!r} here. Did you mean {nearest!r}?"
            verdict = Verdict(name, "failed", message)
        else:
            verdict = judge(known[name](), fn, lessons[known[name].section])
        print(verdict.message)
        return verdict

    return check
