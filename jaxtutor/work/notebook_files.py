"""Reading a notebook file, and summing up what it holds."""

import hashlib
import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from jaxtutor.problem import Problem


def parse_notebook(content: bytes) -> NotebookNode:
    """Read a notebook in any of JSON's encodings. Raise ValueError if it is not one."""
    try:
        notebook = nbformat.convert(nbformat.reader.reads(content), 4)
        for cell in notebook.cells:
            cell.source = cell.source.replace("\r\n", "\n")
        code_cells(notebook), digest(notebook), recorded_digest(notebook)  # All can be read.
    except Exception as error:
        raise ValueError("not a readable notebook") from error
    return notebook


def read_notebook(path: Path) -> NotebookNode | None:
    """Return the notebook at `path`, or None if there is no such file."""
    if not path.exists():
        return None
    try:
        return parse_notebook(path.read_bytes())
    except ValueError as error:
        raise Problem(f"{path} is not a readable notebook. Move it away and try again.") from error


def notebook_bytes(notebook: NotebookNode) -> bytes:
    return f"{nbformat.v4.writes(notebook)}\n".encode()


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


def recorded_digest(notebook: NotebookNode | None) -> str | None:
    """Return the digest of the cells as they were generated, whatever was edited since."""
    return notebook.metadata.get("jaxtutor", {}).get("digest") if notebook else None


def is_unedited(notebook: NotebookNode) -> bool:
    return digest(notebook) == recorded_digest(notebook)
