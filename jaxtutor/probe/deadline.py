"""Stop a program that ignored the Ctrl-C of `--seconds`, at a moment when that can do no harm."""

import signal
import sys
import threading
import time
from collections import Counter
from typing import Any

GRACE = 10.0  # Seconds between one request to stop and the next.


class Deadline:
    def __init__(self, at: float) -> None:
        self._at = at
        self._before: set[Any] | None = None  # The stacks that had called JAX when time ran out.
        self._asked_again = False

    def on_call(self, stack: Any, is_program: bool, counts: Counter[Any]) -> None:
        """If the program is back in its old loop, and so is not saving, ask again and then end it.

        One that has its own handler for Ctrl-C is left to decide for itself.
        """
        if (late := time.time() - self._at) < 0:
            return
        if self._before is None:
            self._before = set(counts)
        handler = signal.getsignal(signal.SIGINT)
        is_deaf = handler is signal.SIG_IGN
        goes_on = is_deaf or (handler is signal.default_int_handler and stack in self._before)
        if late < GRACE or not goes_on or threading.current_thread() is not threading.main_thread():
            return
        if not counts[stack] or not (is_program or counts[stack] == max(counts.values())):
            return  # A save may run operations too, but is not the program's busiest line.
        self._at += late
        if not (is_deaf or self._asked_again):
            self._asked_again = True
            return signal.raise_signal(signal.SIGINT)
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        signal.raise_signal(signal.SIGTERM)
