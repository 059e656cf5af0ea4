"""A random key that is used twice, or at every step.

Keys are compared by value, so it does not matter how they travel. Whether a second use is meant is
decided in `key_intent`.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import events, key_intent, source
from ..internals import arrays, names, programs
from ..internals.calls import Call
from ..internals.programs import Eqn, Path
from ..places import Origin
from .follower import Follower

REMEMBERED, PER_ARRAY = 4096, 16


@dataclass
class Use:
    origin: Origin
    kind: str  # "draw" or "split"
    family: Any  # The seed's line, and how the key descends from it.
    count: int = 1


class Recent(OrderedDict[Any, Any]):
    def keep(self, key: Any, value: Any) -> Any:
        self[key] = value
        self.move_to_end(key)
        if len(self) > REMEMBERED:
            self.popitem(last=False)
        return value


class Keys(Follower):
    subject = "random keys"
    needs = ("calls", "keys")
    turns = 4

    def prepare(self) -> None:
        super().prepare()
        self._uses = Recent()  # key -> {stack: Use}
        self._made = Recent()  # key -> (family, the two splits if its parent was split twice)
        self._latest: dict[Any, tuple[bytes, int]] = {}  # stack -> its last key, and how often
        self._judged: set[Any] = set()

    @events.sampled.listener
    def sampled(self) -> None:
        self._latest.clear()

    @events.concluding.listener
    def concluding(self) -> None:
        """A key that is stale, or was seeded from a frozen value, has been reported as that."""
        self.note_missed()
        found = self.record.found
        causes = [f for f in found.values() if f.id.startswith("stale") or "under-jit" in f.id]
        nodes = (node for f in causes for node in source.nodes_on(f.site.file, f.line))
        flow = set().union(*map(source.reach, nodes))
        for key, finding in list(found.items()):
            uses = map(source.node_at, (finding.site, *finding.callers))
            if finding.rank == self.rank and any(key_intent.is_given_key(u, flow) for u in uses):
                del found[key]

    @events.key_used.listener
    def key_used(self, call: Call) -> None:
        self._note(call, (), call.name, call.args[0], call.outputs[0])

    @events.started.listener
    def started(self, call: Call, seconds: float) -> None:
        if call.is_operation:
            key = next(filter(arrays.is_key, call.leaves), None)
            if key is not None and call.look_up() and programs.is_sampler(call.jaxpr, call.name):
                self._note(call, (), "draw", key, None)
        elif call.jaxpr is None:
            self.sampled()
        else:  # It takes three calls to show that a key stays the same.
            thoroughly = call.is_first or call.serial <= 3
            self.follow(call, 1.0 if thoroughly else seconds, thoroughly)

    def matters(self, origin: Origin, eqn: Eqn) -> bool:
        return eqn.primitive.name not in programs.KEY_STEPS

    def may_hide(self, opaque: Eqn) -> bool:
        types = (var.aval for var in opaque.invars)
        return any(arrays.is_key(t) or getattr(t, "dtype", None) == "uint32" for t in types)

    def watches(self, eqn: Eqn) -> Sequence[int] | None:
        name = eqn.primitive.name
        if name in programs.KEY_STEPS or name in programs.DRAWS:
            return [0]
        if name == "jit" and programs.is_sampler(eqn.params["jaxpr"], eqn.params["name"]):
            return [i for i, var in enumerate(eqn.invars) if arrays.is_key(var.aval)][:1] or None
        return None

    def see(self, path: Path, values: list[Any], results: list[Any]) -> None:
        self.note_seen(path)
        kind = programs.KEY_STEPS.get(path[0].primitive.name, "draw")
        key = next(filter(arrays.is_key, values), None)
        self._note(self.call, path, kind, key, results[0] if results else None)

    def _note(self, call: Call, path: Path, kind: str, keys: Any, made: Any) -> None:
        origin = call.origin(path)
        if not origin.sites or (kind == "draw" and call.is_backward(path)):
            return
        if kind == "split" and origin.entry not in names.SPLITS:
            kind = "draw"  # Some samplers begin by splitting their key.
        values, twice = _values(keys) if kind != "seed" else [], None
        if kind == "draw" and values and not any(map(arrays.is_partial, call.leaves)):
            self._check_batch(origin, keys, values)
        if kind in ("draw", "split"):
            looped = any(eqn.primitive.name in programs.LOOPS for eqn in path)
            for value in dict.fromkeys(values[:1] + values[-1:]):
                twice = self._use(value, origin, kind, looped, value == values[0]) or twice
        parent, inherited = (
            self._made.get(values[0], (None, None)) if values else (origin.sites, None)
        )
        for value in _values(made):
            self._made.keep(value, (hash((parent, kind)), twice or inherited))

    def _use(self, key: bytes, origin: Origin, kind: str, looped: bool, first: bool) -> Any:
        """Record a use. If it is a second split, return the two."""
        family, twice = self._made.get(key, (None, None))
        uses = self._uses.keep(key, self._uses.get(key, {}))
        use = Use(origin, kind, family)
        if first and kind == "draw":
            self._check_repeat(key, use, uses.get(origin.sites), looped)
        if origin.sites in uses:
            uses[origin.sites].count += 1
            return None
        earlier = list(uses.values())[-4:]
        if len(uses) < 32:
            uses[origin.sites] = use
        for other in earlier:
            if kind == other.kind == "split":
                return (other, use) if other.family == family else None
            self._check_pair(other, use, twice)
        return None

    def _check_pair(self, first: Use, second: Use, twice: tuple[Use, Use] | None) -> None:
        if not self._is_new(first.origin.sites, second.origin.sites):
            return
        related = first.family == second.family
        if twice and related and first.kind == second.kind:
            first, second = twice
        pair = key_intent.mistaken_pair(
            first.origin, second.origin, related, first.kind == second.kind
        )
        if pair is not None:
            before, now = pair
            verbs = {"draw": "drawn from", "split": "split"}
            if first.origin.library or second.origin.library:
                verbs = dict.fromkeys(verbs, "used")
            where = "earlier on this line" if before.line == now[0].line else ""
            evidence = f"the key that is {verbs[second.kind]} here was already {verbs[first.kind]} "
            evidence += where or f"on {before.seen_from(now[0])}"
            self.flag("key-reuse", now, evidence, key_intent.variable(before))

    def _check_repeat(self, key: bytes, use: Use, before: Use | None, looped: bool) -> None:
        sites = use.origin.sites
        last, run = self._latest.get(sites, (b"", 0))
        run = run + 1 if key == last else 1
        self._latest[sites] = key, run
        count = before.count + 1 if before else 1
        is_new = count > 1 and self._is_new(sites, min(run, 3), min(count, 3))
        if is_new and (found := key_intent.mistaken_repeat(use.origin, run, count, looped)):
            fault, where = found
            evidence = f"this line got the same key, and so the same numbers, {where}"
            self.flag("key-reuse", sites, evidence, fault)

    def _check_batch(self, origin: Origin, keys: Any, values: list[bytes]) -> None:
        is_new = len(set(values)) == 1 and self._is_new(origin.sites, keys.ndim)
        if is_new and (mapped := key_intent.mistaken_batch(origin, keys.size)):
            evidence = f"every example in the `vmap` on {mapped.seen_from(origin.site)} "
            self.flag("one-key-for-batch", origin.sites, evidence + "has the same key", mapped)

    def _is_new(self, *question: Any) -> bool:
        new = question not in self._judged
        self._judged.add(question)
        return new


def _values(keys: Any) -> list[bytes]:
    if not (arrays.is_key(keys) and arrays.is_readable(keys) and keys.size):
        return []
    return [row.tobytes() for row in arrays.key_rows(keys)[:PER_ARRAY]]
