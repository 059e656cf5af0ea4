"""Work out what to run and with which Python, and refuse early what cannot be audited."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from jaxtutor.audit import notebook
from jaxtutor.interpreter import ask_python
from jaxtutor.probe.children import BOOT
from jaxtutor.probe.session import OLDEST, is_supported
from jaxtutor.problem import Problem

# This runs in the program's Python, however old. It imports JAX only if nothing else gives its
# version, and none of the program's own packages.
QUESTION = """
import json, os, platform
jax, found = "", True
try:
    from importlib import machinery, metadata, util
    if util.find_spec("jax"):
        jax = next((d.version for d in metadata.distributions(name="jax")), "")
        jax = jax or __import__("jax").__version__
except Exception:
    pass
if MODULE:
    sys.path.insert(0, os.getcwd())
    spec = util.find_spec(MODULE[0])
    if spec and MODULE[1:] and spec.submodule_search_locations is not None:
        spec = machinery.PathFinder.find_spec(MODULE[1], spec.submodule_search_locations)
    found = bool(spec)
print(json.dumps([platform.python_version(), jax, found]))
"""


@dataclass
class Program:
    python: Path
    version: str  # Of Python.
    jax: str  # The version that is installed there, if any.
    arguments: list[str]  # For Python.
    files: list[str] = field(default_factory=list)  # The reader's, wherever they are.
    packages: list[str] = field(default_factory=list)
    skipped: list[notebook.Skipped] = field(default_factory=list)
    cells: dict[int, str] = field(default_factory=dict)  # A notebook's, as they were saved.


def prepare(python: Path, command: list[str], is_module: bool, scratch: Path) -> Program:
    name, arguments = command[0], command[1:]
    parts = name.split(".") if is_module else []
    if not all(part.replace("-", "_").isidentifier() for part in parts):
        raise Problem(f"there is no module named {name}")
    version, jax, found = json.loads(ask_python(python, f"MODULE = {parts!r}{QUESTION}"))
    if jax and not is_supported(jax):
        raise Problem(
            f"{python} has JAX {jax}, and the auditor needs JAX {OLDEST} or later. "
            "Nothing was run. To choose another environment, use --python."
        )
    if not found:
        raise Problem(f"there is no module named {name} for {python}")
    if is_module:
        return Program(python, version, jax, ["-m", *command], packages=parts[:1])
    path = Path(os.path.abspath(name))
    if path.is_dir() and (path / "__main__.py").is_file():
        path /= "__main__.py"
    try:
        path.open("rb").close()
    except OSError as error:
        hint = f". To run a module, write -m {name}" * (name.isidentifier() and not path.exists())
        raise Problem(f"cannot read {name}: {error.strerror}{hint}") from error
    if path.suffix.lower() != ".ipynb":
        return Program(python, version, jax, ["--", *command], [str(path)])
    saved = notebook.read_cells(path)
    cells, skipped = notebook.as_python(saved, path)
    (plain := scratch / "cells").write_text(
        json.dumps({"file": str(path), "cells": cells}), "utf-8"
    )
    runner = [str(Path(BOOT, "_jaxtutor_cells.py")), str(plain), *arguments]
    return Program(python, version, jax, runner, [str(path)], skipped=skipped, cells=saved)
