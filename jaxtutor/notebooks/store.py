"""Which outputs a notebook stores, and writing it without losing a reader's edits."""

import copy
from dataclasses import asdict
from pathlib import Path

from nbformat import NotebookNode

from jaxtutor.atomic_write import write_whole
from jaxtutor.environment import probe_environment
from jaxtutor.notebooks.set_up import WORDING
from jaxtutor.notebooks.stable_outputs import keep_unchanged
from jaxtutor.structure import Chapter
from jaxtutor.work.backups import set_aside
from jaxtutor.work.notebook_files import code_cells, is_unedited, notebook_bytes, read_notebook


def with_stored_outputs(generated: NotebookNode, old: NotebookNode | None) -> NotebookNode | None:
    """Return `generated` with `old`'s outputs if only prose has changed, and otherwise None."""
    if old is None or "outputs_from" not in old.metadata.get("jaxtutor", {}):
        return None
    result = copy.deepcopy(generated)
    new_code, old_code = ([WORDING.sub("", c.source) for c in code_cells(n)] for n in (result, old))
    if new_code != old_code:
        return None
    for cell, before in zip(code_cells(result), code_cells(old)):
        cell.outputs, cell.execution_count = before.outputs, before.execution_count
    result.metadata.jaxtutor.outputs_from = old.metadata.jaxtutor.outputs_from
    return result


def with_new_outputs(executed: NotebookNode, old: NotebookNode | None) -> NotebookNode:
    """Return what to store after a run: stable outputs, labelled with where they came from."""
    here = asdict(probe_environment())
    origin = old.metadata.get("jaxtutor", {}).get("outputs_from", {}) if old else {}
    if old and all(origin.get(key) == here[key] for key in ("jax", "backend")):
        stable = keep_unchanged(executed, old)
        unchanged = [c.outputs for c in code_cells(stable)] == [c.outputs for c in code_cells(old)]
        # One notebook never mixes two machines' outputs.
        if unchanged or origin == here:
            stable.metadata.jaxtutor.outputs_from = origin
            return stable
    result = copy.deepcopy(executed)
    result.metadata.jaxtutor.outputs_from = here
    return result


def write_notebook(notebook: NotebookNode, chapter: Chapter) -> Path | None:
    """Write a notebook. One that was edited by hand is first copied to the path returned."""
    path, saved = chapter.notebook, None
    if (old := read_notebook(path)) is not None and not is_unedited(old):
        saved = set_aside(chapter)
    write_whole(path, notebook_bytes(notebook))
    return saved
