"""Fill the results page from the runs saved beside it, so that it quotes no figure by hand."""

import base64
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

from jaxtutor.bench.records import Record, load_runs
from jaxtutor.problem import Problem

PAGE = "book/reference/benchmarks"
MARKER = "<!-- Replaced at build time by the runs saved in benchmarks*.json -->"
HEADLINE_MARKER = "<!-- Replaced at build time by the headline of the saved runs -->"


def headline_markdown(folder: Path) -> str:
    from jaxtutor.bench import headline, report  # imports JAX, which no other page needs

    runs = list(load_runs(folder).values())
    backends = dict.fromkeys(run["environment"]["backend"] for run in runs)
    columns = {backend: headline.at_full_size(runs, backend) for backend in backends}
    rows = [["Workload", *(f"On a {backend.upper()}" for backend in backends)]]
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        cells = [
            f"{headline.speed_range(found)}: **{headline.outcome_range(found)}**"
            if (found := column.get(name))
            else "not run"
            for column in columns.values()
        ]
        rows.append([f"`{name}`", *cells])
    machines = [
        report.processor(run["environment"])
        + " (**no tuned NumPy** in this run, which may flatter JAX)"
        * headline.lacks_tuned_numpy(run)
        for run in runs
    ]
    blocks = [_table(rows, words=len(rows[0])), "The machines:", _list(machines)]
    for backend in backends:
        if losses := _losses(runs, backend):
            blocks += [f"**Where JAX loses on a {backend.upper()}**, in one run or more:", losses]
    return "\n\n".join(blocks)


def _losses(runs: list[Record], backend: str) -> str:
    from jaxtutor.bench import headline, report

    lost: dict[str, list[str]] = {}
    for (name, size), found in headline.by_case(runs, backend).items():
        if any(comparison.outcome == "loses" for comparison in found):
            figure = f"{report.size_label(size)} ({headline.speed_range(found)})"
            lost.setdefault(name, []).append(figure)
    lines = [f"`{name}` at {', '.join(figures)}" for name, figures in lost.items()]
    for run in runs:
        if run["environment"]["backend"] == backend:
            lines += [f"In {line}" for line in headline.faster_than_fill_or_copy(run)]
    return _list(dict.fromkeys(lines))


def runs_markdown(folder: Path) -> str:
    """Each backend's first run in full. Others are folded, and repeat none of its headings."""
    blocks: list[str] = []
    backends: set[str] = set()
    for stem, run in load_runs(folder).items():
        backend = run["environment"]["backend"]
        if backend in backends:
            name = stem.removeprefix("benchmarks").strip("-_")
            blocks += [f"## Results on another {backend.upper()} ({name})", *_summary(run)]
            tables = [re.sub(r"^### (.*)", r"**\1**", block) for block in _details(run)]
            blocks += [
                "<details><summary>Every figure of this run</summary>",
                *tables,
                "</details>",
            ]
        else:
            blocks += [f"## Results on the {backend.upper()}", *_summary(run)]
            blocks += [_picture(run), *_details(run)] if run["results"] else _details(run)
        backends.add(backend)
    if missing := [name.upper() for name in ("gpu", "tpu") if name not in backends]:
        blocks.insert(
            0,
            f"**No {' or '.join(missing)} run has been saved, so this page has no figures for "
            "one.** The last section shows how to get your own.",
        )
    return "\n\n".join(blocks)


def _summary(run: Record) -> list[str]:
    from jaxtutor.bench import headline, report

    environment = run["environment"]
    blocks = [f"Measured with `{run['command']}` on {report.machine(environment)}."]
    on_host = dict.fromkeys(f"`{r['variant']}`" for r in run["results"] if r["device"] == "cpu")
    if on_host and environment["backend"] != "cpu":
        blocks.append(
            f"These variants ran on that machine's CPU: {', '.join(on_host)}. For the others, the "
            "median leaves out copying to and from the device. That has a column of its own, and "
            "it can be far longer than the work."
        )
    if rows := headline.run_table(run):
        blocks.append(_table(rows, words=2))
    return blocks + headline.run_notes(run)


def _details(run: Record) -> list[str]:
    from jaxtutor.bench import report

    blocks = []
    if targets := report.target_results(run):
        blocks += [
            "### Against the targets",
            "Each target is a ratio between two variants in the same run.",
            _table(report.target_table(targets), words=2),
            *report.explanations(targets),
        ]
    last = None
    for (name, size), results in report.cases(run).items():
        if name != last:
            blocks.append(f"### {report.title(name)}")
        last = name
        blocks += [f"**{report.size_label(size)}**", _table(report.result_table(results), words=1)]
    if lines := report.omissions(run):
        blocks += ["### Not measured", _list(lines)]
    return blocks


def _list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _table(rows: list[list[str]], words: int) -> str:
    """The first `words` columns are aligned left, and the numbers after them right."""
    rule = [":--" if column < words else "--:" for column in range(len(rows[0]))]
    unbroken = [[*r[:words], *(cell.replace(" ", "\xa0") for cell in r[words:])] for r in rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *unbroken])


def _picture(run: Record) -> str:
    from jaxtutor.bench.plot import draw_run

    png = io.BytesIO()
    draw_run(run).savefig(png, format="png", dpi=120)
    alt = "A dot plot of each variant's time for each workload. The tables below hold the figures."
    return f"![{alt}](data:image/png;base64,{base64.b64encode(png.getvalue()).decode()})"


def filled_page(text: str, folder: Path) -> str:
    for marker in (HEADLINE_MARKER, MARKER):
        if marker not in text:
            raise Problem(f"{PAGE}.md has lost the line {marker}")
    text = text.replace(HEADLINE_MARKER, headline_markdown(folder))
    return text.replace(MARKER, runs_markdown(folder))


def _fill(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname != PAGE:
        return
    app.env.note_reread()  # a run may be saved, changed or removed at any time
    try:
        source[0] = filled_page(source[0], Path(app.srcdir, PAGE).parent)
    except Problem as problem:
        raise ExtensionError(str(problem)) from None


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", _fill)
    return {"parallel_read_safe": True}
