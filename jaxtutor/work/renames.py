"""Recognising an exercise that a new edition calls by another name."""

import re
from difflib import SequenceMatcher

from nbformat import NotebookNode

from jaxtutor.work.cells import CHECK, DEFINITION, exercise_name, exercises_in, is_exercise


def rename(source: str, old: str, new: str) -> str:
    return re.sub(rf"(?<![\w.]){old}\b", new, source)


def solutions(notebook: NotebookNode) -> dict[str, list[str]]:
    """Return the words of each exercise's hint and solution, less its name."""
    texts = [cell.source for cell in notebook.cells if 'class="solution"' in cell.source]
    names = {exercise_name(c) for c in notebook.cells if is_exercise(c) and CHECK.search(c.source)}
    found = {}
    for text in texts:
        # The reader may have deleted the `check` line. An answer comes after its helpers.
        defined = DEFINITION.findall(text)
        for name in [name for name in defined if name in names][-1:] or defined[-1:]:
            found[name] = rename(text, name, "").split()
    return found


def renamed_exercises(old: NotebookNode, new: NotebookNode) -> dict[str, str]:
    """Map old names to new. An exercise is the same one if its hint and solution are, nearly."""
    before, after = solutions(old), solutions(new)
    return {
        gone: fresh
        for gone in before.keys() - after.keys() - exercises_in(new)
        for fresh in exercises_in(new) & after.keys() - before.keys()
        if SequenceMatcher(None, before[gone], after[fresh], autojunk=False).ratio() > 0.8
    }
