"""`jaxtutor check`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer


def check(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Notebooks or folders.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for a teacher.")] = False,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds for each notebook.")] = 180,
) -> None:
    """Run saved notebooks and report their exercises. The files are never changed."""
    from jaxtutor.submissions.run import mark_notebook
    from jaxtutor.submissions.saved import find_notebooks

    progress = sys.stderr if as_json else sys.stdout
    notebooks, results = find_notebooks(paths), []
    for number, path in enumerate(notebooks, 1):
        print(f"[{number}/{len(notebooks)}] {path}", file=progress, flush=True)
        results.append(marks := mark_notebook(path, timeout))
        lines = [f"{marks.chapter}: {marks.passed} of {marks.total} passed"] if marks.total else []
        lines += [f"  {e['message']}".splitlines()[0] for e in marks.exercises if not e["passed"]]
        lines += marks.problems
        for line in lines or ["no exercises in it, so it was not run"]:
            print(f"  {line}", file=progress, flush=True)
    passed, total = sum(m.passed for m in results), sum(m.total for m in results)
    if as_json:
        summary = {"format": 1, "passed": passed, "total": total}
        print(json.dumps(summary | {"notebooks": [asdict(m) for m in results]}, indent=2))
    else:
        print(f"{passed} of {total} exercises passed.")
    if any(marks.status != "finished" for marks in results):
        raise typer.Exit(1)
