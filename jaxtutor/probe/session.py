"""One audit, from before JAX is imported until the end."""

import importlib.util
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from .clocks import watch_clocks
from .gate import failure
from .owners import READER, owner
from .record import ANYTHING, Record

if TYPE_CHECKING:
    from .watcher import Watcher

OLDEST = "0.9"


def is_supported(version: str) -> bool:
    numbers = [list(map(int, re.findall(r"\d+", text)[:2])) for text in (version, OLDEST)]
    return numbers[0] >= numbers[1]


class Session:
    """The program imports JAX and NumPy itself, since it may first set variables that they read."""

    def __init__(
        self,
        keep: Callable[[dict[str, Any]], None],
        on_import: Callable[[bool], None] = lambda done: None,
        on_call: Callable[[Any, bool, Any], None] = lambda *_: None,
    ) -> None:
        """`keep` is given the record, as plain data, whenever that changes and at the end."""
        self.record = Record()
        self._keep, self._on_import, self._on_call = keep, on_import, on_call
        self._watcher: Watcher | None = None
        self._clocks = ExitStack()
        self._ended = self._finding = False

    def begin(self, namespace: dict[str, Any]) -> None:
        self._clocks = watch_clocks(self._clock_read, namespace)
        if "jax" in sys.modules:
            self._attach(sys.modules["jax"])
        else:
            sys.meta_path.insert(0, self)

    def save(self) -> None:
        if self._watcher is None:
            self._keep(self.record.as_data())
        else:
            self._watcher.gate.safely(self._watcher.save)

    def end(self, wait: bool = True) -> None:
        """Stop watching. Without `wait`, work that the device has not finished is not looked at."""
        if self._ended:
            return
        self._ended = True
        self._clocks.close()
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        if self._watcher is None:
            self.save()
        else:
            self._watcher.stop(wait)

    def start_again(self) -> None:
        """In a child that has just been forked: forget what the parent saw, and its locks."""
        self.record = Record(jax=self.record.jax)
        if self._watcher is not None:
            self._watcher.reset(self.record)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """As an import hook: attach as soon as `import jax` has finished."""
        if name != "jax" or self._finding:
            return None
        self._finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding = False
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_attach(module: ModuleType) -> None:
                self._on_import(False)
                execute(module)
                if self._watcher is None:
                    self._attach(module)
                    self._on_import(True)

            spec.loader.exec_module = execute_and_attach
        return spec

    def _attach(self, jax: ModuleType) -> None:
        self.record.jax = version = getattr(jax, "__version__", "0")
        if not is_supported(version):
            self.record.skip(ANYTHING, f"JAX {version} is older than {OLDEST}")
        else:
            try:
                from .watcher import Watcher

                self._watcher = Watcher(self.record, self._keep, self._on_call)
                self._watcher.start()
            except Exception as error:
                self.record.skip(ANYTHING, f"{failure(error)} on JAX {version}")
        self.save()

    def _clock_read(self, frame: FrameType, now: float) -> None:
        if (watcher := self._watcher) is None or not watcher.gate.is_free():
            return
        file = frame.f_code.co_filename
        theirs = file == "<timeit-src>" or owner(file) == READER
        if theirs and not watcher.pace.lets_by(frame, file):
            watcher.gate.safely(watcher.clock_read, frame, now)
