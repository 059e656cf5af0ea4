"""Run the cells in `cells.json`, in the current folder, as a kernel would. `run.py` starts this.

Cell N prints to `N.out` and `N.err`. Once it has ended, `N.end` holds its error, or nothing.
"""

import json
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell


class Results(DisplayHook):
    def write_output_prompt(self) -> None:
        """Leave out `Out[1]:`."""

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        print(format_dict["text/plain"])


class Displays(DisplayPublisher):
    def publish(self, data: dict[str, Any], *args: Any, **options: Any) -> None:
        """Print an explorable figure. A picture has been drawn by now, and is not compared."""
        if "text/html" in data:
            print(data["text/html"])


class Shell(InteractiveShell):
    def enable_gui(self, gui: str | None = None) -> None:
        """Matplotlib asks for an event loop, which inline figures do not need."""

    def showtraceback(self, *args: Any, **options: Any) -> None:
        """Errors are kept apart from what a cell prints."""


def main() -> None:
    folder = Path.cwd()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # IPython would go on to the next cell.
    shell = Shell.instance(displayhook_class=Results, display_pub_class=Displays)
    for number, source in enumerate(json.loads((folder / "cells.json").read_bytes())):
        for stream, suffix in [(sys.stdout, "out"), (sys.stderr, "err")]:
            with (folder / f"{number}.{suffix}").open("wb") as file:
                os.dup2(file.fileno(), stream.fileno())  # This catches XLA's own messages too.
        result = shell.run_cell(source, store_history=True)
        error = result.error_before_exec or result.error_in_exec
        lines = traceback.format_exception_only(error) if error else []
        (folder / f"{number}.end").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
