"""Run a saved notebook's cells, as one program. It needs no Jupyter.

    python _jaxtutor_cells.py CELLS.json

The command has already turned the cells into plain Python.
"""

import ast
import asyncio
import builtins
import importlib
import inspect
import json
import linecache
import os
import sys
import time
import timeit
import traceback
import types
from pathlib import Path
from typing import Any


def display(*values: Any, **_: Any) -> None:
    for value in values:
        if value is not None:
            print(repr(value))


def timed_once(code: Any, set_up: str = "", namespace: Any = None) -> types.SimpleNamespace:
    """For `%timeit`, whose result has these attributes."""
    exec(set_up, namespace or {})
    took = timeit.timeit(code, number=1, globals=namespace)
    times = dict.fromkeys(("average", "best", "worst"), took)
    return types.SimpleNamespace(
        **times, stdev=0.0, loops=1, repeat=1, timings=[took], all_runs=[took]
    )


def write(file: str, text: str, appends: bool) -> None:
    """For `%%writefile`."""
    with open(os.path.expanduser(file), "a" if appends else "w", encoding="utf-8") as stream:
        stream.write(text.removesuffix("\n") + "\n")
    importlib.invalidate_caches()


def run_cell(tree: ast.Module, file: str, shows: bool, namespace: dict[str, Any]) -> None:
    last = tree.body[-1] if tree.body else None
    parts: list[Any] = [(tree, "exec")]
    if shows and isinstance(last, ast.Expr):
        del tree.body[-1]
        parts.append((ast.Expression(last.value), "eval"))
    for part, mode in parts:
        code = compile(part, file, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(code, namespace)
        value = asyncio.run(value) if code.co_flags & inspect.CO_COROUTINE else value
        if value is not None:
            display(value)
            vars(builtins)["_"] = value


def show_error(kind: Any, error: BaseException, trace: Any) -> None:
    """Print a traceback whose lines are numbered within their cells."""
    probe = sys.modules["_jaxtutor_probe"]
    if isinstance(error, KeyboardInterrupt):
        return
    whole = traceback.TracebackException.from_exception(probe.process.hide_frames(error))
    waiting = [whole]
    while waiting:
        part = waiting.pop()
        waiting += filter(None, (part.__cause__, part.__context__))
        for frame in part.stack:
            cell, line = probe.places.in_notebook(frame.filename, frame.lineno)
            if cell:
                frame.filename += f", cell {cell}"
                frame.end_lineno = line + (frame.end_lineno or 0) - (frame.lineno or 0)
                frame.lineno = line
    print("".join(whole.format()), end="", file=sys.stderr)


def main() -> None:
    notebook = json.loads(Path(sys.argv[1]).read_text("utf-8"))
    file, starts = notebook["file"], []
    lines: list[str] = []
    for number, text in notebook["cells"]:
        starts.append((len(lines) + 1, number))
        lines += [f"{line}\n" for line in text.split("\n")]
    linecache.cache[file] = (0, None, lines, file)
    sys.modules["_jaxtutor_probe"].places.notebooks[file] = starts
    os.chdir(Path(file).parent)
    sys.argv[:] = [file, *sys.argv[2:]]
    sys.path[: not sys.flags.safe_path] = [os.getcwd()]
    sys.excepthook, vars(builtins)["display"] = show_error, display
    magics = {"clock": time.perf_counter, "timeit": timed_once, "write": write, "os": os}
    vars(builtins)["_jaxtutor"] = types.SimpleNamespace(**magics)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    for (first, _), (_, text) in zip(starts, notebook["cells"]):
        tree = ast.parse("\n" * (first - 1) + text, file)
        run_cell(tree, file, not text.rstrip().endswith(";"), vars(module))


if __name__ == "__main__":
    main()
