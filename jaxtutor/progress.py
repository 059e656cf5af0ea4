"""The progress bar of every long command."""

import sys
import threading
import time
from typing import Self, TextIO

from tqdm import tqdm


def describe_wait(seconds: float) -> str:
    """Round an estimate, so that it does not look more exact than it is."""
    return "under a minute left" if seconds < 55 else f"about {round(seconds / 60)} min left"


class Progress:
    """A bar in a terminal, and anywhere else only the lines given to `say`. Safe in threads.

    Work is counted in any unit. The time left assumes that the rest goes as fast as it has so far.
    """

    def __init__(self, total: float, file: TextIO | None = None) -> None:
        self.total, self.done, self.start = total, 0.0, time.monotonic()
        self.file, self.lock = file or sys.stdout, threading.Lock()
        layout = "{percentage:3.0f}% |{bar:20}| {desc}"
        self.bar = tqdm(total=1, file=self.file, bar_format=layout, leave=False, disable=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    @property
    def time_left(self) -> str:
        """Say how long is left, or nothing if it is too early to tell or all is done."""
        if not 0.02 * self.total < self.done < 0.999 * self.total:
            return ""
        return describe_wait((time.monotonic() - self.start) * (self.total / self.done - 1))

    def advance(self, amount: float, doing: str = "") -> None:
        with self.lock:
            self.done += amount
            if not self.bar.disable:
                self.bar.n = min(1, self.done / self.total) if self.total else 1
                self.bar.set_description_str(", ".join(filter(None, [self.time_left, doing])))

    def say(self, text: str) -> None:
        """Print a line that stays. Without a bar, it also says how long is left."""
        with self.lock:
            left = self.time_left if self.bar.disable else ""
            self.bar.write(f"{text} ({left})" if left else text, file=self.file)
            self.file.flush()
