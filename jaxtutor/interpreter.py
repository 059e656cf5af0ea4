"""Which Python runs a user's program, since the command may be installed apart from it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from jaxtutor.problem import Problem

HELP = (
    "An interpreter, or an environment's folder. "
    "Default: the active virtual or conda environment, or else this command's own."
)
OWN_PYTHON = Path(sys.executable)
PATIENCE = 300  # Seconds. A first import from a cluster's file system can take minutes.


def choose_python(given: str | None) -> Path:
    """Return the Python that `--python` names, or the active environment's, or else our own.

    Links are not followed, because a virtual environment's Python is a link that leads out of it.
    """
    python = (_active() or OWN_PYTHON) if given is None else _named(given)
    if python != OWN_PYTHON:
        _try(python)
    return python


def environment_for(python: Path) -> dict[str, str]:
    """Return all the variables for a child: ours, with the environment of `python` activated.

    A program that starts `python` or `pytest` by name then stays in that environment.
    """
    variables = dict(os.environ)
    for root in python.parents[:2]:
        for name, sign in (("VIRTUAL_ENV", "pyvenv.cfg"), ("CONDA_PREFIX", "conda-meta")):
            if (root / sign).exists() and variables.get(name) != str(root):
                variables.pop("VIRTUAL_ENV", None)
                path = os.pathsep.join([str(python.parent), *os.get_exec_path()])
                return variables | {name: str(root), "PATH": path}
    return variables


def ask_python(python: Path, code: str) -> str:
    """Run `code` there, and return the last line that it prints. A `Problem` holds its error."""
    # A file such as flax.py in the current folder is not the installed library.
    code = f"import sys; sys.path[:] = filter(None, sys.path)\n{code}"
    flags = "-c" if python == OWN_PYTHON else "-Bc"  # In any other, write not even bytecode.
    try:
        done = subprocess.run(
            [python, flags, code],
            env=environment_for(python),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE,
        )
    except subprocess.TimeoutExpired as error:
        raise Problem(f"no answer in {PATIENCE} seconds") from error
    if done.returncode:
        lines = done.stderr.strip().splitlines()
        errors = [line for line in lines if "Error" in line and not line.startswith(" ")]
        raise Problem((errors or lines or ["its process crashed"])[-1])
    return done.stdout.strip().rpartition("\n")[2]


def _inside(folder: Path) -> Path | None:
    places = (folder / "bin", folder / "Scripts", folder)
    files = (place / name for place in places for name in ("python", "python3", "python.exe"))
    return next((file.absolute() for file in files if os.path.isfile(file)), None)


def _active() -> Path | None:
    pythons = []
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if not (folder := os.environ.get(name)):
            continue
        if python := _inside(Path(folder)):
            pythons.append(python)
        else:
            print(f"jaxtutor: ignoring {name}, as there is no Python in {folder}", file=sys.stderr)
    # Of two, the one that was activated last comes first on PATH.
    path = [*map(Path, os.get_exec_path()), *(python.parent for python in pythons)]
    return min(pythons, key=lambda python: path.index(python.parent), default=None)


def _named(given: str) -> Path:
    if not given:
        raise Problem("--python is empty. Give an interpreter, or an environment's folder.")
    name = os.path.expanduser(given)
    if python := _inside(Path(name)):
        return python
    if found := shutil.which(name) or (os.path.isfile(name) and name):
        return Path(found).absolute()
    if os.path.isdir(name):
        raise Problem(f"there is no Python in {given}. Give an environment's folder, such as .venv")
    raise Problem(f"there is no Python at {given}, and none of that name on PATH")


def _try(python: Path) -> None:
    if python.suffix in (".py", ".ipynb"):  # Trying it could start the user's program.
        raise Problem(f"{python} is a program, not a Python. --python needs an interpreter.")
    try:
        answer = ask_python(python, "print('Py' + 'thon')")
    except OSError as error:
        raise Problem(f"{python} is not a Python that can be run: {error.strerror}") from error
    except Problem as problem:
        raise Problem(f"{python} is not a Python that works: {problem}") from problem
    if answer != "Python":
        raise Problem(f"{python} is not a Python")
