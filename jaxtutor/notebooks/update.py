"""Bringing the files in notebooks/ up to date with the chapters' text."""

from collections.abc import Sequence
from functools import partial

from nbformat import NotebookNode

from jaxtutor.extras import command_to_add
from jaxtutor.notebooks.execute import execute_all
from jaxtutor.notebooks.generate import generate
from jaxtutor.notebooks.store import with_new_outputs, with_stored_outputs, write_notebook
from jaxtutor.problem import Problem
from jaxtutor.structure import Chapter
from jaxtutor.work.notebook_files import read_notebook, recorded_digest


def save(notebook: NotebookNode, chapter: Chapter) -> None:
    if saved := write_notebook(notebook, chapter):
        print(f"Your edited copy of {chapter.name} is now {saved}")


def update_prose(chapter: Chapter) -> NotebookNode | None:
    """Update a notebook if that needs no run. If its code has changed, return what must be run.

    While its chapter is unchanged, a notebook is left alone, the reader's edits included.
    """
    generated, old = generate(chapter), read_notebook(chapter.notebook)
    if recorded_digest(old) == recorded_digest(generated):
        return None
    if (result := with_stored_outputs(generated, old)) is None:
        return generated
    save(result, chapter)
    return None


def can_run(chapter: Chapter, *, changed: bool, strict: bool = False) -> bool:
    """Tell whether a chapter's needs are met, and say so if not.

    If `strict`, changed code that cannot be run is an error.
    """
    if not (needs := chapter.missing):
        return True
    reason = f"running it needs {' and '.join(needs)}."
    if changed:
        command = command_to_add(needs, chapter.root)
        advice = f"Run `{command}`." if command else "Install what is missing."
        reason = f"the code of {chapter.name} has changed, and {reason} {advice}"
        if strict:
            raise Problem(reason)
    print(f"{chapter.name} keeps its stored outputs: {reason}")
    return False


def store_run(chapter: Chapter, executed: NotebookNode, *, fresh: bool = False) -> None:
    """Write the outputs of a run. With `fresh`, no stored timing or figure is kept."""
    save(with_new_outputs(executed, None if fresh else read_notebook(chapter.notebook)), chapter)


def rerun_notebooks(chapters: Sequence[Chapter], *, fresh: bool = False) -> None:
    """Generate, run and store these chapters' notebooks."""
    runnable = [
        chapter
        for chapter in chapters
        if not chapter.missing or can_run(chapter, changed=bool(update_prose(chapter)), strict=True)
    ]
    execute_all({c: generate(c) for c in runnable}, partial(store_run, fresh=fresh))
