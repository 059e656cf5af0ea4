"""Fill the results page from the runs saved beside it, so that it quotes no figure by hand."""

import base64
import io
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

from jaxtutor.bench.records import Record, load_run
from jaxtutor.problem import Problem

PAGE = "book/reference/benchmarks"
MARKER = "<!-- Replaced at build time by the runs saved in benchmarks*.json -->"


def runs_markdown(folder: Path) -> str:
    runs = [
        load_run(path) for path in sorted(folder.glob("benchmarks*.json"), key=lambda p: p.stem)
    ]
    if not runs:
        raise Problem(f"no saved run: try `jaxtutor bench --save {folder / 'benchmarks.json'}`")
    blocks = [block for run in runs for block in _run_blocks(run)]
    backends = {run["environment"]["backend"] for run in runs}
    if missing := [name.upper() for name in ("gpu", "tpu") if name not in backends]:
        blocks.insert(
            0,
            f"**No {' or '.join(missing)} run has been saved, so this page has no figures for "
            "one.** The last section shows how to get your own.",
        )
    return "\n\n".join(blocks)


def _run_blocks(run: Record) -> list[str]:
    from jaxtutor.bench import report  # imports JAX, which no other page needs

    environment = run["environment"]
    blocks = [
        f"## Results on the {environment['backend'].upper()}",
        f"Measured with `{run['command']}` on {report.machine(environment)}.",
    ]
    on_host = dict.fromkeys(f"`{r['variant']}`" for r in run["results"] if r["device"] == "cpu")
    if on_host and environment["backend"] != "cpu":
        blocks.append(
            f"These variants ran on that machine's CPU: {', '.join(on_host)}. For the others, the "
            "median leaves out copying to and from the device. That has a column of its own, and "
            "it can be far longer than the work."
        )
    if run["results"]:
        blocks.append(_picture(run))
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
        blocks += ["### Not measured", "\n".join(f"- {line}" for line in lines)]
    return blocks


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


def _fill(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname != PAGE:
        return
    if MARKER not in source[0]:
        raise ExtensionError(f"{PAGE}.md has lost the line {MARKER}")
    app.env.note_reread()  # a run may be saved, changed or removed at any time
    try:
        source[0] = source[0].replace(MARKER, runs_markdown(Path(app.srcdir, PAGE).parent))
    except Problem as problem:
        raise ExtensionError(str(problem)) from None


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", _fill)
    return {"parallel_read_safe": True}
