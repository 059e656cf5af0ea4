"""`jaxtutor audit`: run a program, and report its silent faults."""

import json
import math
import re
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxtutor.interpreter import HELP, choose_python
from jaxtutor.problem import Problem

if TYPE_CHECKING:
    from jaxtutor.audit.launch import Outcome

SETTINGS = {"allow_interspersed_args": False}  # All that follows the script is the script's own.
CLEAN, FINDINGS, MISUSE, FAILED, INCOMPLETE = range(5)


def audit(
    context: typer.Context,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="SCRIPT ARGS", help="A script or a notebook, and its arguments."),
    ] = None,
    module: Annotated[bool, typer.Option("-m", help="Run a module, as python -m does.")] = False,
    python: Annotated[str | None, typer.Option(metavar="PATH", help=HELP)] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="Press Ctrl-C for you after N seconds.")
    ] = None,
    package: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Count this installed package as your own code."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only the report, as JSON.")
    ] = False,
) -> None:
    """Run a JAX program unchanged, and report its silent faults.

    Exit status: 0 for no findings, 1 for findings, 2 if nothing could be run,
    3 if the program failed, 4 for no findings in an audit that was incomplete.
    To accept a finding, put `# audit: ok` on its line.
    """
    from jaxtutor.audit.launch import Run
    from jaxtutor.audit.program import prepare
    from jaxtutor.audit.report import Report

    if not command:
        context.fail("give a script to run, or -m and a module")
    if seconds is not None and not 0 < seconds < math.inf:
        context.fail("--seconds needs a number above zero")
    with tempfile.TemporaryDirectory(prefix="jaxtutor-", ignore_cleanup_errors=True) as folder:
        try:
            program = prepare(choose_python(python), command, module, Path(folder))
        except Problem as problem:
            print(f"jaxtutor: {problem}", file=sys.stderr)
            raise typer.Exit(MISUSE) from problem
        program.packages += [name.replace("-", "_") for name in package or ()]
        outcome = Run(program, Path(folder), seconds).finish(output=2 if as_json else 1)
    report = Report(
        outcome.records,
        str(program.python),
        program.version,
        program.jax,
        outcome.ending,
        program.skipped,
        outcome.strays,
        program.cells,
    )
    if outcome.ending == "failed":
        _explain_failure(outcome)
    data = report.as_json()
    print(json.dumps(data, indent=2) if as_json else f"\n{report}", flush=True)
    if as_json and not data["calls"]:
        print(report, file=sys.stderr)
    quiet = CLEAN if report.is_complete else INCOMPLETE
    raise typer.Exit(
        FAILED if outcome.ending == "failed" else FINDINGS if data["findings"] else quiet
    )


def _explain_failure(outcome: "Outcome") -> None:
    """The program has printed its own traceback. Add the cause, if we know it."""
    from jaxtutor.errors.matcher import find

    if not outcome.error:
        code = outcome.code
        how = f"exited with status {code}"
        if code < 0:
            how = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        return print(f"jaxtutor: the program {how}", file=sys.stderr)
    # JAX's note on its hidden frames has an entry too, for a reader who pastes only that.
    text = re.sub(r"(?m)^.*JAX has removed its internal frames.*$", "", outcome.error)
    with suppress(Problem):
        for entry in find(text)[:1]:
            answer = (entry.title, f"Cause: {entry.cause}", f"Fix: {entry.fix}")
            print("\njaxtutor explain:", "\n".join(answer), file=sys.stderr)
            print(f"More: {entry.lesson}.", file=sys.stderr)
