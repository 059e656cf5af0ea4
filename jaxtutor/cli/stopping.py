"""Ending a long command at once on Ctrl-C, with no traceback and nothing left running."""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from jaxtutor.signals import STOPS, handling_signals


class StopRequest(threading.Event):
    status = 0  # The exit status that stands for the signal, once one has come.


@contextmanager
def stop_request() -> Iterator[StopRequest]:
    """Only note a signal to stop, for work that looks out for it and has results to keep."""
    request = StopRequest()

    def note(number: int, frame: object) -> None:
        if not request.status:
            request.status = 128 + number
            request.set()

    with handling_signals(STOPS, note):
        yield request


@contextmanager
def stoppable() -> Iterator[None]:
    """On a signal to stop, kill this process's descendants, remove its temporary files and exit.

    Nothing is unwound, since asyncio, nbclient and JAX each swallow or garble a KeyboardInterrupt
    at some moments. So whatever runs in here must write its files in one step.
    """
    import psutil

    def stop(number: int, frame: object) -> None:
        for child in (children := psutil.Process().children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(children, timeout=1)
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError, RuntimeError):  # The signal may have come in the middle of a print.
            print(end="\n" if sys.stdout.isatty() else "", flush=True)
        os._exit(128 + number)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        usual, tempfile.tempdir = tempfile.tempdir, scratch
        try:
            with handling_signals(STOPS, stop):
                yield
        finally:
            tempfile.tempdir = usual
