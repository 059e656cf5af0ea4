"""Reading saved work, in whatever state an editor left it, and telling which chapter it is."""

import json
import re
import tokenize
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from textwrap import dedent
from typing import Any

from jaxtutor.problem import Problem
from jaxtutor.syllabus import chapter_of, syllabus
from jaxtutor.work.notebook_files import is_unedited, parse_notebook


@dataclass(frozen=True)
class SavedNotebook:
    code: list[str]
    chapters: list[str]  # More than one only if a reader has put several in one notebook.
    untouched: list[str] = field(default_factory=list)  # Exercises known to be stubs still.
    ids: list[str] = field(default_factory=list, compare=False)  # Of the cells in `code`.
    orphans: list[str] = field(default_factory=list)  # Edits to cells that have been rewritten.
    remarks: list[str] = field(default_factory=list)

    @property
    def exercises(self) -> list[str]:
        return [name for chapter in self.chapters for name in syllabus()[chapter]]


def named_exercises(cell: str, *before: str) -> list[str]:
    """List the exercises named right after these tokens, and so not in a comment or a string."""
    tokens = []
    with suppress(tokenize.TokenError, SyntaxError):  # As far as the cell can be read.
        for token in tokenize.generate_tokens(StringIO(cell).readline):
            if token.type not in (tokenize.NL, tokenize.COMMENT):
                tokens.append(token.string)
    size = len(before)
    after = (t for i, t in enumerate(tokens[size:]) if tuple(tokens[i : i + size]) == before)
    return [name for token in after if (name := token.strip("\"'")) in chapter_of()]


def commonest_chapter(names: list[str]) -> list[str]:
    chapters = Counter(chapter_of()[name] for name in names if name in chapter_of())
    return [chapter for chapter, _ in chapters.most_common(1)]


def find_chapters(code: list[str], label: object, file_name: str) -> list[str]:
    """Go by the surest sign that is left. Colab may rename the file, or drop our metadata."""
    set_ups = [re.findall(r'\bname = "(\w+)"', cell) for cell in code if "def _set_up(" in cell]
    found = (
        [chapter for names in set_ups for chapter in commonest_chapter(names)]
        or [chapter for chapter in syllabus() if chapter == label]
        or [chapter_of()[name] for cell in code for name in named_exercises(cell, "check", "(")]
        or commonest_chapter([name for cell in code for name in named_exercises(cell, "def")])
        or [chapter for chapter in syllabus() if chapter in file_name]
    )
    return list(dict.fromkeys(found))


def read_saved(path: Path, name: str = "") -> SavedNotebook:
    """Read only the code, so that no quirk in outputs or metadata stops the grading.

    `name` is the file's name as it was handed in, if that is not its name now.
    """
    try:
        stored = json.loads(content := path.read_bytes())  # Detects UTF-16 and byte-order marks.
        cells = [(c["cell_type"], stored_id(c), c.get("source") or "") for c in stored["cells"]]
        code = ["".join(text).replace("\r\n", "\n") for kind, _, text in cells if kind == "code"]
        # A live page's download holds these as text, under a line that says what they are.
        orphans = ["".join(text) for _, id, text in cells if id.startswith("earlier-edit-")]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Problem(f"not a Jupyter notebook, or cut short ({error})") from error
    if odd := [kind for kind, _, _ in cells if kind not in ("code", "markdown", "raw")]:
        raise Problem(f"not a valid notebook: it has a cell of the type {odd[0]!r}")
    label = None
    with suppress(KeyError, TypeError):
        label = stored["metadata"]["jaxtutor"]["chapter"]
    chapters = find_chapters(code, label, name or path.name)
    with suppress(ValueError):
        if label and is_unedited(parse_notebook(content)):  # There is nothing to run it for.
            return SavedNotebook([], chapters, SavedNotebook([], chapters).exercises)
    return SavedNotebook(
        code,
        chapters,
        ids=[id for kind, id, _ in cells if kind == "code"],
        orphans=[dedent(text.partition("\n\n")[2]) for text in orphans],
    )


def stored_id(cell: dict[str, Any]) -> str:
    """Colab keeps a cell's id in its metadata."""
    return str(cell.get("id") or (cell.get("metadata") or {}).get("id", ""))
