"""Handle signals for a while, and pass each on to a program of the user's just once."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POSIX = os.name == "posix"
STOPS: set[int] = {n for n in signal.Signals if n.name in ("SIGINT", "SIGTERM", "SIGHUP")}
RELAYED = STOPS | {n for n in signal.Signals if n.name in ("SIGQUIT", "SIGUSR1", "SIGUSR2")}
BARE_PYTHON = [sys.executable, "-I", "-S", "-c"]


@contextmanager
def handling_signals(numbers: set[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    # What `nohup` ignores must stay ignored, for us and for a program to inherit.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, usual in before.items():
            signal.signal(number, usual)


@contextmanager
def caught_signals() -> Iterator[set[int]]:
    caught: set[int] = set()
    with handling_signals(RELAYED, lambda number, _: caught.add(number)):
        yield caught


def relay_signals(
    is_running: Callable[[], bool], send: Callable[[int], None], caught: set[int]
) -> set[int]:
    """Until the program ends, pass on each signal that was sent to us alone. Return all that came.

    Ctrl-C and most schedulers signal the whole process group, and a second signal from us would
    interrupt the program as it saves. An idle process in the group tells the two apart, by dying.
    """
    idle, quiet, heard = [*BARE_PYTHON, "import os; os.read(0, 1)"], subprocess.DEVNULL, set()
    while is_running():
        with subprocess.Popen(idle, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as witness:
            while not caught and is_running():
                time.sleep(0.02)
            if caught:
                time.sleep(0.1)  # `timeout` signals us first, and then the group.
        while caught:
            heard.add(number := caught.pop())
            if POSIX and witness.returncode == 0:
                send(number)
    return heard | caught
