"""How far off a right answer can be when there is no CPU device to grade it on.

A TPU v5e is the least exact device in https://docs.jax.dev/en/latest/accuracy.html. These are its
largest relative errors in float32, where one unit in the last place is at most 2**-23 of a value.
Those of `exp` (116 units) and `sigmoid` (243) fit within the usual tolerance.
"""

# The largest relative error of `tanh` on a TPU v5e.
TANH_ERROR = 1366 * 2.0**-23
# The largest relative error of `log` and `log1p` on a TPU v5e.
LOG_ERROR = 4034 * 2.0**-23
