"""Telling, without starting Sphinx or JAX, whether a built site still matches its sources."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

import jaxtutor
from jaxtutor.addresses import find_repository
from jaxtutor.structure import Book

if TYPE_CHECKING:
    from sphinx.application import Sphinx

HASH_FILE = ".sources"
ORIGIN = "JAXTUTOR_BOOK"  # In Sphinx's environment: the book whose staged copy it is reading.


def original_book(app: Sphinx) -> Book:
    return Book(Path(os.environ.get(ORIGIN) or app.srcdir))


def sum_of_sources(book: Book) -> str:
    """Hash all that the pages are made from: the book, this package and the repository's name."""
    files = [
        book.root / "_config.yml",
        book.root / "_toc.yml",
        *(c.notebook for c in book.chapters),
    ]
    for folder in (book.root / "book", Path(jaxtutor.__file__).parent):
        files += sorted(path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    total = hashlib.sha256(repr(find_repository(book)).encode())
    for path in filter(Path.is_file, files):
        total.update(path.read_bytes())
    return total.hexdigest()


def is_current(book: Book) -> bool:
    stored = book.site / HASH_FILE
    whole = all((book.site / f"{page}.html").is_file() for page in ["index", *book.pages])
    return whole and stored.is_file() and stored.read_bytes() == sum_of_sources(book).encode()


def setup(app: Sphinx) -> None:
    stored = Path(app.outdir, HASH_FILE)
    stored.unlink(missing_ok=True)
    sources = sum_of_sources(original_book(app))  # Now, in case a file is saved meanwhile.

    def write_hash(app: Sphinx, error: Exception | None) -> None:
        if error is None:
            stored.write_text(sources, encoding="utf-8")

    app.connect("build-finished", write_hash, priority=950)
