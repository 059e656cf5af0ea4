"""Which JAX runs here, and on what hardware."""

import json
import os
import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jaxtutor.interpreter import OWN_PYTHON, ask_python
from jaxtutor.problem import Problem

PROBE = """
import json, jax, jaxlib
devices = jax.devices()
print(json.dumps([jax.__version__, jaxlib.__version__, jax.default_backend(),
                  devices[0].device_kind, len(devices)]))
"""


@dataclass(frozen=True)
class Environment:
    jax: str
    jaxlib: str
    backend: str
    hardware: str

    def __str__(self) -> str:
        return f"JAX {self.jax} on {self.backend.upper()} ({self.hardware})"


def cpu_name() -> str:
    """Return the processor's model name, or failing that its architecture."""
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def core_count() -> int:
    """Count the cores that this process may use, which in a container can be few of the host's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def probe_environment(python: Path = OWN_PYTHON) -> Environment:
    """Ask JAX in a process of its own, so that this one does not hold on to a GPU's memory."""
    try:
        jax, jaxlib, backend, kind, count = json.loads(ask_python(python, PROBE))
    except Problem as problem:
        raise Problem(f"JAX does not start: {problem}") from problem
    hardware = f"{cpu_name()}, {core_count()} cores" if backend == "cpu" else f"{count} × {kind}"
    return Environment(jax, jaxlib, backend, hardware)
