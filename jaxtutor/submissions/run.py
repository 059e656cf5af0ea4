"""Running one saved notebook under a time limit, and collecting its verdicts."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from jaxtutor.problem import Problem
from jaxtutor.submissions.saved import read_saved


@dataclass
class Marks:
    path: str
    chapter: str | None = None
    status: str = "finished"  # Or "timed_out", "crashed" or "unreadable".
    problems: list[str] = field(default_factory=list)
    passed: int = 0
    total: int = 0
    exercises: list[dict[str, object]] = field(default_factory=list)


def run_cells(code: list[str], folder: Path, log: Path, limit: float, marks: Marks) -> None:
    """Run every cell, going on after an error, and note what went wrong in `marks`."""
    start = "from jaxtutor.submissions.recorder import record_checks\n"
    start += f"record_checks(get_ipython(), {str(log)!r})"
    notebook = new_notebook(cells=[new_code_cell(source) for source in [start, *code]])
    started, deadline = [0], time.monotonic() + limit
    client = NotebookClient(
        notebook,
        allow_errors=True,
        timeout_func=lambda cell: max(1, round(deadline - time.monotonic())),
        shutdown_kernel="immediate",
        on_cell_execute=lambda cell, cell_index: started.append(cell_index),
        resources={"metadata": {"path": str(folder)}},
    )
    client.log.disabled = True
    try:
        client.execute(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    except CellTimeoutError:
        marks.status = "timed_out"
        marks.problems.append(f"stopped after {limit:g} s, in code cell {started[-1]}")
    except DeadKernelError:
        marks.status = "crashed"
        marks.problems.append(f"Python crashed in code cell {started[-1]}")
    marks.problems += describe_errors(notebook.cells)


def describe_errors(cells: list[NotebookNode]) -> list[str]:
    """List the cells' errors as far as a missing package, which usually causes those after it."""
    errors = [
        (number, output)
        for number, cell in enumerate(cells)
        for output in cell.outputs
        if output.output_type == "error"
    ]
    lines = []
    for number, error in errors:
        first_line = error.evalue.strip().partition("\n")[0][:200]
        lines.append(f"code cell {number} raised {error.ename}: {first_line}")
        if error.ename == "ModuleNotFoundError" and (later := len(errors) - len(lines)):
            return [*lines, f"later errors are not listed ({later}): fix that import first"]
    return lines


def mark_notebook(path: Path, limit: float) -> Marks:
    """Grade a notebook by running it in an empty folder. Its stored outputs count for nothing."""
    try:
        saved = read_saved(path)
    except (Problem, OSError) as problem:
        return Marks(str(path), status="unreadable", problems=[str(problem)])
    marks = Marks(str(path), saved.chapter, total=len(saved.exercises))
    if not saved.exercises:
        return marks
    with tempfile.TemporaryDirectory() as name:
        log, folder = Path(name, "verdicts"), Path(name, "work")
        log.touch()
        folder.mkdir()
        run_cells(saved.code, folder, log, limit, marks)
        verdicts = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    latest = {verdict["name"]: verdict for verdict in verdicts}
    for name in saved.exercises:
        message = f"{name}: its check was never reached, or did not finish."
        verdict = latest.get(name, {"name": name, "status": "not_run", "message": message})
        marks.exercises.append(verdict | {"passed": verdict["status"] == "passed"})
        marks.passed += verdict["status"] == "passed"
    return marks
