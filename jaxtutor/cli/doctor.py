"""`jaxtutor doctor`."""

from typing import Annotated

import typer

from jaxtutor.interpreter import HELP, choose_python


def doctor(python: Annotated[str | None, typer.Option(metavar="PATH", help=HELP)] = None) -> None:
    """Report versions and devices, an unused GPU, and libraries that do not import."""
    from jaxtutor.doctor import examine, report

    found = examine(choose_python(python))
    print(report(found))
    if isinstance(found.jax, str):
        raise typer.Exit(1)
