"""Hear of every call of a compiled program, whichever way it takes through JAX."""

import contextlib
import inspect
import sys
import threading
from typing import Any
from weakref import WeakKeyDictionary

import jax

from . import calls, programs
from .calls import Call
from .patches import Fn, Patches, private
from .programs import Jaxpr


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


class CallHooks(Patches):
    def attach(self) -> None:
        """A call reaches its program in one of four ways, and each gets a hook."""
        self._pending = _Pending()
        pjit, api, observer, gate = private("pjit"), private("api"), self.observer, self.gate
        at_top, pending, local = private("core").trace_state_clean, self._pending, gate.local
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
            pending.stay_slow = False
            return self._run(call, params, lambda: original(*inputs, **params), list)

        def forgets(original: Fn, /, *args: Any) -> bool:
            """If this says yes, C++ forgets the call, and the next also comes through Python."""
            return pending.stay_slow or original(*args)

        def infer(original: Fn, /, *args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            pending.settings = args[1] if args[1:] else None
            return result

        self._wrap(pjit, calls.INFER, infer)
        self._wrap(pjit, "_run_python_pjit", from_python)
        self._wrap(pjit, "_need_to_rebuild_with_fdo", forgets)
        self._wrap(pjit.jit_p, "impl", from_primitive)
        slot = _PostHook(api._post_hook_state, from_cpp)
        self._undo.callback(slot.restore)
        self._replace(api, "_post_hook_state", slot)
        self._calls_ahead_of_time()

    def _calls_ahead_of_time(self) -> None:
        """`jax.jit(f).lower(...).compile()` forgets its jaxpr, so we pass that along."""
        stages = private("stages")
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
            return self._run(
                call, params, lambda: original(compiled, *args, **kwargs), jax.tree.leaves
            )

        self._wrap(stages.Traced, "lower", advance)
        self._wrap(stages.Lowered, "compile", advance)
        self._wrap(stages.Compiled, "__call__", run)

    def _run(self, call: Call | None, params: Any, run: Fn, outputs: Fn) -> Any:
        """Run a call that has come through Python, where we hear of it before and after."""
        if call is None:
            return run()
        donated = [index for index, gives in enumerate(params["donated_invars"]) if gives]
        call.donates = bool(donated)
        stay_slow = self.gate.safely(self.observer.starting, call, donated)
        result = run()
        call.outputs = list(outputs(result))
        self.observer.called(call)
        self._pending.stay_slow = bool(stay_slow)
        return result


def _note_scratch(jaxpr: Jaxpr, compiled: Any) -> None:
    if jaxpr not in calls.scratch:
        calls.scratch[jaxpr] = 0
        with contextlib.suppress(Exception):  # Not every backend can say.
            memory = compiled.xla_executable.get_compiled_memory_stats()
            calls.scratch[jaxpr] = memory.temp_size_in_bytes
