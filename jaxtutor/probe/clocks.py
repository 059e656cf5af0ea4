"""Let the watcher hear when the reader's code reads a clock. Nothing here imports JAX."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from typing import Any

NAMES = [name + unit for name in ("time", "perf_counter", "monotonic") for unit in ("", "_ns")]
Listener = Callable[[FrameType, float], None]
monotonic = time.monotonic  # The real one, for our own use.


class Clock:
    """Stands in for a function of `time`. Like that, it does not become a method in a class."""

    def __init__(self, name: str, listener: Listener) -> None:
        self.__name__, self.__wrapped__, self._listener = name, getattr(time, name), listener
        self.__module__ = "time"  # So that it is pickled as the real one is.

    def __call__(self) -> Any:
        now = self.__wrapped__()
        self._listener(sys._getframe(1), now)
        return now

    def __reduce__(self) -> str:
        return self.__name__


def watch_clocks(listener: Listener, namespace: dict[str, Any]) -> ExitStack:
    """Replace the clocks in `time`, and any that `namespace` has already imported from it."""
    undo = ExitStack()
    spaces = [vars(time), namespace, getattr(sys.modules.get("timeit"), "__dict__", {})]

    def swap(old: Any, new: Any) -> None:
        for space in spaces:
            space.update({name: new for name, value in space.items() if value is old})

    for name in NAMES:
        clock = Clock(name, listener)
        swap(clock.__wrapped__, clock)
        undo.callback(swap, clock, clock.__wrapped__)
    return undo
