"""The copy of the book that Sphinx reads. Nothing that a reader does in notebooks/ reaches it."""

from collections.abc import Mapping
from dataclasses import dataclass

import yaml
from nbformat import NotebookNode

from jaxtutor.addresses import find_repository
from jaxtutor.atomic_write import write_whole
from jaxtutor.notebooks.generate import generate
from jaxtutor.notebooks.originals import last_run, with_book_outputs, with_some_outputs
from jaxtutor.problem import Problem
from jaxtutor.structure import Book, Chapter
from jaxtutor.work.notebook_files import is_unedited, notebook_bytes, read_notebook, recorded_digest
from jaxtutor.work.working_copy import require_this_edition, upgrade_advice


@dataclass
class Page:
    shown: NotebookNode  # With stored outputs.
    unrun: NotebookNode | None = None  # The chapter's new code, if it has no outputs yet.


def may_replace(chapter: Chapter, new: NotebookNode) -> bool:
    """Tell whether the file in notebooks/ is out of date, and holds nothing of a reader's."""
    try:
        old = read_notebook(chapter.notebook)
    except (Problem, OSError):
        print(f"{chapter.notebook} is not a readable notebook, and is left as it is.")
        return False
    if recorded_digest(old) == recorded_digest(new):
        return False
    if old and not is_unedited(old):
        advice = upgrade_advice(Book(chapter.root))
        print(f"Your notebook {chapter.name} is older than its page, and is left alone. {advice}")
        return False
    return True


def prepare_page(chapter: Chapter) -> Page:
    generated = generate(chapter)
    if current := with_book_outputs(generated, chapter):
        if may_replace(chapter, current):
            write_whole(chapter.notebook, notebook_bytes(current))
        return Page(current)
    return Page(last_run(chapter) or with_some_outputs(generated, chapter), generated)


def prepare_pages(book: Book) -> dict[Chapter, Page]:
    """Find each chapter's page, and update those unedited notebooks that need no run."""
    require_this_edition(book)
    return {chapter: prepare_page(chapter) for chapter in book.chapters}


def stage(book: Book, pages: Mapping[Chapter, Page]) -> None:
    """Make `book.staged` hold the book's sources, these notebooks and nothing else."""
    settings = book.settings
    if found := find_repository(book):  # Git knows nothing of the copy.
        address = f"https://github.com/{found.name}"
        place = {"branch": found.branch or "main", "path_to_book": found.folder.strip("/")}
        settings["repository"] = {"url": address, **place}
    files = {book.staged / "_config.yml": yaml.safe_dump(settings).encode()}
    others = set(book.pages) - {chapter.page for chapter in pages}
    # Pages advise `make` only where there is a Makefile.
    patterns = ["_toc.yml", "Makefile", "book/**/*", "_static/**/*"]
    patterns += [*others, *(f"{page}.*" for page in others)]
    for path in (path for pattern in patterns for path in book.root.glob(pattern)):
        if path.is_file():
            files[book.staged / path.relative_to(book.root)] = path.read_bytes()
    for chapter, page in pages.items():
        files[Chapter(book.staged, chapter.name).notebook] = notebook_bytes(page.shown)
    for path in list(book.staged.rglob("*")):
        if path.is_file() and path not in files:
            path.unlink()
    for path, content in files.items():
        write_whole(path, content)
