"""The conversation with one live page: its edits, and the life of its kernel.

The other half is static/session.js. Code and outputs travel on Jupyter's own socket.
"""

import asyncio
import json
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from tornado.ioloop import PeriodicCallback
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from jaxtutor.problem import Problem
from jaxtutor.serve.chapters import missing_libraries, shown_notebooks
from jaxtutor.serve.guard import Guarded
from jaxtutor.serve.kernel import Kernels
from jaxtutor.work.edits import ChapterWork

MAY_RETURN = 4000  # The close code of a page that goes into the back/forward cache.


class Session(Guarded, WebSocketHandler):
    def check_origin(self, origin: str) -> bool:
        """`Guarded` has done so already, and knows about forwarded ports."""
        return True

    def open(self, *args: str, **kwargs: str) -> None:
        self.work = ChapterWork(self.settings["work"], args[0])
        self.notebook = shown_notebooks(self.settings["site"]).get(args[0])
        self.kernels: Kernels = self.settings["kernels"]
        self.kernel: str | None = None
        self.turn = asyncio.Lock()  # Starts and stops happen in the order asked.
        self.saved: dict[str, Any] = {}  # The number of this page's last saved edit to each cell.
        self.told: dict[str, Any] = {}
        self.watch = PeriodicCallback(self.tell, 1000)  # Another server may share the folder.
        self.watch.start()
        self.settings["sessions"].add(self)
        self.tell()

    def send(self, **message: Any) -> None:
        with suppress(WebSocketClosedError):
            self.write_message(message).add_done_callback(lambda sent: sent.exception())

    def tell(self) -> None:
        """Send the page what is on disk, if that has changed."""
        state: dict[str, Any] = {"saved": dict(self.saved)}
        try:
            state["edits"] = self.work.edits()
            state |= self.work.history()
        except (Problem, OSError) as problem:
            state["problem"] = str(problem)
        if self.notebook:
            with suppress(OSError, ValueError):  # The site is being rebuilt.
                state["missing"] = missing_libraries(self.notebook, self.work.my_work.parent)
        if state != self.told:
            self.send(event="state" if self.told else "hello", **state)
            self.told = state

    def on_message(self, message: str | bytes) -> None:
        try:
            self.act(json.loads(message))
        except (Problem, OSError) as problem:
            self.send(event="problem", text=f"Your last change was not saved: {problem}")
        for session in self.settings["sessions"]:
            if session.work == self.work:
                session.tell()

    def act(self, message: Any) -> None:
        match message:
            case {"action": "save", "key": str(key), "source": str() | None as source}:
                base, keep = message.get("base"), bool(message.get("keep"))
                if self.work.save(key, source, base=base, keep=keep):
                    self.send(event="clash", key=key)
                self.saved[key] = message.get("number")
            case {"action": "verdict", "key": str(key), "source": str(source), "passed": passed}:
                self.work.record_verdict(key, source, passed is True)
            case {"action": "start", "ticket": ticket}:
                self.in_turn(self.start_kernel(ticket))
            case {"action": "resume", "ticket": ticket, "id": str(id)}:
                self.in_turn(self.resume_kernel(ticket, id))
            case {"action": "interrupt"}:
                self.in_turn(self.kernels.interrupt(self.kernel))
            case {"action": "restart"}:
                self.in_turn(self.release_kernel())

    def in_turn(self, work: Coroutine[Any, Any, None]) -> None:
        async def take_turn() -> None:
            async with self.turn:
                await work

        self.kernels.spawn(take_turn())

    async def start_kernel(self, ticket: Any) -> None:
        await self.release_kernel()
        try:
            self.kernel = await self.kernels.start()
        except OSError as error:
            self.send(event="problem", text=f"The kernel could not be started: {error}")
        self.send(event="kernel", ticket=ticket, id=self.kernel)

    async def resume_kernel(self, ticket: Any, id: str) -> None:
        await self.release_kernel()
        self.kernel = id if self.kernels.claim(id) else None
        self.send(event="kernel", ticket=ticket, id=self.kernel)

    async def release_kernel(self, *, park: bool = False) -> None:
        id, self.kernel = self.kernel, None
        await (self.kernels.park(id) if park and id else self.kernels.stop(id))

    def on_close(self) -> None:
        if self in self.settings["sessions"]:
            self.settings["sessions"].remove(self)
            self.watch.stop()
            self.in_turn(self.release_kernel(park=self.close_code == MAY_RETURN))
