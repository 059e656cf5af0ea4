"""Finding and reading saved notebooks, in whatever state an editor left them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from jaxtutor.exercises import exercises_by_chapter
from jaxtutor.problem import Problem


@dataclass(frozen=True)
class SavedNotebook:
    code: list[str]
    chapter: str | None
    exercises: list[str]  # Those of its chapter, and any others that it checks.


def find_notebooks(paths: list[Path]) -> list[Path]:
    """List the given files, and the notebooks in the given folders."""
    found = []
    for path in paths:
        if not path.exists():
            raise Problem(f"there is no file or folder called {path}")
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() == ".ipynb"
            and not any(p.startswith((".", "_build", "__")) for p in file.relative_to(path).parts)
        ]
        if path.is_dir() and not inside:
            raise Problem(f"there are no notebooks (.ipynb) in {path}")
        found += inside if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def read_saved(path: Path) -> SavedNotebook:
    """Read only the code, so that no quirk in outputs or metadata stops the grading."""
    try:
        stored = json.loads(path.read_bytes())  # Detects UTF-16 and byte-order marks.
        code = ["".join(c["source"]) for c in stored["cells"] if c["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError) as error:
        raise Problem(f"not a Jupyter notebook, or cut short ({error})") from error
    chapters = {e.name: c.name for c, own in exercises_by_chapter().items() for e in own}
    named = re.findall(r"""\bcheck\(\s*["'](\w+)["']""", "\n".join(code))
    checked = [name for name in named if name in chapters]
    # Colab and other editors may rename the file or drop our metadata, but keep the set-up cell.
    from_book = checked and any("def _set_up(" in cell for cell in code)
    chapter = chapters[checked[0]] if checked else None
    own = [name for name in chapters if from_book and chapters[name] == chapter]
    exercises = list(dict.fromkeys([n for n in checked if n in own] + own + checked))
    return SavedNotebook(code, chapter, exercises)
