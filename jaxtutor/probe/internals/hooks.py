"""Attach an observer to JAX, and detach it again.

Every wrapper passes its arguments and its result through untouched. A hook that does not fit the
installed JAX is listed in `missing`, and the others go on.
"""

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np

from ..gate import Gate
from ..owners import PROBE
from ..pace import Pace
from . import arrays, calls, names, programs
from .calls import Call
from .programs import Jaxpr

Fn = Callable[..., Any]
NAMES = ("calls", "compiles", "traces", "keys", "updates", "conversions", "waits")
# `warnings` passes over a file with these words in its name, and so blames the program's own line.
UNSEEN = f"{__file__} (like importlib._bootstrap)"
_UPDATES = ("set", "add", "subtract", "multiply", "mul", "divide", "power", "min", "max", "apply")


class Observer(Protocol):
    gate: Gate
    pace: Pace
    rested: list[Any]  # How many calls the pace has let by, and the latest.

    # These are called inside the gate.

    def starting(self, call: Call, donated: list[int]) -> bool:
        """A call is about to run. Return whether its successors must also be heard of so early."""

    def staged(self, function: Any, jaxpr: Jaxpr, inputs: list[Any]) -> None:
        """A jitted function or an operation is being applied to tracers."""

    def key_used(self, call: Call) -> None: ...
    def updated(self, frame: FrameType) -> None: ...
    def converted(self, value: Any, result: Any) -> None: ...
    def waited(self, frame: FrameType) -> None: ...
    def trace_began(self) -> None: ...
    def trace_ended(self, jaxpr: Jaxpr | None) -> None: ...

    # These are called outside it, since they may wait for the device, or come from a callback.

    def called(self, call: Call) -> None: ...
    def read(self, array: Any) -> None: ...
    def compiling(self, seconds: float, done: bool) -> None: ...


def _private(name: str) -> Any:
    return sys.modules[f"jax._src.{name}"]


class _PostHook:
    """Stands in for the slot that `debug_nans` fills and empties, so that we keep our place."""

    def __init__(self, slot: Any, ours: Fn) -> None:
        self.slot, self.ours = slot, ours
        self.theirs, self.local = slot.get_global(), slot.get_local()
        self.set_global(self.theirs)
        if self.local is None:  # Left behind by a `with jax.debug_nans(...)`.
            self.set_local(None)

    def _both(self, theirs: Fn | None) -> Fn:
        return self.ours if theirs is None else lambda *parts: (theirs(*parts), self.ours(*parts))

    def set_global(self, hook: Fn | None) -> None:
        self.theirs = hook
        self.slot.set_global(self._both(hook))

    def set_local(self, hook: Fn | None) -> None:
        self.local = hook
        self.slot.set_local(self._both(hook))

    def restore(self) -> None:
        self.slot.set_global(self.theirs)
        self.slot.set_local(self.local)


class _Pending(threading.local):
    settings: Any = None  # What `jax.jit` was told, for the call that is about to run.
    stay_slow = False  # From C++ we would hear of the next call too late to copy what it donates.


class Hooks:
    def __init__(self, observer: Observer) -> None:
        self.observer, self.gate = observer, observer.gate
        self.missing: set[str] = set()
        self._undo = contextlib.ExitStack()
        self._pending = _Pending()

    def attach(self) -> None:
        parts = (self._calls, self._compiles, self._traces, self._keys, self._updates)
        for name, part in zip(NAMES, (*parts, self._conversions, self._waits), strict=True):
            try:
                part()
            except Exception:
                self.missing.add(name)
        with contextlib.suppress(Exception):  # Keep our frames out of JAX's own messages.
            _private("traceback_util").register_exclusion(str(PROBE / "internals"))
            _private("source_info_util").register_exclusion(str(PROBE / "internals"))

    def detach(self) -> None:
        self._undo.close()

    def _replace(self, holder: Any, name: str, new: Any) -> None:
        self._undo.callback(setattr, holder, name, getattr(holder, name))
        setattr(holder, name, new)

    def _install(self, holder: Any, name: str, wrapper: Fn) -> None:
        with contextlib.suppress(TypeError):  # A method written in C++ has no qualified name.
            functools.update_wrapper(wrapper, getattr(holder, name))
        wrapper.__code__ = wrapper.__code__.replace(co_filename=UNSEEN)
        if isinstance(holder, ModuleType):  # Pickle must find this very function by its name.
            wrapper.__module__, wrapper.__qualname__ = holder.__name__, name
        self._replace(holder, name, wrapper)

    def _wrap(self, holder: Any, name: str, around: Fn) -> Any:
        """Route the program's own calls through `around(original, *args, **kwargs)`."""
        original, is_free = getattr(holder, name), self.gate.is_free

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs) if is_free() else original(*args, **kwargs)

        self._install(holder, name, wrapper)
        return wrapper

    def _after(self, holder: Any, name: str, event: Fn, always: Fn | None = None) -> None:
        """Follow each call that succeeds with `event(frame, args, result)`, if the pace allows.

        `always(args, result)` comes first, outside the gate, and must be very quick.
        """
        original, observer, gate = getattr(holder, name), self.observer, self.gate

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            if gate.is_free():
                if always:
                    always(args, result)
                frame = sys._getframe().f_back or sys._getframe()
                if not observer.pace.lets_by(frame, (name, id(frame.f_code))):
                    gate.safely(event, frame, args, result)
            return result

        self._install(holder, name, wrapper)

    def _run(self, call: Call | None, params: Any, run: Fn, outputs: Fn) -> Any:
        """Run a call that has come through Python, where we hear of it before and after."""
        if call is None:
            return run()
        donated = [index for index, gives in enumerate(params["donated_invars"]) if gives]
        stay_slow = self.gate.safely(self.observer.starting, call, donated)
        result = run()
        call.outputs = list(outputs(result))
        self.observer.called(call)
        self._pending.stay_slow = bool(stay_slow)
        return result

    def _calls(self) -> None:
        """A call reaches its program in one of four ways, and each gets a hook."""
        pjit, api, observer, gate = _private("pjit"), _private("api"), self.observer, self.gate
        at_top, pending, local = _private("core").trace_state_clean, self._pending, gate.local
        programs.forward_traceback()
        arguments = list(inspect.signature(pjit._run_python_pjit).parameters)
        if arguments[:3] + arguments[-2:] != ["p", "args_flat", "fun", "args", "kwargs"]:
            raise TypeError(arguments)

        def from_cpp(*parts: Any) -> None:
            """Given the jitted function, its arguments, its keywords and its result."""
            if local.busy or not hasattr(parts[0], "_fun"):
                return
            if observer.pace.lets_by(sys._getframe().f_back or sys._getframe(), id(parts[0])):
                observer.rested[:] = observer.rested[0] + 1, parts
            elif gate.is_free() and (call := gate.unlocked(Call.cached, parts)):
                observer.called(call)

        def describe(function: Any, args: Any, kwargs: Any, params: Any, inputs: Any) -> Call:
            call = Call(function, args, kwargs, None)
            call.settings = pending.settings if function else None
            call.set_program(params["jaxpr"], inputs, params["name"])
            return call

        def from_python(original: Fn, /, *given: Any) -> Any:
            params, inputs, function, pending.stay_slow = given[0].params, given[1], given[2], False
            if not at_top():
                gate.safely(observer.staged, function, params["jaxpr"], inputs)
                return original(*given)
            if jax.config.jax_debug_key_reuse:  # Then it goes on to the primitive.
                gate.safely(observer.staged, function, params["jaxpr"], [])
                return original(*given)

            def outputs(result: Any) -> Any:
                if result[5] is not None:
                    _note_scratch(params["jaxpr"], result[5])
                return result[1]

            call = gate.unlocked(describe, function, *given[-2:], params, inputs)
            return self._run(call, params, lambda: original(*given), outputs)

        def from_primitive(original: Fn, /, *inputs: Any, **params: Any) -> Any:
            call = gate.unlocked(describe, None, inputs, {}, params, inputs)
            result = self._run(call, params, lambda: original(*inputs, **params), list)
            pending.stay_slow = False
            return result

        def fast_path(original: Fn, /, *args: Any, **kwargs: Any) -> Any:
            stay, pending.stay_slow = pending.stay_slow, False
            return None if stay else original(*args, **kwargs)

        def infer(original: Fn, /, *args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            pending.settings = args[1] if args[1:] else None
            return result

        self._wrap(pjit, calls.INFER, infer)
        self._wrap(pjit, "_run_python_pjit", from_python)
        self._wrap(pjit, "_get_fastpath_data", fast_path)
        self._wrap(pjit.jit_p, "impl", from_primitive)
        slot = _PostHook(api._post_hook_state, from_cpp)
        self._undo.callback(slot.restore)
        self._replace(api, "_post_hook_state", slot)
        self._calls_ahead_of_time()

    def _calls_ahead_of_time(self) -> None:
        """`jax.jit(f).lower(...).compile()` forgets its jaxpr, so we pass that along."""
        stages = _private("stages")
        sources: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()

        def advance(original: Fn, stage: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = original(stage, *args, **kwargs)
            if params := stage._params if type(stage) is stages.Traced else sources.get(stage):
                sources[result] = params
            return result

        def describe(compiled: Any, args: Any, kwargs: Any) -> Call:
            call, params = Call(compiled, args, kwargs, None), sources.get(compiled)
            call.is_operation = False
            if params and len(call.leaves) == len(params["donated_invars"]):
                call.set_program(params["jaxpr"], call.leaves, params["name"])
                _note_scratch(call.jaxpr, compiled._executable)
            return call

        def run(original: Fn, compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
            call = self.gate.unlocked(describe, compiled, args, kwargs)
            params = sources[compiled] if call and call.jaxpr else {"donated_invars": ()}
            result = self._run(
                call, params, lambda: original(compiled, *args, **kwargs), jax.tree.leaves
            )
            self._pending.stay_slow = False
            return result

        self._wrap(stages.Traced, "lower", advance)
        self._wrap(stages.Lowered, "compile", advance)
        self._wrap(stages.Compiled, "__call__", run)

    def _compiles(self) -> None:
        def listen(event: str, duration_secs: float, **_: Any) -> None:
            if event.startswith("/jax/core/compile/") and self.gate.is_free():
                self.observer.compiling(duration_secs, event.endswith("backend_compile_duration"))

        def unregister() -> None:
            with contextlib.suppress(AssertionError, ValueError):  # It may have been cleared.
                jax.monitoring.unregister_event_duration_listener(listen)

        jax.monitoring.register_event_duration_secs_listener(listen)
        self._undo.callback(unregister)

        def unless_ours(original: Fn, /, *args: Any, **kwargs: Any) -> None:
            if not self.gate.local.busy:  # The program may be counting its compilations.
                original(*args, **kwargs)

        dispatch = _private("dispatch")
        for name in [name for name in vars(dispatch) if name.startswith(names.MONITORING)]:
            self._replace(dispatch, name, functools.partial(unless_ours, getattr(dispatch, name)))

    def _traces(self) -> None:
        tracing, observer = _private("interpreters.partial_eval"), self.observer

        def around(original: Fn, /, *args: Any, **kwargs: Any) -> Any:
            if not args or programs.is_operation(args[0]):
                return original(*args, **kwargs)
            result = None
            self.gate.safely(observer.trace_began)
            try:
                result = original(*args, **kwargs)
                return result
            finally:
                self.gate.safely(observer.trace_ended, result and result[0])

        cache = tracing.trace_to_jaxpr
        wrapper = self._wrap(tracing, "trace_to_jaxpr", around)
        for name in dir(cache):
            if not name.startswith("_"):
                setattr(wrapper, name, getattr(cache, name))

    def _keys(self) -> None:
        """Outside `jit`, these primitives turn into plain arithmetic before any other hook runs."""
        prng = sys.modules.get("jax._src.random.prng") or _private("prng")

        def stepped(kind: str, _: Any, args: Any, result: Any) -> None:
            call = Call(None, args, {}, result)
            call.name = kind
            self.observer.key_used(call)

        for name, kind in (programs.KEY_STEPS | {"random_bits": "draw"}).items():
            self._after(getattr(prng, f"{name}_p"), "impl", functools.partial(stepped, kind))

    def _updates(self) -> None:
        indexed = _private("numpy.array_methods")._IndexUpdateRef
        for name in filter(vars(indexed).__contains__, _UPDATES):
            self._after(indexed, name, lambda frame, *_: self.observer.updated(frame))

    def _conversions(self) -> None:
        def converted(frame: Any, args: Any, result: Any) -> None:
            if args and not isinstance(args[0], jax.Array):
                self.observer.converted(args[0], result)

        def lent(args: Any, result: Any) -> None:
            if args and not isinstance(args[0], jax.Array | int | float):
                self.gate.unlocked(_note_borrowed, args[0], result)

        self._after(jnp, "array", converted)
        self._after(jnp, "asarray", converted, lent)
        self._after(jax, "device_put", converted, lent)

        def cast(frame: Any, args: Any, result: Any) -> None:
            converted(frame, args[1:], result)

        def joined(frame: Any, args: Any, result: Any) -> None:
            for part in args[0][:8] if args and isinstance(args[0], list | tuple) else ():
                converted(frame, [part], result)

        self._after(type(jnp.float32), "__call__", cast)
        for name in ("stack", "column_stack", "hstack", "vstack", "concatenate"):
            self._after(jnp, name, joined)

    def _waits(self) -> None:
        array, observer = _private("array").ArrayImpl, self.observer

        def waited(frame: Any, *_: Any) -> None:
            observer.waited(frame)

        def read(args: Any, result: Any) -> None:
            if type(result) is not float or result != result:
                observer.read(args[0])

        for name in ("__float__", "__format__", "__str__", "__repr__", "__array__"):
            self._after(array, name, waited, read)
        for name in ("item", "tolist"):
            self._after(array, name, waited, read)
        for name in ("__int__", "__bool__", "__index__", "block_until_ready"):
            self._after(array, name, waited)
        for name in ("block_until_ready", "effects_barrier"):
            self._after(jax, name, waited)


def _note_scratch(jaxpr: Jaxpr, compiled: Any) -> None:
    if jaxpr not in calls.scratch:
        calls.scratch[jaxpr] = 0
        with contextlib.suppress(Exception):  # Not every backend can say.
            memory = compiled.xla_executable.get_compiled_memory_stats()
            calls.scratch[jaxpr] = memory.temp_size_in_bytes


def _note_borrowed(value: Any, result: Any) -> None:
    before, after = jax.tree.leaves(value), jax.tree.leaves(result)
    for leaf, array in zip(before, after) if len(before) == len(after) else ():
        if isinstance(leaf, np.ndarray) and not arrays.is_tracer(array) and arrays.on_cpu():
            arrays.borrow(array)
