"""Run a program in its own environment, with the probe in each of its Python processes."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from jaxtutor.audit.program import Program
from jaxtutor.interpreter import environment_for
from jaxtutor.probe.children import BOOT, SETTINGS, with_boot
from jaxtutor.probe.deadline import GRACE
from jaxtutor.signals import POSIX, STOPS, caught_signals, relay_signals

STARTING = 5.0  # Seconds in which a child that outlives the program may still import JAX.
SURVEY = 0.2  # Seconds between looks at the children. Starting JAX takes longer.
UNPROBED = (
    "a shell replaced PYTHONPATH, by which the auditor follows it. "
    "Add to that instead, as in PYTHONPATH=src:$PYTHONPATH"
)


@dataclass
class Outcome:
    ending: str  # "finished", "stopped" or "failed".
    code: int  # As `subprocess` gives it: below zero for a signal.
    error: str  # The traceback that ended it, if one did.
    records: list[dict[str, Any]]  # One for each process.
    strays: list[str]  # Why each child that was not watched to its end was not.


class Run:
    def __init__(self, program: Program, folder: Path, seconds: float | None) -> None:
        self.program, self.folder, self.seconds = program, folder, seconds
        self._began = time.time()
        self._deadline = self._began + (seconds or math.inf)
        self._ended = math.inf
        self._interrupted = self._explained = self._left_running = False
        self._surveyed = self._began
        self._unprobed = False

    def finish(self, output: int) -> Outcome:
        """Run it to its end, with its standard output on the descriptor `output`."""
        if self.seconds:  # A background job ignores Ctrl-C, and the program would inherit that.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        with caught_signals() as caught:
            self._main = subprocess.Popen(
                [self.program.python, *self.program.arguments],
                env=self._environment(),
                stdout=output,
                close_fds=False,  # A shell passes `<(...)` as a descriptor.
            )
            heard = relay_signals(self._is_running, self._send, caught)
        return self._outcome(self._main.wait(), self._interrupted or bool(heard & STOPS))

    def _environment(self) -> dict[str, str]:
        variables, program = environment_for(self.program.python), self.program
        settings = {"folder": str(self.folder), "deadline": self._deadline}
        variables[SETTINGS] = json.dumps(
            settings | {"files": program.files, "packages": program.packages}
        )
        variables["PYTHONPATH"] = with_boot(variables.get("PYTHONPATH", ""))
        if any(file.lower().endswith(".ipynb") for file in program.files):
            variables["MPLBACKEND"] = "agg"  # `plt.show()` must not wait for a window to close.
        return variables

    def _records(self) -> list[dict[str, Any]]:
        return [json.loads(file.read_bytes()) for file in sorted(self.folder.glob("*.json"))]

    def _alive(self, pids: set[int]) -> list[psutil.Process]:
        alive = []
        for pid in pids:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE and SETTINGS in process.environ():
                    alive.append(process)
        return alive

    def _is_running(self) -> bool:
        now = time.time()
        if now > self._deadline and not self._interrupted:
            self._interrupted = True
            self._send(signal.SIGINT)
        if self._main.poll() is None:
            if now > self._surveyed + SURVEY and not self._unprobed:
                self._surveyed, self._unprobed = now, any(map(_lacks_probe, self._children()))
            if now > self._deadline + 3 * GRACE:
                self._explain("the program was asked to stop, and may be saving. Waiting for it")
            return True
        self._ended, records = min(self._ended, now), self._records()
        if self._alive({record["pid"] for record in records if "imports_jax" in record}):
            if now > self._ended + STARTING:
                self._explain("waiting for a process that the program has left running")
            return True
        children = {pid for record in records for pid in record.get("children", ())}
        self._left_running = bool(self._alive(children))
        return self._left_running and now < self._ended + STARTING

    def _children(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return psutil.Process(self._main.pid).children(recursive=True)
        return []

    def _explain(self, message: str) -> None:
        if not self._explained:
            self._explained = True
            print(f"jaxtutor: {message}.", file=sys.stderr, flush=True)

    def _send(self, number: int) -> None:
        """Signal the program's processes, as a terminal does: not those in a group of their own."""
        if not POSIX:
            return os.kill(0, signal.CTRL_C_EVENT)  # type: ignore[attr-defined]
        if self._main.poll() is not None:  # Only those that we are waiting for are left.
            pids = {record["pid"] for record in self._records() if "imports_jax" in record}
            others = self._alive(pids)
        else:
            children = self._children() if number == signal.SIGINT else []
            others = list(filter(_is_in_our_group, children))
            self._main.send_signal(number)
        for process in others:
            with suppress(psutil.Error):
                process.send_signal(number)

    def _outcome(self, code: int, was_asked: bool) -> Outcome:
        records = self._records()
        main = next((record for record in records if record["pid"] == self._main.pid), {})
        # A child's error may be one that the program expects, unless it came as the child stopped.
        errors = [main, *records] if was_asked else [main] if code else []
        error = next(filter(None, (record.get("error") for record in errors)), "")
        obeyed = not code or -code in STOPS or code - 128 in STOPS or main.get("obeyed")
        stopped = (was_asked and obeyed) or code == -signal.SIGINT
        ending = "stopped" if stopped and not error else "failed" if code or error else "finished"
        strays = ["it was still running after the program had ended"] * self._left_running
        strays += [UNPROBED] * self._unprobed
        return Outcome(ending, code, error, records, strays)


def _is_in_our_group(process: psutil.Process) -> bool:
    with suppress(OSError):
        return os.getpgid(process.pid) == os.getpgrp()
    return False


def _lacks_probe(process: psutil.Process) -> bool:
    """Whether a process has loaded JAX with a PYTHONPATH that a shell has set in place of ours."""
    with suppress(psutil.Error, OSError):
        variables = process.environ()  # A process that changes its title loses these.
        if "PATH" in variables and BOOT not in variables.get("PYTHONPATH", ""):
            return b"/jaxlib/" in Path("/proc", str(process.pid), "maps").read_bytes()
    return False
