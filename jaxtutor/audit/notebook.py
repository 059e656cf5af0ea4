"""Turn a saved notebook's cells into plain Python, line for line, so that it needs no Jupyter."""

import ast
import json
import os
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from jaxtutor.problem import Problem

# What these are given is Python, which is run once.
WRAPPERS = {"time", "timeit", "capture", "prun", "audit"}
# These do nothing that matters to an audit, or must not be run: nothing is installed.
IDLE = {
    *("matplotlib", "config", "load_ext", "reload_ext", "unload_ext", "autoreload", "aimport"),
    *("xmode", "pdb", "precision", "pinfo", "pinfo2", "who", "whos", "ls", "pwd", "tensorboard"),
    *("pip", "conda", "uv", "html", "markdown", "latex", "javascript", "svg"),
}
MAGIC = re.compile(r"(?P<before>.*?)get_ipython\(\)\.(?P<method>\w+)\((?P<given>['\"].*)\)$")
OPTIONS = re.compile(r"^(\s*-(?:[nrp] ?\d+|[qotc])\b)*\s*")
RUNS_PYTHON = re.compile(r"\b(?:python[\d.]*|pytest|jupyter)\b(?! +(?:-m +pip|-V|--version))")


class Skipped(NamedTuple):
    place: dict[str, Any]
    is_code: bool  # Whether it would have run Python, so that the audit is incomplete.


def read_cells(path: Path) -> tuple[list[tuple[int, str]], list[Skipped]]:
    """Each code cell, with its number among the code cells, and the lines that will not be run."""
    try:
        stored = json.loads(path.read_bytes())["cells"]
        texts = ["".join(cell["source"]) for cell in stored if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Problem(f"{path.name} is not a Jupyter notebook, or is cut short") from error
    cells, skipped = [], []
    for number, text in enumerate(texts, 1):
        code, left_out = _plain(text.replace("\r\n", "\n"))
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(code)
        except (SyntaxError, ValueError) as error:
            where = f"cell {number}, line {getattr(error, 'lineno', 1)}"
            raise Problem(f"{path.name}, {where}, is not Python: {error.args[0]}") from error
        cells.append((number, code))
        for line, is_code in left_out.items():
            skipped.append(Skipped({"file": str(path), "cell": number, "line": line}, is_code))
    return cells, skipped


def _plain(text: str) -> tuple[str, dict[int, bool]]:
    from IPython.core.inputtransformer2 import TransformerManager

    blank = re.match(r"(?:[ \t]*\n)*", text)[0].count("\n")  # type: ignore[index]
    first, _, rest = text.lstrip().partition("\n")
    if first.startswith("%%"):
        name, given = [*first[2:].split(None, 1), "", ""][:2]
        if name in WRAPPERS:
            set_up = OPTIONS.sub("", given) if name == "timeit" else ""
            return _plain("\n" * blank + f"{set_up}\n{rest}")
        if name in ("writefile", "file"):  # It would replace a file that may have been edited.
            return "", {blank + 1: False}
        return "", {} if name in IDLE else {blank + 1: bool(RUNS_PYTHON.search(text))}
    lines = [""] * blank
    left_out: dict[int, bool] = {}
    for line in TransformerManager().transform_cell(text).rstrip("\n").split("\n"):
        if found := MAGIC.match(line):
            code, is_code = _magic(found["method"], found["given"])
            line = found["before"] + (code or ("[]" if found["before"].strip() else "pass"))
            left_out |= {} if is_code is None else {len(lines) + 1: is_code}
        lines.append(line)
    return "\n".join(lines), left_out


def _magic(method: str, arguments: str) -> tuple[str, bool | None]:
    """Python for a magic or a shell command. If there is none, whether that leaves code unrun."""
    try:
        given = ast.literal_eval(f"[{arguments}]")
    except (ValueError, SyntaxError):  # The cell itself calls `get_ipython()`.
        return "", True
    if method != "run_line_magic":
        return "", bool(RUNS_PYTHON.search(given[0]))
    name, rest = given
    if name in WRAPPERS:
        return OPTIONS.sub("", rest), None
    if name == "cd":
        folder = os.path.expanduser(rest.strip("'\" "))
        return f"__import__('os').chdir({folder!r})", None
    if name == "env" and (setting := re.fullmatch(r"(\w+)[ =](.*)", rest)):
        return f"__import__('os').environ[{setting[1]!r}] = {setting[2].strip()!r}", None
    return "", None if name in IDLE else True
