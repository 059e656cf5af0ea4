"""Merging a reader's answers, edits and notes into a new edition of a notebook."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from nbformat import NotebookNode, v4

from jaxtutor.work.cells import (
    CHECK,
    DEFINITION,
    cell_id,
    exercise_name,
    exercises_in,
    is_exercise,
    is_set_up,
)

SET_UP = re.compile(r"^(?:#.*\n)*def _set_up\((?s:.*)^(?:\w.* = )?_set_up\(\)$", re.MULTILINE)
NEW_CELL = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell, "raw": v4.new_raw_cell}


@dataclass
class Merged:
    notebook: NotebookNode
    answers: list[str] = field(default_factory=list)
    others: int = 0  # Cells of the reader's own, and edited cells that are not exercises.
    notes: list[str] = field(default_factory=list)


def match_cells(old: NotebookNode, new: NotebookNode) -> dict[int, int]:
    """Pair old cells with the new cells that stand for them, by the surest sign first."""

    def names(pattern: re.Pattern[str], cell: NotebookNode, stub: NotebookNode) -> bool:
        return is_exercise(stub) and exercise_name(stub) in pattern.findall(cell.source)

    signs: list[Callable[[NotebookNode, NotebookNode], bool]] = [
        lambda a, b: cell_id(a) == b.id or is_set_up(a) and is_set_up(b),
        lambda a, b: a.source == b.source,
        lambda a, b: is_exercise(a) and names(CHECK, a, b),
        lambda a, b: names(DEFINITION, a, b),
    ]
    pairs: dict[int, int] = {}
    for sign in signs:
        for i, a in enumerate(old.cells):
            for j, b in enumerate(new.cells):
                free = i not in pairs and j not in pairs.values()
                if free and a.cell_type == b.cell_type and sign(a, b):
                    pairs[i] = j
    return pairs


def merge_answers(old: NotebookNode, unedited: set[int], new: NotebookNode) -> Merged:
    """Return `new` with every cell of `old` that the reader wrote or changed.

    An answer replaces its stub, and an edited cell its original. Any other cell stays beside the
    cell that it followed or, if that one has been rewritten, before the next that has not.
    """
    result, old = Merged(copy.deepcopy(new)), copy.deepcopy(old)
    pairs = match_cells(old, new)
    cells = result.notebook.cells
    before: dict[int, list[NotebookNode]] = defaultdict(list)
    place: int | None = 0
    waiting: list[NotebookNode] = []
    for i, cell in enumerate(old.cells):
        if (j := pairs.get(i)) is not None:
            before[j] += waiting
            place, waiting = j + 1, []
            if is_set_up(cell) and (added := SET_UP.sub("", cell.source).strip()):
                before[place].append(v4.new_code_cell(added))
                result.others += 1
            if i in unedited or cell.source == cells[j].source:
                continue
            if is_exercise(cells[j]):
                result.answers.append(name := exercise_name(cells[j]))
                if re.fullmatch("[0-9a-f]{10}", id := cell_id(cell)) and id != cells[j].id:
                    result.notes.append(f"the stub of {name} has changed, so read its task again")
            else:
                result.others += 1
            cells[j].update(contents(cell))
        elif i in unedited:
            place = None
        else:
            own = NEW_CELL.get(cell.cell_type, v4.new_raw_cell)()
            own.update(contents(cell), metadata=cell.metadata)
            (waiting if place is None else before[place]).append(own)
            result.others += 1
            if names := is_exercise(cell) and set(CHECK.findall(cell.source)) - exercises_in(new):
                result.notes.append(f"{min(names)} is no longer an exercise here; its cell is kept")
    result.notebook.cells = [c for j, cell in enumerate(cells) for c in [*before[j], cell]]
    result.notebook.cells += before[len(cells)] + waiting
    if "kernelspec" in old.metadata:
        result.notebook.metadata.kernelspec = old.metadata.kernelspec
    return result


def contents(cell: NotebookNode) -> dict[str, object]:
    keys = ("source", "outputs", "execution_count", "attachments")
    return {key: cell[key] for key in keys if key in cell}
