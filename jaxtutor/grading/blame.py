"""Whose fault an exception is: the answer's, or the grader's."""

import inspect
import textwrap
import traceback
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxtutor.grading.exercise import Exercise, Fn


def list_frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def is_graders(frame: FrameType) -> bool:
    """Tell whether a frame runs the book's code, from the package or from a set-up cell."""
    in_package = str(frame.f_globals.get("__name__")).startswith("jaxtutor.")
    return in_package or frame.f_code.co_qualname.startswith("_set_up.")


def is_graders_slip(error: BaseException) -> bool:
    """Tell whether the grader used a name that it lacks, which no answer can make it do."""
    # JAX raises a NameError too, for an unknown axis, but gives it no `name`.
    unknown = isinstance(error, NameError) and error.name is not None
    return (unknown or isinstance(error, UnboundLocalError)) and is_graders(list_frames(error)[-1])


def arose_in_answer(error: BaseException, fn: Fn) -> bool:
    """Tell whether `fn` raised the error, and not something that the grader handed to it."""
    if isinstance(error, jax.errors.JaxRuntimeError):
        return False  # It may come from a callback, whose frames are lost.
    code = getattr(inspect.unwrap(fn), "__code__", None)
    for frame in reversed(list_frames(error)):
        if frame.f_code is code or is_graders(frame):
            return frame.f_code is code
    return False


def passes_own_solution(exercise: Exercise) -> bool:
    """Tell whether the grader works at all. If it does, it was the answer that made it raise."""
    namespace: dict[str, Any] = {"jax": jax, "jnp": jnp, "np": np, "__name__": "solution"}
    try:
        exec(textwrap.dedent(exercise.solution), namespace)
        exercise.grade(namespace[exercise.name])
    except (Exception, SystemExit):
        return False
    return True
