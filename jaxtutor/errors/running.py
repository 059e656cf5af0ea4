"""Run a command as a shell would, and keep the end of what it prints."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from jaxtutor.errors.stream import keep_tail

POSIX = os.name == "posix"
RELAYED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
BARE_PYTHON = [sys.executable, "-I", "-S", "-c"]
COPY = """
screen = open(1, "wb")
for piece in iter(open(0, "rb").read1, b""):
    screen.write(piece)
    screen.flush()
"""


@dataclass(frozen=True)
class Ending:
    code: int  # As `subprocess` gives it: below zero for a signal.
    outputs: list[bytes]  # Standard error first.

    @property
    def status(self) -> int:
        """The status that a shell would give."""
        return 128 - self.code if self.code < 0 else self.code


def run_command(command: list[str], output: int) -> Ending:
    """Run it with its standard output shown on the descriptor `output`. May raise `OSError`."""
    together = os.path.sameopenfile(output, 2)  # Then one pipe keeps the lines in order.
    with _caught_signals() as caught, ThreadPoolExecutor() as pool:
        program = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if together else subprocess.PIPE,
            env={"PYTHONUNBUFFERED": "1", **os.environ},
            close_fds=False,  # A shell passes `<(...)` as a descriptor.
        )
        tails = [
            pool.submit(keep_tail, _shown(pipe, screen, program))
            for pipe, screen in ((program.stderr, 2), (program.stdout, output))
            if pipe
        ]
        _relay_signals(program, caught)
    return Ending(program.wait(), [tail.result() for tail in tails])


def _shown(pipe: IO[bytes], screen: int, program: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """Copy each piece to the screen. If that fails, the program's next write fails too."""
    try:
        with pipe, open(screen, "wb", closefd=False) as shown:
            for piece in _pieces(pipe, screen, program):
                yield piece
                shown.write(piece)
                shown.flush()
    except BrokenPipeError:
        pass
    except OSError as error:
        with suppress(OSError):
            os.write(2, f"jaxtutor: cannot write the program's output: {error}\n".encode())


def _pieces(pipe: IO[bytes], screen: int, program: subprocess.Popen[bytes]) -> Iterator[bytes]:
    last_moment = float("inf")
    while time.monotonic() < last_moment:
        if program.returncode is not None:  # One more read gets all that it has left in the pipe.
            last_moment = min(last_moment, time.monotonic() + 1)
        if not POSIX or select.select([pipe], [], [], 0.1)[0]:
            if not (piece := os.read(pipe.fileno(), 2**20)):
                return
            yield piece
    # Something that the program started lives on. Neither wait for it, nor cut off its output.
    quiet = subprocess.DEVNULL
    subprocess.Popen(
        [*BARE_PYTHON, COPY], stdin=pipe, stdout=screen, stderr=quiet, start_new_session=True
    )


@contextmanager
def _caught_signals() -> Iterator[set[int]]:
    caught: set[int] = set()
    usual = {
        number: signal.signal(number, lambda number, _: caught.add(number))
        for number in signal.Signals
        # What `nohup` ignores must stay ignored, for the program to inherit.
        if number.name in RELAYED and signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _relay_signals(program: subprocess.Popen[bytes], caught: set[int]) -> None:
    """Until the program ends, pass on each signal that was sent to us alone.

    Ctrl-C and most schedulers signal the whole process group, and a second signal from us would
    interrupt the program as it saves. An idle process in the group tells the two apart, by dying.
    """
    idle, quiet = [*BARE_PYTHON, "import os; os.read(0, 1)"], subprocess.DEVNULL
    while POSIX and program.poll() is None:
        with subprocess.Popen(idle, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as witness:
            while not caught and program.poll() is None:
                time.sleep(0.02)
            if caught:
                time.sleep(0.1)  # `timeout` signals us first, and then the group.
        while caught:
            number = caught.pop()
            if witness.returncode == 0:
                program.send_signal(number)
    program.wait()
