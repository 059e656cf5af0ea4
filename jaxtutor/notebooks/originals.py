"""A chapter's notebook as the book has it, whatever a reader has done to the file in notebooks/."""

import copy
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from nbformat import NotebookNode, from_dict

from jaxtutor.notebooks.generate import KERNEL
from jaxtutor.notebooks.store import with_stored_outputs
from jaxtutor.structure import Book, Chapter, packaged_book
from jaxtutor.work.notebook_files import code_cells, is_unedited, parse_notebook


def untouched(content: bytes) -> NotebookNode | None:
    """Return the notebook in a file, unless it has been damaged, edited, cleared or run again."""
    with suppress(ValueError):
        notebook = parse_notebook(content)
        # We store every cell with a count of 1, and no error. Jupyter counts upwards.
        counts = {cell.get("execution_count") for cell in code_cells(notebook)}
        kinds = {o.get("output_type") for c in code_cells(notebook) for o in c.get("outputs", [])}
        if is_unedited(notebook) and counts <= {1} and "error" not in kinds:
            return notebook
    return None


def own_copies(chapter: Chapter) -> Iterator[bytes]:
    """Yield the chapter's file, the copy that the site was last made from, and git's."""
    for path in (chapter.notebook, Chapter(Book(chapter.root).staged, chapter.name).notebook):
        with suppress(OSError):
            yield path.read_bytes()
    with suppress(OSError):
        command = ["git", "show", f"HEAD:./{chapter.page}.ipynb"]
        yield subprocess.run(command, cwd=chapter.root, capture_output=True).stdout


def packaged_copy(chapter: Chapter) -> NotebookNode | None:
    path = Chapter(packaged_book().root, chapter.name).notebook
    return untouched(path.read_bytes()) if path.is_file() else None


def with_book_outputs(generated: NotebookNode, chapter: Chapter) -> NotebookNode | None:
    """Return `generated` with the book's outputs, or None if its code has never been run."""
    for content in own_copies(chapter):
        if result := with_stored_outputs(generated, untouched(content)):
            return result
    return with_stored_outputs(generated, packaged_copy(chapter))


def with_some_outputs(generated: NotebookNode, chapter: Chapter) -> NotebookNode:
    """Return `generated`, with the package's outputs for those cells that it has too."""
    result, packaged = copy.deepcopy(generated), packaged_copy(chapter)
    stored = {cell.id: cell.outputs for cell in code_cells(packaged)} if packaged else {}
    for cell in code_cells(result):
        cell.outputs = stored.get(cell.id, [])
    return result


def last_run(chapter: Chapter) -> NotebookNode | None:
    """Return the notebook as it was last stored, even if the chapter's code has changed since."""
    notebook = next(filter(None, map(untouched, own_copies(chapter))), None)
    if notebook is not None:  # An editor may have named its own kernel, or added settings.
        notebook.metadata = from_dict({**KERNEL, "jaxtutor": notebook.metadata.jaxtutor})
    return notebook
