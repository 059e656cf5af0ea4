"""`jaxtutor check`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from jaxtutor.cli.stopping import stoppable
from jaxtutor.problem import Problem
from jaxtutor.submissions.finding import find_students

if TYPE_CHECKING:
    from jaxtutor.submissions.gradebook import Row
    from jaxtutor.submissions.run import Marks


def check(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Notebooks, folders, or my-work.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for a teacher.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each student.")] = False,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds for each notebook.")] = 180,
) -> None:
    """Run saved notebooks or in-page edits, and report their exercises. No file is changed."""
    if as_json and as_csv:
        raise Problem("choose --json or --csv, not both")
    progress = sys.stderr if as_json or as_csv else sys.stdout
    with stoppable():
        students = find_students(paths)
        results = _mark_all([file for s in students for file in s.files], timeout, progress)

        from jaxtutor.submissions.gradebook import class_rows, to_csv
        from jaxtutor.syllabus import syllabus

        rows = class_rows(students, results)
    for problem in (problem for row in rows for problem in row.problems):
        print(f"Note: {problem}", file=progress)
    passed = sum(row.passed for row in rows)
    total = sum(len(syllabus()[chapter]) for row in rows for chapter in row.chapters)
    if as_json:
        summary = {"format": 1, "passed": passed, "total": total}
        notebooks, table = [asdict(m) for m in results.values()], [asdict(row) for row in rows]
        print(json.dumps(summary | {"notebooks": notebooks, "students": table}, indent=2))
    elif as_csv:
        sys.stdout.buffer.write(to_csv(rows))
    else:
        print(f"{passed} of {total} exercises passed." if total else "No exercises were found.")
        _print_rows(rows, in_book=sum(map(len, syllabus().values())))
    if any(marks.status != "finished" for marks in results.values()):
        raise typer.Exit(1)


def _mark_all(files: list[Path], timeout: float, progress: TextIO) -> dict[Path, "Marks"]:
    from jaxtutor.submissions.run import mark_notebook

    results = {}
    for number, path in enumerate(files, 1):
        print(f"[{number}/{len(files)}] {path}", file=progress, flush=True)
        results[path] = marks = mark_notebook(path, timeout)
        lines = [f"{marks.chapter}: {marks.passed} of {marks.total} passed"] if marks.total else []
        lines += [f"  {e['message']}".splitlines()[0] for e in marks.exercises]
        lines += marks.problems
        for line in lines or ["no exercises in it, so it was not run"]:
            print(f"  {line}", file=progress, flush=True)
    return results


def _print_rows(rows: list["Row"], in_book: int) -> None:
    if rows[1:]:
        print("\nBy student, over every chapter that anyone handed in:")
        for row in rows:
            remark = " (see the notes above)" if row.problems else ""
            remark = remark or ("" if row.chapters else " (no exercises handed in)")
            print(f"{row.passed:5} of {row.total}  {row.student}{remark}")
    elif ahead := rows[0].next:
        print(f"That is {rows[0].passed} of {in_book} in the whole book.")
        print(f"Next: {ahead['exercise']}, in {ahead['chapter']}.")
    else:
        print("That is every exercise in the book.")
