"""Chapters run side by side, but never beside a cell that measures time."""

import io
import itertools
import json
from dataclasses import replace

import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from jaxtutor import progress
from jaxtutor.environment import Environment
from jaxtutor.notebooks import cell_scheduler, execute
from jaxtutor.problem import Problem
from jaxtutor.structure import Chapter

SPAN = "import time; a = time.time_ns(); time.sleep(0.2); print([a, time.time_ns()])"


def run_both(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(execute, "chapters_at_once", lambda: 2)
    cells, results = {"01_a": first, "02_b": second}, {}
    notebooks = {Chapter(tmp_path, name): new_notebook(cells=cells[name]) for name in cells}
    execute.execute_all(notebooks, results.__setitem__)
    return [cell for notebook in results.values() for cell in notebook.cells]


def meeting(folder, mine, other):
    """A cell that can end only while the other chapter is running too."""
    return new_code_cell(
        f"import os, time; open({str(folder / mine)!r}, 'w').close()\n"
        f"while not os.path.exists({str(folder / other)!r}): time.sleep(0.01)"
    )


def test_a_timed_cell_has_the_machine_to_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(execute, "CELL_TIME_LIMIT_S", 120)

    def chapter(mine, other, *tags):
        spans = [new_code_cell(SPAN, metadata={"tags": tag.split()}) for tag in tags]
        return [meeting(tmp_path, mine, other), *spans]

    cells = run_both(
        tmp_path,
        monkeypatch,
        chapter("a", "b", "timed", "", ""),
        chapter("b", "a", "", "", "timed"),
    )
    spans = [(*json.loads(c.outputs[0].text), c.metadata.tags) for c in cells if c.outputs]
    assert len(spans) == 6
    for (_, end, tags), (start, _, other_tags) in itertools.combinations(sorted(spans), 2):
        assert end <= start or not tags + other_tags


def test_one_failure_stops_the_other_chapter_and_is_the_one_reported(tmp_path, monkeypatch):
    failing = [meeting(tmp_path, "a", "b"), new_code_cell("1 / 0")]
    endless = [meeting(tmp_path, "b", "never")]
    before = set(psutil.Process().children())
    with pytest.raises(Problem, match="01_a failed in code cell 2"):
        run_both(tmp_path, monkeypatch, failing, endless)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    "source, tags, alone",
    [
        ("plot(times)", ["timed"], True),
        ("start = time.perf_counter()", [], True),
        ("%timeit f()", [], True),
        ("def time_once(): ...", ["set-up"], False),
        ("times = jnp.arange(3)", [], False),
    ],
)
def test_a_cell_that_reads_the_clock_counts_as_timed(source, tags, alone):
    assert cell_scheduler.measures_time(new_code_cell(source, metadata={"tags": tags})) == alone


def test_how_many_run_at_once(monkeypatch):
    cpu = Environment("1", "1", "cpu", "a CPU")
    monkeypatch.setattr(cell_scheduler, "core_count", lambda: 3)
    for here, memory, count in [(cpu, 1, 3), (cpu, 1e18, 1), (replace(cpu, backend="gpu"), 1, 1)]:
        monkeypatch.setattr(cell_scheduler, "probe_environment", lambda here=here: here)
        monkeypatch.setattr(cell_scheduler, "CHAPTER_MEMORY", memory)
        assert cell_scheduler.chapters_at_once() == count


def test_progress_says_how_long_is_left():
    with progress.Progress(100, output := io.StringIO()) as bar:
        bar.say("started")
        bar.start -= 60
        bar.advance(25)
        bar.say("a quarter")
        bar.advance(75)
        bar.say("done")
    assert output.getvalue() == "started\na quarter (about 3 min left)\ndone\n"
