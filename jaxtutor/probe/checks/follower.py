"""A check that needs values from inside compiled programs, and says which it could not get."""

from typing import Any

from ..internals import costs, programs
from ..internals.calls import Call
from ..internals.programs import Eqn, Path
from ..internals.replay import REFUSED, Replay
from ..places import Origin, Site
from .base import Check

THOROUGH, SHARE = 15.0, 0.25  # Seconds for a first call, and a share of that call's own work.


class Follower(Check, Replay):
    def prepare(self) -> None:
        Replay.__init__(self, self.meter)
        self._seen: set[Any] = set()
        self._missed: dict[Any, tuple[str, Site]] = {}
        self._is_thorough = False

    def matters(self, origin: Origin, eqn: Eqn) -> bool:
        """Whether a watched equation is one that this check would pass judgement on."""
        raise NotImplementedError

    def may_hide(self, opaque: Eqn) -> bool:
        """Whether a kernel or an exported function could hold such an equation."""
        return True

    def follow(self, call: Call, seconds: float, thoroughly: bool) -> None:
        """Replay a call. What a thorough replay misses, and no other sees, is reported as such."""
        if call.is_first and not call.is_operation:
            self._note_hidden(call)
        self._is_thorough = thoroughly
        at_most = THOROUGH + SHARE * costs.of_program(call.jaxpr) if thoroughly else seconds
        self.run(call, seconds, at_most)

    def _note_hidden(self, call: Call) -> None:
        for path in programs.equations(call.jaxpr):
            eqn, why = path[0], ""
            if eqn.primitive.name in programs.OPAQUE and self.may_hide(eqn):
                why = programs.OPAQUE[eqn.primitive.name]
            elif self.watches(eqn) and programs.is_hidden(path):
                hidden = self._is_judged(call.origin(path), path)
                why = "it is inside an operation that can only be run whole" * hidden
            if why and (origin := call.origin(path)).is_plain:
                self.record.skip(self.subject, why, origin.site)

    def _is_judged(self, origin: Origin, path: Path) -> bool:
        inside = any(self.watches(eqn) for eqn in path[1:])
        return origin.is_plain and not inside and self.matters(origin, path[0])

    def note_seen(self, path: Path) -> None:
        self._seen.add(self._place(path))

    def miss(self, path: Path) -> None:
        if self._is_thorough and not self.call.is_backward(path):
            origin = self.call.origin(path)
            if self._is_judged(origin, path):
                self._missed.setdefault(self._place(path), (self.why or REFUSED, origin.site))
                self.record.changed = True

    def _place(self, path: Path) -> Any:
        """Where an equation is in its program, whichever line has called that."""
        inside = programs.origin_of(*(eqn.source_info.traceback for eqn in path)).sites
        return inside or self.call.origin(path).sites

    def note_missed(self) -> None:
        for place, (why, site) in self._missed.items():
            if place not in self._seen:
                self.record.skip(self.subject, why, site)
