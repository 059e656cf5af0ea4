"""Run `jaxtutor audit` as a reader does."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
AUDIT = [sys.executable, "-m", "jaxtutor", "audit"]
FAULTY = "import jax.numpy as jnp\nprint('read', jnp.ones(3)[5], flush=True)\n"


def run(code, *arguments, command=AUDIT):
    """Save some code as train.py in the current folder, and run the command."""
    Path("train.py").write_text(code, "utf-8")
    command = [*command, *(arguments or ["train.py"])]
    return subprocess.run(command, capture_output=True, text=True, input="typed\n", timeout=300)


def findings(result):
    listed = json.loads(result.stdout)["findings"]
    return {(Path(found["file"]).name, found["line"], found["id"]) for found in listed}
