"""What the server knows of a chapter. It asks the site's notebook, which is what the page shows."""

import importlib.util
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from jaxtutor.extras import command_to_add
from jaxtutor.work.cells import CHECK


def shown_notebooks(site: Path) -> dict[str, Path]:
    return {path.stem: path for path in site.glob("_sources/notebooks/*.ipynb")}


@lru_cache(maxsize=100)
def outline(notebook: Path, modified: float) -> dict[str, list[str]]:
    stored: Any = json.loads(notebook.read_bytes())
    cells = (c for c in stored["cells"] if "exercise" in c["metadata"].get("tags", []))
    return {
        "exercises": [found[1] for c in cells if (found := CHECK.search("".join(c["source"])))],
        "needs": stored["metadata"].get("jaxtutor", {}).get("needs", []),
    }


def exercise_names(notebook: Path) -> list[str]:
    return outline(notebook, notebook.stat().st_mtime)["exercises"]


def missing_libraries(notebook: Path, book: Path) -> dict[str, Any] | None:
    """Return the modules that a chapter needs and lacks, and the command that adds them, if any."""
    needs = outline(notebook, notebook.stat().st_mtime)["needs"]
    names = [name for name in needs if importlib.util.find_spec(name) is None]
    return {"names": names, "command": command_to_add(names, book)} if names else None
