"""Run a command as a shell would, and keep the end of what it prints."""

import os
import select
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from jaxtutor.errors.stream import keep_tail
from jaxtutor.signals import BARE_PYTHON, POSIX, caught_signals, relay_signals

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
    with caught_signals() as caught, ThreadPoolExecutor() as pool:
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
        relay_signals(lambda: program.poll() is None, program.send_signal, caught)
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
