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
from jaxtutor.probe.children import SETTINGS, with_boot
from jaxtutor.probe.deadline import GRACE
from jaxtutor.signals import POSIX, caught_signals, relay_signals

STARTING = 5.0  # Seconds in which a child that outlives the program may still import JAX.
STOPS = {getattr(signal, name, 0) for name in ("SIGINT", "SIGTERM", "SIGHUP")}


@dataclass
class Outcome:
    ending: str  # "finished", "stopped" or "failed".
    code: int  # As `subprocess` gives it: below zero for a signal.
    error: str  # The traceback that ended it, if one did.
    records: list[dict[str, Any]]  # One for each process.
    left_running: bool


class Run:
    def __init__(self, program: Program, folder: Path, seconds: float | None) -> None:
        self.program, self.folder, self.seconds = program, folder, seconds
        self._began = time.time()
        self._deadline = self._began + (seconds or math.inf)
        self._ended = math.inf
        self._interrupted = self._explained = self._left_running = False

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

    def _explain(self, message: str) -> None:
        if not self._explained:
            self._explained = True
            print(f"jaxtutor: {message}.", file=sys.stderr, flush=True)

    def _send(self, number: int) -> None:
        """Signal the program's processes, as a terminal does: not those in a group of their own."""
        if not POSIX:
            return os.kill(0, signal.CTRL_C_EVENT)  # type: ignore[attr-defined]
        pids = {record["pid"] for record in self._records() if "imports_jax" in record}
        ours = {process.pid for process in self._alive(pids)}
        if self._main.poll() is None:
            with suppress(psutil.Error):
                ours |= {child.pid for child in psutil.Process(self._main.pid).children(True)}
            self._main.send_signal(number)
        for pid in (
            ours - {self._main.pid} if number == signal.SIGINT or self._ended < math.inf else ()
        ):
            with suppress(OSError):
                if self._ended < math.inf or os.getpgid(pid) == os.getpgrp():
                    os.kill(pid, number)

    def _outcome(self, code: int, was_asked: bool) -> Outcome:
        records = self._records()
        main = next((record for record in records if record["pid"] == self._main.pid), {})
        # A child's error may be one that the program expects, unless it came as the child stopped.
        errors = [record.get("error", "") for record in (records if was_asked else [main])]
        error = main.get("error") or next(filter(None, errors), "")
        by_signal = -code in STOPS or code - 128 in STOPS
        if was_asked and not error and (not code or by_signal or main.get("obeyed")):
            ending = "stopped"
        elif code or error and was_asked:
            ending = "stopped" if code == -signal.SIGINT and not error else "failed"
        else:
            ending, error = "finished", ""
        return Outcome(ending, code, error, records, self._left_running)
