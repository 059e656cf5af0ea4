"""Turn a saved notebook's cells into plain Python, line for line, so that it needs no Jupyter."""

import ast
import json
import os
import re
import shlex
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
# A cell of one line needs no % before these.
BARE = re.compile(r"\s*(?:pip|conda|ls|cd|pwd|cat|mkdir|env|time|timeit|run)(?: +[^\s=(].*)?\s*")
START, STOP = "_began = _jaxtutor.clock()", "_jaxtutor.clock() - _began"
MAGIC = re.compile(r"(?P<before>.*?)get_ipython\(\)\.(?P<method>\w+)\((?P<given>['\"].*)\)$")
OPTIONS = re.compile(r"^(\s*-(?:[nrp] ?\d+|[qotc])\b)*\s*")
RUNS_PYTHON = re.compile(r"\b(?:python[\d.]*|pytest|jupyter)\b(?! +(?:-m +pip|-V|--version))")


class Skipped(NamedTuple):
    place: dict[str, Any]
    is_code: bool  # Whether it would have run Python, so that the audit is incomplete.


def read_cells(path: Path) -> dict[int, str]:
    """Each code cell, under its number among the code cells."""
    try:
        stored = json.loads(path.read_bytes())["cells"]
        texts = ["".join(cell["source"]) for cell in stored if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Problem(f"{path.name} is not a Jupyter notebook, or is cut short") from error
    return {number: text.replace("\r\n", "\n") for number, text in enumerate(texts, 1)}


def as_python(saved: dict[int, str], path: Path) -> tuple[list[tuple[int, str]], list[Skipped]]:
    """The cells as `_jaxtutor_cells.py` runs them, and the lines that will not be run."""
    cells, skipped = [], []
    for number, text in saved.items():
        try:
            code, left_out = _plain(text)
            _parse(code)
        except (SyntaxError, ValueError) as error:
            where = f"cell {number}, line {getattr(error, 'lineno', 1)}"
            raise Problem(f"{path.name}, {where}, is not Python: {error.args[0]}") from error
        cells.append((number, code))
        for line, is_code in left_out.items():
            skipped.append(Skipped({"file": str(path), "cell": number, "line": line}, is_code))
    return cells, skipped


def _parse(code: str) -> list[ast.stmt]:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code).body


def _plain(text: str) -> tuple[str, dict[int, bool]]:
    from IPython.core.inputtransformer2 import TransformerManager

    blank = text[: len(text) - len(text.lstrip())].count("\n")
    first, _, rest = text.lstrip().partition("\n")
    if first.startswith("%%"):
        name, given = [*first[2:].split(None, 1), "", ""][:2]
        if name in WRAPPERS:
            code, left_out = _plain("\n" * (blank + 1) + rest)
            return _wrapped(name, OPTIONS.sub("", given), code, blank), left_out
        if name == "writefile":
            *flags, file = shlex.split(given)
            return f"_jaxtutor.write({file!r}, {rest!r}, {bool(flags)})", {}
        return "", {} if name in IDLE else {blank + 1: bool(RUNS_PYTHON.search(text))}
    if BARE.fullmatch(text) and (" " in first.strip() or first.strip() in ("ls", "pwd")):
        text = f"%{first}"
    lines = [""] * blank
    left_out = {}
    for line in TransformerManager().transform_cell(text).rstrip("\n").split("\n"):
        if found := MAGIC.match(line):
            line, is_code = _magic(found["before"], found["method"], found["given"])
            left_out |= {} if is_code is None else {len(lines) + 1: is_code}
        lines.append(line)
    return "\n".join(lines), left_out


def _wrapped(name: str, set_up: str, code: str, at: int) -> str:
    """A cell under a magic such as `%%time`, whose own line is number `at` from 0, and empty."""
    lines, body = code.split("\n"), _parse(code)
    if name == "timeit" and body:  # Its variables are its own.
        lines = [f" {line}" for line in lines]
        lines[at] = "def _timed():"
        return "\n".join([*lines, f"_jaxtutor.timeit(_timed, {set_up!r}, globals());"])
    if name == "time" and body:
        lines[at], shown = START, ""
        if isinstance(last := body[-1], ast.Expr) and not last.col_offset:
            lines[last.lineno - 1], shown = f"_ = {lines[last.lineno - 1]}", " _"
        lines.append(f"{STOP};{shown}")
    return "\n".join(lines)


def _magic(before: str, method: str, arguments: str) -> tuple[str, bool | None]:
    """Python for a line's magic or shell command. If there is none, whether code is left unrun."""
    nothing = before + ("[]" if before.strip() else "pass")
    try:
        name, *given = ast.literal_eval(f"[{arguments}]")
    except (ValueError, SyntaxError):  # The cell itself calls `get_ipython()`.
        return nothing, True
    if method != "run_line_magic":
        return nothing, bool(RUNS_PYTHON.search(name))
    if name in WRAPPERS:
        return _timed(name, before, OPTIONS.sub("", given[0])), None
    if name == "cd":
        folder = os.path.expanduser(given[0].strip("'\" "))
        return f"{before}_jaxtutor.os.chdir({folder!r})", None
    if name == "env" and (setting := re.fullmatch(r"(\w+)[ =](.*)", given[0])):
        return f"{before}_jaxtutor.os.environ[{setting[1]!r}] = {setting[2].strip()!r}", None
    return nothing, None if name in IDLE else name not in ("cat", "mkdir", "env")


def _timed(name: str, before: str, code: str) -> str:
    """One line under `%time` or `%timeit`, with a timer that the auditor can judge."""
    body, indent = _parse(code), before[: len(before) - len(before.lstrip())]
    code = ast.unparse(body[0]) if len(body) == 1 and not hasattr(body[0], "body") else code
    is_value = len(body) == 1 and isinstance(body[0], ast.Expr)
    if name == "timeit" and is_value:
        return f"{before}_jaxtutor.timeit(lambda: {code})" + ";" * (before == indent)
    if name == "timeit":  # Its variables are its own.
        return f"{before}_jaxtutor.timeit({code!r}, '', globals());"
    if name != "time" or len(body) != 1 or hasattr(body[0], "body"):
        return before + code
    target = before.lstrip() or "_ = " * is_value
    return f"{indent}{START}; {target}{code}; {STOP};" + " _" * (target == "_ = ")
