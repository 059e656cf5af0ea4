"""Running one saved notebook under a time limit, and collecting its verdicts."""

import asyncio
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

import jaxtutor
from jaxtutor.notebooks.execute import own_kernel
from jaxtutor.problem import Problem
from jaxtutor.submissions.finding import is_edits
from jaxtutor.submissions.page import read_page
from jaxtutor.syllabus import chapter_of
from jaxtutor.work.saved import SavedNotebook, read_saved


@dataclass
class Marks:
    path: str
    chapter: str | None = None
    status: str = "finished"  # Or "timed_out", "crashed" or "unreadable".
    problems: list[str] = field(default_factory=list)
    passed: int = 0
    total: int = 0
    exercises: list[dict[str, object]] = field(default_factory=list)


class ErrorsOnly(NotebookClient):
    """Keeps no other output, since a cell may print without end."""

    def output(self, outs: list[NotebookNode], msg: dict[str, Any], *rest: Any) -> Any:
        return super().output(outs, msg, *rest) if msg["msg_type"] == "error" else None


async def run_cells(
    saved: SavedNotebook, folder: Path, log: Path, limit: float, marks: Marks
) -> int | None:
    """Run every cell, going on after an error, and note what went wrong in `marks`.

    Return the index in `saved.code` of the cell that hung or crashed, if one did.
    """
    home = str(Path(jaxtutor.__file__).parents[1])  # The package may not be installed.
    start = f"import sys; sys.path.append({home!r})\n"
    start += "from jaxtutor.submissions.recorder import Recorder\n"
    start += f"Recorder(get_ipython(), {str(log)!r}, {saved.exercises!r})\ndel Recorder, sys"
    code = [start, *saved.code, "get_ipython().jaxtutor_recorder.try_again()"]
    notebook = new_notebook(cells=[new_code_cell(source) for source in code])
    kernel, deadline = own_kernel(), time.monotonic() + 180  # Starting is not the reader's time.
    client = ErrorsOnly(
        notebook,
        km=kernel,
        allow_errors=True,
        timeout_func=lambda cell: max(1, round(deadline - time.monotonic())),
    )
    client.log.disabled = True
    where, index, fatal = "the grader's start", 0, None
    # Not `client.execute`, which takes over Ctrl-C and reports it as the kernel's death.
    try:
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        await client.async_start_new_kernel(cwd=str(folder), **silent)
        await client.async_start_new_kernel_client()
        await client.async_execute_cell(notebook.cells[0], 0)
        if failed := [o for o in notebook.cells[0].outputs if o.output_type == "error"]:
            raise Problem(f"the grader does not start: {failed[0].ename}: {failed[0].evalue}")
        deadline = time.monotonic() + limit
        for index, cell in enumerate(notebook.cells[1:], 1):
            where = f"code cell {index}" if index <= len(saved.code) else "the last grading"
            if time.monotonic() > deadline:
                raise CellTimeoutError
            await client.async_execute_cell(cell, index)
    except CellTimeoutError:
        marks.status, fatal = "timed_out", index - 1
        marks.problems.append(f"stopped after {limit:g} s, in {where}")
    except DeadKernelError:
        marks.status, fatal = "crashed", index - 1
        marks.problems.append(f"Python crashed in {where}")
    finally:
        if client.kc is not None:
            client.kc.stop_channels()
        if kernel.has_kernel:
            await kernel.shutdown_kernel(now=True)
    marks.problems += [p for p in describe_errors(notebook.cells) if p not in marks.problems]
    return fatal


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


def award(saved: SavedNotebook, verdicts: list[dict[str, Any]], marks: Marks) -> None:
    """Give each exercise one verdict. A pass stands, and what contradicts it is pointed out."""
    for name in saved.exercises:
        tries = [verdict for verdict in verdicts if verdict["name"] == name]
        passes = [verdict for verdict in tries if verdict["status"] == "passed"]
        # A try with some other function says less than the verdict on the answer itself.
        answers = [verdict for verdict in tries if verdict["own"] and verdict["status"] == "failed"]
        if tries:
            chosen = (passes or answers or tries)[-1]
            status, message = chosen["status"], chosen["message"]
        elif name in saved.untouched:
            status, message = "not_attempted", f"{name}: not attempted yet."
        else:
            status = "not_run"
            message = f"{name}: not graded. Its cell is missing, failed, or did not finish."
        if passes and tries[-1]["status"] == "failed":
            later = "definition of it" if tries[-1]["own"] else "check of another function"
            marks.problems.append(f"{name} passed, and keeps its mark, but a later {later} fails")
        verdict = {"name": name, "status": status, "message": message, "passed": bool(passes)}
        marks.exercises.append(verdict)
        marks.passed += bool(passes)
    for name in sorted({v["name"] for v in verdicts} & set(chapter_of()) - set(saved.exercises)):
        marks.problems.append(f"{name} belongs to {chapter_of()[name]}, and is not counted here")


def mark_notebook(path: Path, limit: float) -> Marks:
    """Grade a notebook, or a page's edits, by running it in an empty folder.

    Stored outputs and remembered verdicts count for nothing.
    """
    try:
        saved = read_page(path) if is_edits(path) else read_saved(path)
    except (Problem, OSError) as problem:
        return Marks(str(path), status="unreadable", problems=[str(problem)])
    marks = Marks(str(path), next(iter(saved.chapters), None), total=len(saved.exercises))
    verdicts = []
    if saved.exercises and saved.code:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            log, folder = Path(name, "verdicts"), Path(name, "work")
            log.touch()
            folder.mkdir()
            # On a page, the reader could stop such a cell and go on to the answers below it.
            while (fatal := asyncio.run(run_cells(saved, folder, log, limit, marks))) is not None:
                if fatal not in saved.stand_ins:
                    break
                saved.code[fatal] = saved.stand_ins.pop(fatal)
            verdicts = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    award(saved, verdicts, marks)
    marks.problems += saved.remarks
    return marks
