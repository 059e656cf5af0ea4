"""Audit this process from its start to its end, and keep what is found in a file.

The file is written again whenever there is something new, so a crash or a signal loses nothing.
"""

import atexit
import functools
import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, NoReturn

from . import children, owners
from .deadline import Deadline
from .session import Session


class Process:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self._facts: dict[str, Any] = {}
        self._name_file()
        self.session = Session(self._save, self._on_import, Deadline(settings["deadline"]).on_call)

    def _name_file(self) -> None:
        self._file = Path(self.settings["folder"], f"{os.getpid()}-{os.urandom(4).hex()}.json")

    def _save(self, record: dict[str, Any] | None = None) -> None:
        self._facts |= {"pid": os.getpid(), **(record or {})}
        draft = self._file.with_suffix(f".{threading.get_ident()}")
        with suppress(OSError):  # The command may have gone.
            draft.write_text(json.dumps(self._facts), "utf-8")
            draft.replace(self._file)

    def _on_import(self, done: bool) -> None:
        self._save({"imports_jax": True})
        if done:  # Run before JAX's own handler, which takes the devices away.
            atexit.register(self._finish)

    def _finish(self) -> None:
        if error := getattr(sys, "last_value", None):
            self._facts["error"] = _describe(error)
        self.session.end(wait=error is None)
        self._save()

    def _after_fork(self) -> None:
        self._facts = {}
        self._name_file()
        self.session.start_again()

    def watch(self) -> None:
        show, leave, leave_at_once = sys.excepthook, sys.exit, os._exit

        def excepthook(kind: Any, error: BaseException, trace: TracebackType | None) -> None:
            if not isinstance(error, KeyboardInterrupt) or _interrupts_an_error(error):
                show(kind, hide_frames(error), error.__traceback__)

        @functools.wraps(leave)
        def exit(status: Any = None, /) -> NoReturn:
            handled = sys.exception()
            cause = getattr(handled, "__cause__", None) or handled
            self._facts["obeyed"] = isinstance(cause, KeyboardInterrupt) and isinstance(status, int)
            leave(status)

        def _exit(status: int) -> NoReturn:
            try:
                self.session.end(wait=status == 0)
            finally:
                leave_at_once(status)

        _exit.__module__, _exit.__qualname__ = "os", "_exit"  # So that it can be pickled.
        sys.excepthook, sys.exit, os._exit = excepthook, exit, _exit
        atexit.register(self._finish)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)
        children.follow(self.settings, self._child_started)
        self.session.begin({})

    def _child_started(self, pid: int, problem: str) -> None:
        self._facts.setdefault("children", []).append(pid)
        del self._facts["children"][:-256]
        if problem:
            self.session.record.skip("a child process", problem, sys._getframe())
        self.session.save()


def start() -> None:
    settings = json.loads(os.environ[children.SETTINGS])
    owners.claim(settings["files"], settings["packages"])
    Process(settings).watch()


def hide_frames(error: BaseException) -> BaseException:
    """Take the probe's frames out of an error's traceback, and those of its causes."""
    waiting, seen = [error], set()
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        steps, step = [], part.__traceback__
        while step is not None:
            steps.append(step)
            step = step.tb_next
        for old in reversed(steps):
            if not owners.is_ours(old.tb_frame.f_code.co_filename):
                step = TracebackType(step, old.tb_frame, old.tb_lasti, old.tb_lineno)
        part.__traceback__ = step
        waiting += filter(None, (part.__cause__, part.__context__))
    return error


def _interrupts_an_error(interrupt: BaseException) -> bool:
    return isinstance(interrupt.__context__, Exception)


def _describe(error: BaseException) -> str:
    import traceback

    if isinstance(error, KeyboardInterrupt):
        return ""
    return "".join(traceback.format_exception(hide_frames(error)))
