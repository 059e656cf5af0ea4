"""Letting chapters run side by side, while a cell that measures time has the machine to itself."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psutil
from nbformat import NotebookNode

from jaxtutor.environment import core_count, probe_environment

CHAPTER_MEMORY = 4e9  # The most bytes that a chapter may use.
CLOCK = re.compile(r"%time|\b(?:perf_counter|monotonic|time\.time|timeit|time_once|median_times)\b")


def chapters_at_once() -> int:
    """Say how many fit. On an accelerator that is one, since a process takes most of its memory."""
    if probe_environment().backend != "cpu":
        return 1
    return max(1, min(core_count(), int(psutil.virtual_memory().available / CHAPTER_MEMORY)))


def measures_time(cell: NotebookNode) -> bool:
    tags = cell.metadata.get("tags", [])
    if "set-up" in tags or "exercise" in tags:  # They only define timers.
        return False
    return "timed" in tags or bool(CLOCK.search(cell.source))


class CellScheduler:
    """Any number of shared turns at once, or one turn alone. They start in the order asked."""

    def __init__(self) -> None:
        self.door, self.empty, self.sharing = asyncio.Lock(), asyncio.Event(), 0
        self.empty.set()

    @asynccontextmanager
    async def shared(self) -> AsyncIterator[None]:
        async with self.door:
            self.sharing += 1
            self.empty.clear()
        try:
            yield
        finally:
            self.sharing -= 1
            if not self.sharing:
                self.empty.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self.door:
            await self.empty.wait()
            await kernels_idle()
            yield


async def kernels_idle(patience: float = 5, interval: float = 0.1) -> None:
    """Wait for work that outlasts its cell: JAX returns before it has finished."""

    def seconds_used() -> float:
        kernels = psutil.Process().children(recursive=True)
        return sum(sum(times[:2]) for k in kernels if (times := cpu_times(k)))

    for _ in range(round(patience / interval)):
        before = seconds_used()
        await asyncio.sleep(interval)
        if seconds_used() - before < interval / 4:
            return


def cpu_times(process: psutil.Process) -> tuple[float, ...]:
    try:
        return process.cpu_times()
    except psutil.NoSuchProcess:
        return ()
