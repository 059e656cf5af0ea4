"""Run the notebooks' cells and solutions on JAX's default backend, and write a report.

This needs only what Colab has: no Jupyter, and no installed jaxtutor. See docs/accelerators.md.
"""

import argparse
import difflib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

Record = dict[str, Any]

HERE = Path(__file__).resolve().parent
PACKAGES = ["jax", "jaxlib", "libtpu", "numpy", "scipy", "matplotlib", "ipython", "optax", "flax"]
PACKAGES += ["equinox", "orbax-checkpoint", "grain", "diffrax", "blackjax", "torch", "transformers"]
SETTINGS = ["JAX_PLATFORMS", "XLA_FLAGS", "XLA_PYTHON_CLIENT_PREALLOCATE"]
SOLUTION = re.compile(r'<details class="solution">.*?```python\n(.*?)\n```', re.DOTALL)
COLOUR = re.compile(r"\x1b\[[\d;]*m")
CLAIM = re.compile(r"\b(?:True|False)\b")
PROBE = """
import json, jax
device = jax.devices()[0]
print(json.dumps({
    "backend": jax.default_backend(),
    "device": device.device_kind,
    "devices": jax.device_count(),
    "runtime": " ".join(device.client.platform_version.split()),
    "peak_bytes": (device.memory_stats() or {}).get("peak_bytes_in_use"),
}))
"""


@dataclass
class Step:
    """A cell or a solution. `stored` is what the notebook shows for a cell."""

    name: str
    source: str
    stored: str | None = None
    tags: list[str] = field(default_factory=list)
    masks: list[str] = field(default_factory=list)


def stored_text(cell: Record) -> str:
    """Return a cell's stored outputs as `cells.py` would print them."""
    text = ""
    for output in cell["outputs"]:
        kind = "text/plain" if output["output_type"] == "execute_result" else "text/html"
        shown = "".join(output.get("data", {}).get(kind, ""))
        text += "".join(output.get("text", "")) + (shown and f"{shown}\n")
    return text


def steps_of(notebook: Record) -> list[Step]:
    """List the code cells. After each exercise comes its solution, as a reader would paste it."""
    steps, cells = [], notebook["cells"]
    code = [(index, cell) for index, cell in enumerate(cells) if cell["cell_type"] == "code"]
    for number, (index, cell) in enumerate(code, 1):
        source = "".join(cell["source"])
        tags, masks = (cell["metadata"].get(key, []) for key in ("tags", "masks"))
        first_line = source.partition("\n")[0]
        steps.append(Step(f"cell {number}, `{first_line}`", source, stored_text(cell), tags, masks))
        if "exercise" in tags:
            (solution,) = SOLUTION.findall("".join(cells[index + 1]["source"]))
            check = source.splitlines()[-1]
            steps.append(Step(f"the solution for `{check}`", f"{solution}\nassert {check}"))
    return steps


def unmet_needs(notebook: Record, steps: list[Step]) -> list[str]:
    """A notebook installs what it lacks, except in the book's own environment."""
    if any("install" in step.tags for step in steps) and not find_spec("jaxtutor"):
        return []
    return [name for name in notebook["metadata"]["jaxtutor"]["needs"] if not find_spec(name)]


def execute(sources: list[str], timeout: float) -> list[tuple[str, str, str]]:
    """Run cells in a fresh process. Return the output, warnings and error of each that began."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "cells.json").write_text(json.dumps(sources), encoding="utf-8")
        settings = {"MPLBACKEND": "module://matplotlib_inline.backend_inline", "IPYTHONDIR": name}
        try:
            done = subprocess.run(
                [sys.executable, "-u", "-P", "-X", "utf8", HERE / "cells.py"],
                cwd=folder,
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
            )
            ending = f"The process ended with status {done.returncode}.\n"
            ending += done.stderr.decode(errors="replace")
        except subprocess.TimeoutExpired:
            ending = f"The notebook was stopped after {timeout:g} s.\n"

        def read(file: str) -> str:
            path = folder / file
            return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

        results: list[tuple[str, str, str]] = []
        for number in range(len(sources)):
            printed, warned = read(f"{number}.out"), read(f"{number}.err")
            if not (folder / f"{number}.end").exists():
                return [*results, (printed, "", ending + warned[-2000:])]
            results.append((printed, warned, read(f"{number}.end")))
        return results


def compare(step: Step, printed: str) -> tuple[list[str], bool]:
    """Return the lines that differ outside the cell's masks, and whether a claim is among them."""
    texts = [COLOUR.sub("", text) for text in (step.stored or "", printed)]
    for mask in step.masks:
        texts = [re.sub(mask, "…", text) for text in texts]
    old, new = (text.rstrip().splitlines() for text in texts)
    changes = list(difflib.unified_diff(old, new, n=0))[2:]
    lines = [line[:200] for line in changes if not line.startswith("@@")]
    return lines, CLAIM.findall(texts[0]) != CLAIM.findall(texts[1])


def run_notebook(path: Path, backend: str, timeout: float) -> Record:
    notebook = json.loads(path.read_bytes())
    steps = steps_of(notebook)
    if missing := unmet_needs(notebook, steps):
        return {"status": "not run", "reason": f"needs {', '.join(missing)}"}

    start = time.perf_counter()
    results = execute([*(step.source for step in steps), PROBE], timeout)
    seconds = round(time.perf_counter() - start, 1)
    failures, differences, measurements = {}, {}, {}
    for step, (printed, warned, error) in zip(steps, results):
        lines, claim_changed = ([], False) if step.stored is None else compare(step, printed)
        if error:
            failures[step.name] = (printed[-2000:] + error[:4000]).splitlines()
        elif claim_changed and "hardware" not in step.tags:
            failures[step.name] = ["A True or False is not the stored one.", *lines]
        elif lines := lines + [f"!{line[:300]}" for line in warned.splitlines()[:10]]:
            differences[step.name] = lines
        if printed and {"timed", "hardware"} & set(step.tags):
            measurements[step.name] = printed.splitlines()

    used: Record = {}
    for printed, _, error in results[len(steps) :]:
        used = {} if error else json.loads(printed.splitlines()[-1])
        if used.get("backend") != backend:  # JAX may fall back to the CPU.
            failures["the backend"] = [error or f"It was {used['backend']}, not {backend}."]
    ran = steps[: len(results)]
    return {
        "status": "failed" if failures else "passed",
        "seconds": seconds,
        "cells": sum(step.stored is not None for step in ran),
        "solutions": sum(step.stored is None for step in ran),
        "peak_bytes": used.get("peak_bytes"),
        "failures": failures,
        "differences": differences,
        "measurements": measurements,
    }


def describe_machine() -> Record:
    """Ask JAX in a process of its own, so that this one does not hold the accelerator."""
    probe = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    if probe.returncode:
        sys.exit(f"JAX does not start in {sys.executable}:\n{probe.stderr[-2000:]}")
    machine = json.loads(probe.stdout.splitlines()[-1])
    del machine["peak_bytes"]
    return machine | {
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "settings": {name: os.environ[name] for name in SETTINGS if name in os.environ},
    }


def versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in PACKAGES}
    return {name: package.version for name, package in found.items() if package}


def summary(name: str, result: Record) -> str:
    if result["status"] == "not run":
        return f"{name}: not run ({result['reason']})"
    lines = [
        f"{name}: {result['status']} in {result['seconds']:.0f} s (cells: {result['cells']}, "
        f"solutions: {result['solutions']}, other outputs: {len(result['differences'])})"
    ]
    for step, failure in result["failures"].items():
        lines += [f"  {step}", *(f"    {line}" for line in failure[:12])]
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("chapters", nargs="*", metavar="CHAPTER", help="such as 02_arrays (default: all)")
    add("--report", type=Path, help="a new JSON file (default: one in _build/accelerator/)")
    add("--jobs", type=int, default=1, help="notebooks to run at once (default: 1)")
    add("--timeout", type=float, default=1800, help="seconds for each notebook (default: 1800)")
    add("--note", default="", help="what a reader of the report should know about this run")
    options = parser.parse_args()
    known = {path.stem: path for path in sorted((HERE.parent / "notebooks").glob("*.ipynb"))}
    if unknown := [name for name in options.chapters if name not in known]:
        parser.error(f"there is no chapter {unknown[0]}. Choose from: {' '.join(known)}")
    if options.jobs < 1 or not options.timeout > 0:
        parser.error("--jobs and --timeout must be above 0")
    if options.report and options.report.exists():
        parser.error(f"{options.report} exists: delete it, or choose another name")
    options.notebooks = {name: known[name] for name in options.chapters or known}
    return options


def main() -> int:
    options, now = parse_arguments(), datetime.now(UTC)
    if options.jobs > 1:  # Otherwise the first process takes most of a GPU's memory.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    machine = describe_machine()
    backend = machine["backend"]
    if backend == "tpu" and options.jobs > 1:
        sys.exit("Only one process can use a TPU: leave out --jobs.")
    path = options.report or HERE.parent / f"_build/accelerator/{backend}-{now:%Y%m%d-%H%M%S}.json"
    print(f"JAX {versions()['jax']} on {machine['devices']} x {machine['device']}", flush=True)
    if backend == "cpu":
        print("JAX found no accelerator, so this run shows nothing about one.", flush=True)

    waiting = {"status": "not run", "reason": "the run was stopped"}
    results = dict.fromkeys(sorted(options.notebooks), waiting)

    def save() -> None:
        report = {"format": 1, "date": f"{now:%Y-%m-%d}", "note": options.note}
        report |= {"jobs": options.jobs, "machine": machine, "versions": versions()}
        text = json.dumps(report | {"notebooks": results}, indent=1, ensure_ascii=False)
        path.write_text(text + "\n", encoding="utf-8")

    path.parent.mkdir(parents=True, exist_ok=True)
    save()
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = {
            pool.submit(run_notebook, file, backend, options.timeout): name
            for name, file in options.notebooks.items()
        }
        try:
            for run in as_completed(runs):
                results[runs[run]] = run.result()
                save()
                print(summary(runs[run], run.result()), flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
            print(f"The report is {path}")
    statuses = [result["status"] for result in results.values()]
    print(", ".join(f"{statuses.count(kind)} {kind}" for kind in ("passed", "failed", "not run")))
    return int("failed" in statuses or "passed" not in statuses)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(str(error))
