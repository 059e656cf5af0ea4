"""`jaxtutor check`."""

from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from jaxtutor.cli.stopping import stop_request, stoppable
from jaxtutor.problem import Problem

NOT_GRADED = 4  # The exit status, as of an audit that is incomplete.


def check(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Notebooks, folders, zip files, or my-work."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for a teacher.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each student.")] = False,
    timeout: Annotated[
        float, typer.Option(min=1, help="Seconds after which a statement is taken to hang.")
    ] = 180,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Notebooks at once. By default, one for each core.")
    ] = None,
    one_student: Annotated[
        bool, typer.Option("--one-student", help="Take all the work for one person's.")
    ] = False,
) -> None:
    """Run saved notebooks or in-page edits, and report their exercises. No file is changed."""
    if as_json and as_csv:
        raise Problem("choose --json or --csv, not both")
    with stoppable():
        from jaxtutor.submissions.finding import find_students
        from jaxtutor.submissions.gradebook import class_rows
        from jaxtutor.submissions.process import notebooks_at_once
        from jaxtutor.submissions.report import Report
        from jaxtutor.submissions.run import mark_all, read_work, unreached
        from jaxtutor.submissions.tree import Work

        read = cache(read_work)

        def chapters(work: Work) -> list[str]:
            return [] if isinstance(saved := read(work), Problem) else saved.chapters

        students = find_students(paths, chapters, one=one_student)
        works = {work: read(work) for student in students for work in student.works}
        report = Report("json" if as_json else "csv" if as_csv else "text", len(works))
        with stop_request() as stop:
            report.begin(students, [doubt for s in students for doubt in s.doubts(chapters)])
            done = {}
            try:
                for work, marks in mark_all(works, timeout, jobs or notebooks_at_once(), stop):
                    done[work] = marks
                    report.notebook(marks)
            finally:  # Whatever ends the run, the rows that are done are kept.
                results = {work: done.get(work) or unreached(work, works[work]) for work in works}
                report.end(class_rows(students, results), list(results.values()))
    if stop.status:
        raise typer.Exit(stop.status)
    if statuses := {marks.status for marks in results.values()} - {"finished"}:
        raise typer.Exit(NOT_GRADED if statuses == {"not_graded"} else 1)
