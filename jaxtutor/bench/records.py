"""The JSON form of a run. Keys may be added freely; any other change needs a new FORMAT."""

import json
import math
from pathlib import Path
from typing import Any

from jaxtutor.problem import Problem

FORMAT = 1
Record = dict[str, Any]


def new_run(command: str, environment: Record) -> Record:
    lists: Record = {"results": [], "absent": [], "failed": []}
    return {"format": FORMAT, "command": command, "environment": environment, **lists}


def to_json(run: Record) -> str:
    return json.dumps(run, indent=1, allow_nan=False) + "\n"


def load_run(path: Path) -> Record:
    try:
        run = json.loads(path.read_bytes())
        if run["format"] > FORMAT:
            raise Problem(f"{path} has format {run['format']}: upgrade jaxtutor to read it")
        if _well_formed(run):
            return run
    except (ValueError, KeyError, TypeError):
        pass
    raise Problem(f"{path} is not a run saved by `jaxtutor bench --save`")


def load_runs(folder: Path) -> dict[str, Record]:
    """Every `benchmarks*.json` by its stem: by backend, with the book's main run of each first."""
    runs = {path.stem: load_run(path) for path in folder.glob("benchmarks*.json")}
    if not runs:
        raise Problem(f"no saved run: try `jaxtutor bench --save {folder / 'benchmarks.json'}`")

    def place(stem: str) -> tuple[str, bool, str]:
        backend = runs[stem]["environment"]["backend"]
        return backend, stem not in ("benchmarks", f"benchmarks-{backend}"), stem

    return {stem: runs[stem] for stem in sorted(runs, key=place)}


def _well_formed(run: Record) -> bool:
    described = {"date", "backend", "device", "cpu", "vectors", "cores", "memory_gib", "system"}
    place = {"workload", "size", "variant"}
    measured = place | {"spread_s", "compile_s", "max_error", "transfer_s"}
    return (
        isinstance(run["command"], str)
        and described | {"python", "versions", "settings"} <= set(run["environment"])
        and all(measured <= set(r) and 0 < r["median_s"] < math.inf for r in run["results"])
        and all(place | {"reason"} <= set(r) for r in run["absent"] + run["failed"])
    )
