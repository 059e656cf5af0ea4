"""Let one thread at a time into the auditor, and let none of the auditor's troubles out."""

import os
import signal
import threading
import traceback
from collections.abc import Callable
from typing import Any

from .record import ANYTHING, Record

STRICT = "JAXTUTOR_AUDIT_STRICT"  # If this is set, a fault in the auditor is raised.
PATIENCE = 120  # Seconds that a thread waits for its turn, rather than risk waiting for ever.


def failure(error: Exception) -> str:
    """Words for a fault in the auditor. Its message is left out, as it may quote the program.

    An error from one of the program's signal handlers, which can run anywhere, is raised again.
    """
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    handlers = (getattr(signal.getsignal(number), "__code__", None) for number in signal.Signals)
    if STRICT in os.environ or any(code in codes for code in handlers):
        raise error
    return f"the auditor failed ({type(error).__name__} in `{codes[-1].co_name}`)"


class Local(threading.local):
    busy = False  # The auditor is running, so what JAX does now is not the program's.
    depth = 0  # Of traces.
    compiling = 0.0  # Seconds, since the last call.
    compiled = False


class Gate:
    def __init__(self, in_callback: Callable[[], bool]) -> None:
        self.is_open = False
        self.local = Local()
        self._in_callback = in_callback

    def reset(self, record: Record) -> None:
        self._record, self._lock, self._paused = record, threading.RLock(), False

    def is_free(self) -> bool:
        """Whether an event is the program's own."""
        return self.is_open and not self.local.busy and not self._paused

    def safely(self, work: Callable[..., Any], /, *args: Any) -> Any:
        """Do some work alone. In a callback do nothing, as the device is waiting for us."""
        if self._in_callback():
            return None
        return self.unlocked(self._alone, work, args)

    def _alone(self, work: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        lock = self._lock
        if not lock.acquire(timeout=PATIENCE):
            return self._record.skip(ANYTHING, "one thread kept another waiting for too long")
        try:
            return work(*args)
        finally:
            lock.release()

    def unlocked(self, work: Callable[..., Any], /, *args: Any) -> Any:
        """Do some work that touches nothing shared, such as waiting for the device."""
        was, self.local.busy = self.local.busy, True
        try:
            return work(*args)
        except Exception as error:
            self._record.skip(ANYTHING, failure(error))
        except KeyboardInterrupt:
            if was or not self.is_open or not self._interrupt_later():
                raise
        finally:
            self.local.busy = was

    def _interrupt_later(self) -> bool:
        """Pass on a Ctrl-C that landed in our code, once the program has its call's results.

        Raised here, it would leave a program that donates its arguments with nothing to save.
        """
        usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not (usual and hasattr(signal, "pthread_kill")):
            return False
        main = threading.get_ident()

        def interrupt() -> None:
            signal.pthread_kill(main, signal.SIGINT)
            self._paused = False

        self._paused = True
        threading.Timer(0.005, interrupt).start()
        return True
