"""The conversation with one live page. Its other half is static/kernel.js."""

import asyncio
import json
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from tornado.ioloop import PeriodicCallback
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from jaxtutor.problem import Problem
from jaxtutor.serve.edits import read_edits, save_edit
from jaxtutor.serve.guard import Guarded
from jaxtutor.serve.kernel import KernelDied, PageKernel


class Session(Guarded, WebSocketHandler):
    """The kernel lives as long as the page's socket."""

    def check_origin(self, origin: str) -> bool:
        """`Guarded` has done so already, and knows about forwarded ports."""
        return True

    def open(self, *args: str, **kwargs: str) -> None:
        work: Path = self.settings["work"]
        self.edits = work / "edits" / f"{args[0]}.json"
        self.kernel = PageKernel(work)
        self.turn = asyncio.Lock()  # Runs and stops take turns, in the order asked.
        self.runs: list[asyncio.Task[None]] = []
        self.watch = PeriodicCallback(self.report_death, 1000)
        self.watch.start()
        self.settings["sessions"].add(self)
        try:
            self.send(event="hello", edits=read_edits(self.edits))
        except (Problem, OSError) as problem:
            self.send(event="problem", text=str(problem))

    def send(self, **message: Any) -> None:
        with suppress(WebSocketClosedError):
            self.write_message(message)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.settings["tasks"].add(task)
        task.add_done_callback(self.settings["tasks"].discard)
        return task

    def on_message(self, message: str | bytes) -> None:
        match json.loads(message):
            case {"action": "run", "code": str(code), "id": number}:
                self.runs.append(self.spawn(self.run(code, number)))
            case {"action": "save", "key": str(key), "source": str() | None as source}:
                try:
                    save_edit(self.edits, key, source)
                except (Problem, OSError) as problem:
                    self.send(event="problem", text=f"Your last edit was not saved: {problem}")
            case {"action": "interrupt"}:
                self.spawn(self.kernel.interrupt())
            case {"action": "restart"}:
                self.stop_kernel()

    async def run(self, code: str, number: int) -> None:
        async with self.turn:
            try:
                ok = await self.kernel.run(code, lambda out: self.send(event="output", **out))
                self.send(event="done", id=number, ok=ok)
            except KernelDied:
                self.send(event="dead")

    async def report_death(self) -> None:
        if not self.turn.locked() and await self.kernel.has_died():
            self.send(event="dead")

    def stop_kernel(self) -> None:
        async def stop() -> None:
            async with self.turn:
                await self.kernel.stop()
            self.send(event="restarted")

        while self.runs:
            self.runs.pop().cancel()
        self.spawn(stop())

    def on_close(self) -> None:
        if self in self.settings["sessions"]:
            self.settings["sessions"].remove(self)
            self.watch.stop()
            self.stop_kernel()
