"""Remember, for each jaxpr, something about the Python that ran while it was traced."""

import threading
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from .internals.programs import Jaxpr

Note = TypeVar("Note")


class TraceNotes(Generic[Note]):
    """A function's notes pass to any function that calls it in a trace, even from the cache."""

    def __init__(self) -> None:
        self._local = threading.local()
        self._closed: WeakKeyDictionary[Jaxpr, dict[Any, Note]] = WeakKeyDictionary()

    @property
    def open(self) -> list[dict[Any, Note]]:
        """The notes of this thread's traces, the innermost last."""
        return vars(self._local).setdefault("open", [])

    def begin(self) -> None:
        self.open.append({})

    def end(self, jaxpr: Jaxpr | None) -> dict[Any, Note]:
        """Close the innermost trace, and return the notes that it made."""
        notes = self.open.pop()
        if jaxpr is not None and notes:
            self._closed[jaxpr] = notes
        return notes

    def recall(self, jaxpr: Jaxpr | None) -> dict[Any, Note]:
        notes = {} if jaxpr is None else self._closed.get(jaxpr, {})
        if self.open:
            self.open[-1].update(notes)
        return notes
