"""`jaxtutor init`, `build` and `notebooks`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxtutor.structure import Book

BookFolder = Annotated[Path, typer.Argument(metavar="[DIR]", help="A copy of the book.")]


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")]) -> None:
    """Write a working copy of the book. No existing file is overwritten."""
    from jaxtutor.working_copy import write_copy

    written, kept = write_copy(folder)
    print(f"Wrote {len(written)} files to {folder}.")
    if kept:
        print(f"Left {len(kept)} that were already there as they are.")
    print(f'To read it and solve its exercises, run: jaxtutor serve --live "{folder}"')


def build(folder: BookFolder = Path()) -> None:
    """Execute the chapters and build the site into DIR/_build/html."""
    from jaxtutor.site.build import build_site

    print(f"The book is ready: {build_site(Book.at(folder))}")


def notebooks(
    folder: BookFolder = Path(),
    chapter: Annotated[list[str] | None, typer.Option(help="Only this one: 02_arrays.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replace stored timings too.")] = False,
) -> None:
    """Regenerate and execute notebooks/ from book/chapters/ (for authors)."""
    from jaxtutor.notebooks.update import rerun_notebooks

    book = Book.at(folder)
    rerun_notebooks([book.chapter(name) for name in chapter or book.written], fresh=fresh)
