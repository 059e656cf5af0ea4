"""Reading a notebook file, and summing up what it holds."""

import hashlib
import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from jaxtutor.problem import Problem


def read_notebook(path: Path) -> NotebookNode | None:
    """Return the notebook at `path`, or None if there is no such file."""
    if not path.exists():
        return None
    try:
        return nbformat.read(path, as_version=4)
    except Exception as error:
        raise Problem(f"{path} is not a readable notebook. Move it away and try again.") from error


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def digest(notebook: NotebookNode) -> str:
    """Sum up a notebook's text, code and the cell options that we set, ignoring outputs."""
    content = [
        [cell.source, *(cell.metadata.get(key) for key in ("tags", "masks", "mystnb"))]
        + list(cell.metadata.get("jaxtutor", {}).values())
        for cell in notebook.cells
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
