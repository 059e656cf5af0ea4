"""A run as tables of text, for the terminal and for the book's results page."""

from dataclasses import dataclass

from jaxtutor.bench.records import Record
from jaxtutor.bench.registry import NAMES, find_workload
from jaxtutor.bench.workload import PEERS, Size, Target
from jaxtutor.helpers.timing import format_time

Table = list[list[str]]  # the first row is the heading


@dataclass(frozen=True)
class TargetResult:
    """How a run stands against a target. There is no ratio if a variant was not measured."""

    workload: str
    target: Target
    ratio: float | None

    @property
    def outcome(self) -> str:
        if self.ratio is None:
            return "not measured"
        bound = self.target.bound
        met = self.ratio >= bound if self.target.at_least else self.ratio <= bound
        return "met" if met else "missed"


def cases(run: Record) -> dict[tuple[str, Size], dict[str, Record]]:
    """The results, by workload and size, then by variant."""
    grouped: dict[tuple[str, Size], dict[str, Record]] = {}
    for result in run["results"]:
        grouped.setdefault((result["workload"], result["size"]), {})[result["variant"]] = result
    return grouped


def fastest_peer(results: dict[str, Record]) -> Record | None:
    peers = [result for variant, result in results.items() if variant in PEERS]
    return min(peers, key=lambda result: result["median_s"], default=None)


def target_results(run: Record) -> list[TargetResult]:
    """Targets apply on the CPU only, and only at a workload's full size."""
    found = []
    for (name, size), results in cases(run).items():
        if run["environment"]["backend"] != "cpu" or name not in NAMES:
            continue
        workload = find_workload(name)
        for target in workload.targets if size == workload.sizes[-1] else ():
            above = [results[variant][target.key] for variant in target.of if variant in results]
            below = results.get(target.to, {}).get(target.key)
            found.append(
                TargetResult(name, target, min(above) / below if above and below else None)
            )
    return found


def target_table(found: list[TargetResult]) -> Table:
    rows = [["Workload", "Ratio", "Target", "Measured", "Outcome"]]
    for result in found:
        target = result.target
        bound = f"{'≥' if target.at_least else '≤'} {target.bound:g}×"
        measured = "" if result.ratio is None else _ratio(result.ratio)
        rows.append([result.workload, target.claim, bound, measured, result.outcome])
    return rows


def explanations(found: list[TargetResult]) -> list[str]:
    return [
        f"Why {result.workload} misses: {result.target.if_missed}"
        for result in found
        if result.outcome == "missed" and result.target.if_missed
    ]


def result_table(results: dict[str, Record]) -> Table:
    """One case. Speed is measured against the fastest peer, or else against the first variant."""
    base = fastest_peer(results) or next(iter(results.values()))
    unit = variant_label(base["workload"], base["variant"])
    rows = [["Variant", "Median", "Spread", f"Speed ({unit} = 1)", "Compile", "Error"]]
    for variant, result in results.items():
        rows.append(
            [
                variant_label(result["workload"], variant),
                format_time(result["median_s"]),
                f"{result['spread_s'] / result['median_s']:.0%}",
                _ratio(base["median_s"] / result["median_s"]),
                _time_cell(result["compile_s"]),
                "" if result["max_error"] is None else f"{result['max_error']:.1g}",
            ]
        )
    transfers = [_time_cell(result["transfer_s"]) for result in results.values()]
    if any(transfers):
        rows = [[*row, cell] for row, cell in zip(rows, ["Transfer", *transfers])]
    return rows


def omissions(run: Record) -> list[str]:
    """A line for each thing that was not timed. Sizes that share a reason share a line."""
    lines = []
    for kind in ("absent", "failed"):
        for entry in run[kind]:
            what = f"{entry['workload']} {variant_label(entry['workload'], entry['variant'] or '')}"
            lines.append(f"{what.strip()}: {kind} ({entry['reason']})")
    return list(dict.fromkeys(lines))


def processor(environment: Record) -> str:
    e = environment
    hardware = ", ".join(filter(None, [e["cpu"], e["vectors"], f"{e['cores']} cores"]))
    return hardware if e["backend"] == "cpu" else f"{e['device']} beside {hardware}"


def machine(environment: Record) -> str:
    e = environment
    software = [f"{name} {version}" for name, version in e["versions"].items()]
    software += [f"{name}={value}" for name, value in e["settings"].items()]
    return (
        f"{processor(e)}, {e['memory_gib']} GiB, {e['system']}; "
        f"Python {e['python']}, {', '.join(software)}; {e['date']}"
    )


def title(name: str) -> str:
    return f"{find_workload(name).title} ({name})" if name in NAMES else name


def variant_label(name: str, variant: str) -> str:
    """The key `limit` stays in the JSON, but it is not the hardware's limit, so it is not shown."""
    if variant != "limit":
        return variant
    return find_workload(name).limit_label if name in NAMES else "JAX fill or copy"


def size_label(size: Size) -> str:
    if isinstance(size, int):
        return f"n = {size:,}"
    parts = size.split("x")
    return " × ".join(f"{int(p):,}" for p in parts) if all(map(str.isdigit, parts)) else size


def _time_cell(seconds: float | None) -> str:
    return "" if seconds is None else format_time(seconds)


def _ratio(value: float) -> str:
    return f"{_three_figures(value)}×"


def _three_figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
