"""The code of a notebook's first cell: what it carries from the package."""

import ast
import re
from collections.abc import Mapping

from jaxtutor.errors.catalogue import quoted_entries
from jaxtutor.exercises import lessons
from jaxtutor.grading.exercise import Exercise
from jaxtutor.notebooks.bundle import bundle
from jaxtutor.problem import Problem

# The headings and causes that verdicts quote. No stored output depends on them.
WORDING = re.compile(r"^    (?:lessons|catalogue) = \{$.*?^    \}$", re.MULTILINE | re.DOTALL)


def dict_code(data: Mapping[str, object], margin: str = "") -> str:
    """Write a dictionary as Python, with one item a line."""
    inner = margin + "    "
    lines = [
        f"{inner}{key!r}: {dict_code(value, inner) if isinstance(value, dict) else repr(value)},"
        for key, value in data.items()
    ]
    return "\n".join(["{", *lines, margin + "}"])


def set_up_code(imports: str, exercises: list[type[Exercise]], draws: bool) -> str:
    """Turn a chapter's imports into their source, and add the figure style and `check`."""
    exported = []
    for node in ast.parse(imports).body:
        if not isinstance(node, ast.ImportFrom) or not (node.module or "").startswith("jaxtutor."):
            raise Problem(f"a set-up cell holds only imports from jaxtutor: {ast.unparse(node)}")
        exported += [(node.module or "", alias.name) for alias in node.names]
    private, last_lines = [], {}
    if draws:
        private.append(("jaxtutor.helpers.figures", "use_book_style"))
        last_lines["use_book_style()"] = ""
    if exercises:
        private.append(("jaxtutor.grading.runner", "checker"))
        private += [(exercise.__module__, exercise.__name__) for exercise in exercises]
        classes = ", ".join(exercise.__name__ for exercise in exercises)
        last_lines[f"lessons = {dict_code(lessons(exercises))}"] = ""
        last_lines[f"catalogue = {dict_code(quoted_entries())}"] = ""
        last_lines[f"check = checker([{classes}], lessons, catalogue)"] = "check"
    guards = [("jaxtutor.helpers.version", "require_recent_jax")]
    return bundle(exported, private, last_lines, guards)
