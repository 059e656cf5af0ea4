"""Measure the time and memory that the auditor adds to a run, at one length and at ten times that.

Each figure is from the quickest of three runs.

python tests/audit/audit_overhead.py [NAME ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
START = "import sys, jax, jax.numpy as jnp, numpy as np\nsteps = int(sys.argv[1])\n"
TRAINING = """
def loss(params, x, y, key):
    hidden = jax.nn.relu(x @ params[0]) * jax.random.bernoulli(key, 0.9, (64, 256))
    return -jax.nn.log_softmax(hidden @ params[1])[jnp.arange(64), y].mean()

def update(params, x, y, key):
    value, grads = jax.value_and_grad(loss)(params, x, y, key)
    return jax.tree.map(lambda p, g: p - 0.01 * g, params, grads), value

update = jax.jit(update, donate_argnums=0)
rng, key = np.random.default_rng(0), jax.random.key(0)
x, y = rng.normal(size=(999, 256)).astype(np.float32), rng.integers(10, size=999)
params = [jnp.full((256, 256), 0.01), jnp.zeros((256, 10))]
for step in range(steps):
    key, sub = jax.random.split(key)
    rows = rng.integers(999, size=64)
    params, value = update(params, x[rows], y[rows], sub)
    if step % 50 == 0:
        print(value)
"""
TINY_STEPS = """
update, x = jax.jit(lambda x: 0.99 * x + 1), jnp.zeros(3)
for step in range(steps):
    x = update(x)
print(x)
"""
EAGER = """
x = jnp.zeros(8)
for step in range(steps):
    x = jnp.tanh(0.5 * x + 1) - x.mean()
print(x)
"""
ONE_SCAN = """
def move(x, i):
    return jnp.sin(x + table[i % 9]), None

table = jnp.arange(9.0)
print(jax.lax.scan(move, jnp.zeros(4096), jnp.arange(steps))[0])
"""
RUNS = {
    "training": (TRAINING, 1_000),
    "tiny-steps": (TINY_STEPS, 150_000),
    "eager": (EAGER, 15_000),
    "one-scan": (ONE_SCAN, 30_000),
}


def measure(*arguments):
    """Processor seconds, seconds by the clock, and peak megabytes."""
    began = time.monotonic()
    process = subprocess.Popen([sys.executable, *arguments], cwd=ROOT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed, or had findings")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return usage.ru_utime + usage.ru_stime, time.monotonic() - began, megabytes


def main(names):
    print("| Run | Steps | Processor time | By the clock | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or RUNS:
            code, length = RUNS[name]
            (script := Path(folder, "train.py")).write_text(START + code)
            for steps in (length, 10 * length):
                commands = [script, str(steps)], ["-m", "jaxtutor", "audit", script, str(steps)]
                runs = [[measure(*command) for command in commands] for _ in range(3)]
                plain, audited = (min(three) for three in zip(*runs))
                times = [f"{a:.1f} → {b:.1f} s, {b / a:.2f}×" for a, b in zip(plain, audited)]
                memory = f"{plain[2]:.0f} → {audited[2]:.0f} MB"
                print(f"| {name} | {steps:,} | {times[0]} | {times[1]} | {memory} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
