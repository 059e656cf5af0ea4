"""Estimates of work, in seconds on an ordinary machine. They depend on shapes alone."""

import math
from typing import Any
from weakref import WeakKeyDictionary

from jax._src import core

from . import arrays, programs
from .calls import Call
from .programs import Eqn, Jaxpr

CALL, COMPILE = 8e-6, 0.03  # Of the program.
LOOK, IN_NUMPY, IN_JAX = 100e-6, 20e-6, 100e-6  # Of a look at a call, and a step of a replay.
BYTES, FLOPS = 1e10, 1e11  # In a second, on a CPU.
ACCELERATOR = 50  # Times as fast.
TURNS = 10  # A guess, for a `while` loop.
_programs: WeakKeyDictionary[Jaxpr, float] = WeakKeyDictionary()


def of_bytes(size: float) -> float:
    return size / BYTES / (1 if arrays.on_cpu() else ACCELERATOR)


def of_program(jaxpr: Jaxpr) -> float:
    inner = programs.unwrap(jaxpr)[0]
    if inner not in _programs:
        _programs[inner] = sum(map(of_equation, inner.eqns))
    return _programs[inner]


def of_operation(call: Call, size: int) -> float:
    """Of a call whose results have so many bytes. A small one is not worth looking up."""
    if call.jaxpr is not None or (size > 2**16 and call.is_operation and call.look_up()):
        return of_program(call.jaxpr)
    return of_bytes(size)


def of_equation(eqn: Eqn) -> float:
    name, params = eqn.primitive.name, eqn.params
    sizes = [arrays.size_of(var.aval) for var in eqn.outvars]
    if not name.startswith("scatter") and (inside := list(core.jaxprs_in_params(params))):
        turns = params["length"] if name == "scan" else TURNS if name == "while" else 1
        return turns * (max if name == "cond" else sum)(map(of_program, inside))
    shapes: list[Any] = [getattr(var.aval, "shape", ()) for var in eqn.invars]
    products = 0.0  # For each element of the result.
    if name == "dot_general":
        products = math.prod(shapes[0][axis] for axis in params["dimension_numbers"][0][0])
    elif name == "conv_general_dilated":
        products = math.prod(shapes[1]) / max(shapes[1][params["dimension_numbers"].rhs_spec[0]], 1)
    elif name in ("cholesky", "lu", "qr", "geqrf", "eigh", "eig", "svd", "triangular_solve"):
        products = shapes[0][-1]
    elif name.startswith(("reduce", "arg", "sort", "top_k")):
        sizes += [arrays.size_of(var.aval) for var in eqn.invars]
    elif name == "dynamic_update_slice" or name.startswith("scatter"):  # These work in place.
        sizes = [arrays.size_of(var.aval) for var in eqn.invars[1:]]
    return 2e-8 + of_bytes(sum(sizes) * (1 + products / 2 * BYTES / FLOPS))
