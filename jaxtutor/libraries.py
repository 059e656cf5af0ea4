"""Whether the libraries built on JAX import with the JAX that is installed."""

import platform
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.requirements import Requirement

from jaxtutor.extras import LIBRARIES
from jaxtutor.interpreter import OWN_PYTHON, ask_python
from jaxtutor.problem import Problem
from jaxtutor.structure import packaged_book

# Each package, and a module of it that leans on JAX. The book does not teach the last few.
MODULES = {"optax": "optax", **LIBRARIES} | {
    "optimistix": "optimistix",
    "lineax": "lineax",
    "chex": "chex",
    "distrax": "distrax",
    "dm-haiku": "haiku",
    "jaxopt": "jaxopt",
}


def import_failures(installed: Iterable[str], python: Path = OWN_PYTHON) -> dict[str, str]:
    """Map each of these packages that is a JAX library, and does not import, to its error."""

    def failure(package: str) -> str | None:
        try:
            ask_python(python, f"import {MODULES[package]}")
        except Problem as problem:
            return str(problem)
        return None

    packages = [name for name in MODULES if name in set(installed)]
    with ThreadPoolExecutor(4) as pool:
        return {name: why for name, why in zip(packages, pool.map(failure, packages)) if why}


def tested_versions(python: str = platform.python_version()) -> dict[str, str]:
    """Return the versions of JAX and its libraries that the book pins for this Python version."""
    lines = (packaged_book().root / "requirements.txt").read_text(encoding="utf-8").splitlines()
    pins = {
        pin.name: str(pin.specifier).removeprefix("==")
        for pin in map(Requirement, filter(None, lines))
        if pin.marker is None or pin.marker.evaluate({"python_full_version": python})
    }
    return {name: pins[name] for name in ("jax", "jaxlib", "optax", *LIBRARIES)}
