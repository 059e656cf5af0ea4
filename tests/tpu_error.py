"""Giving float32 functions on the CPU the largest error that JAX documents for a TPU v5e."""

import dataclasses
from contextlib import contextmanager
from unittest.mock import patch

import jax
import numpy as np
from jax._src.interpreters import mlir  # JAX has no public way to read a lowering rule.

# Units in the last place, from https://docs.jax.dev/en/latest/accuracy.html: every function of
# `jax.lax` that has over 100. They are not taken from the grader, whose figures are under test.
ULPS = {"log": 4030.5, "log1p": 4034, "acosh": 4031, "asinh": 4034.5, "atanh": 2183.5}
ULPS |= {"tanh": 1365.5, "sinh": 1794, "expm1": 1772, "exp": 116, "exp2": 141.5}
ULPS |= {"logistic": 243, "erf_inv": 427, "erfc": 145}

# Its value is part of every cache key, so no program is shared with code outside the block.
error_sign = jax.make_user_context(0)


def with_error(rule, factor):
    def lower(ctx, x, **params):
        results = rule(ctx, x, **params)
        if ctx.avals_out[0].dtype != np.float32:
            return results
        scale = mlir.lower_fun(lambda y: y * factor, multiple_results=False)
        return scale(ctx.replace(tokens_out=None), *results)

    return lower


@contextmanager
def tpu_error(sign):
    """Make every result of those functions too large (1) or too small (-1) by the whole bound."""
    on_cpu, rules = mlir._platform_specific_lowerings["cpu"], {}
    for name, ulps in ULPS.items():
        primitive = getattr(jax.lax, f"{name}_p")
        entry = on_cpu.get(primitive) or mlir._lowerings[primitive]
        rule = with_error(entry.rule, 1 + sign * ulps * 2.0**-23)
        rules[primitive] = dataclasses.replace(entry, rule=rule)
    with patch.dict(on_cpu, rules), error_sign(sign):
        yield
