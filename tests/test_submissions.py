"""`jaxtutor check` on saved notebooks and in-page edits."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from tiny_book import BOOK, ROOT, run_jaxtutor

from jaxtutor.cli.app import run_app
from jaxtutor.submissions.finding import find_students
from jaxtutor.submissions.gradebook import as_text, next_exercise
from jaxtutor.submissions.page import read_page
from jaxtutor.submissions.run import mark_notebook
from jaxtutor.syllabus import syllabus
from jaxtutor.work.notebook_files import code_cells, read_notebook
from jaxtutor.work.saved import read_saved

SOLVED = 'from jaxtutor import check\ncheck("set_first", lambda x, v: x.at[0].set(v))'
SET_FIRST = "def set_first(x, value):\n    return x.at[0].set(value)"
LOOK_UP = 'def look_up(t, i):\n    return t.at[i].get(mode="fill", wrap_negative_indices=False)'
ARRAYS = ["set_first", "group_means", "look_up", "occupancy", "brighten"]
# A notebook of format 1, saved by a reader. It must be graded by every later release.
RELEASED = ROOT / "tests" / "saved" / "arrays-format-1.ipynb"


def save(path, *cells, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells], metadata=metadata)
    nbformat.write(notebook, path)
    return path


def statuses(exercises):
    return {e["name"]: e["status"] for e in exercises}


def test_a_class_of_notebooks_is_graded_whatever_each_does(tmp_path):
    save(tmp_path / "007/crashes.ipynb", SOLVED, LOOK_UP, "import os; os._exit(1)")
    (tmp_path / "007/Copy of 02_arrays").write_bytes(RELEASED.read_bytes())
    (tmp_path / "=1+1").mkdir()
    (tmp_path / "田中").mkdir()
    (tmp_path / "田中/cut short.ipynb").write_text('{"cells": [')
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}

    result = run_jaxtutor(
        "check", tmp_path, "--json", env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    report = json.loads(result.stdout)
    arrays, crashes, cut = report["notebooks"]
    assert result.returncode == 1 and "02_arrays: 1 of 5" in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before
    assert (crashes["status"], cut["status"]) == ("crashed", "unreadable")
    assert [e["name"] for e in crashes["exercises"] if e["passed"]] == ["set_first", "look_up"]
    assert (arrays["status"], arrays["chapter"]) == ("finished", "02_arrays")
    expected = ["passed", "failed", "not_attempted", "not_run", "not_attempted"]
    assert statuses(arrays["exercises"]) == dict(zip(ARRAYS, expected))
    assert "incomplete input" in arrays["problems"][0]
    assert set(arrays["exercises"][0]) == {"name", "status", "message", "passed"}
    assert (report["format"], report["passed"], report["total"]) == (1, 2, 5)
    rows = [(row["student"], row["passed"], row["total"]) for row in report["students"]]
    assert rows == [("007", 2, 5), ("=1+1", 0, 5), ("田中", 0, 5)]
    assert "02_arrays counts once" in report["students"][0]["problems"][-1]


def test_the_readers_functions_are_graded_against_the_whole_chapter(tmp_path):
    path = save(
        tmp_path / "a.ipynb",
        '# last week: check("slope_at", slope_at)\n1 / 0',
        "import jax.numpy as jnp",
        f'{SET_FIRST}\n\ncheck("set_first", set_first)',
        LOOK_UP,  # With no check.
        "def brighten(image, amount):\n    return clipped(image.astype(jnp.int32) + amount)",
        "def clipped(x):\n    return jnp.clip(x, 0, 255).astype(jnp.uint8)",
        'check("set_first", lambda x, value: x)\nlook_up = 3\ncheck("slope_at", None)',
        "import no_such_package as nn",
        "nn.a",
        "nn.b",
        jaxtutor={"chapter": "02_arrays"},
    )
    marks = mark_notebook(path, 180)
    assert (marks.chapter, marks.passed, marks.total) == ("02_arrays", 3, 5)
    assert list(statuses(marks.exercises).values()) == ["passed", "not_run"] * 2 + ["passed"]
    earlier, missing, later, scratch, foreign = marks.problems
    assert "ZeroDivisionError" in earlier and "no_such_package" in missing
    assert "not listed (2)" in later
    assert "set_first passed, and keeps its mark" in scratch and "01_first_steps" in foreign


def test_a_notebook_that_hangs_is_stopped(tmp_path, capsys):
    path = save(tmp_path / "hangs.ipynb", "while True: print(1)", SOLVED)
    assert run_app(["check", str(path), "--timeout", "1"]) == 1
    report = capsys.readouterr().out
    assert "stopped after 1 s, in code cell 1" in report and "0 of 5 exercises passed" in report


def test_in_page_edits_are_graded_and_the_next_exercise_named(tmp_path, capsys):
    edits = tmp_path / "my-work" / "edits"
    edits.mkdir(parents=True)
    assert not run_app(["check", str(edits.parent)])
    assert "Next: count_votes, in one_evening" in capsys.readouterr().out

    as_on_the_page = 'assert "jaxtutor" in get_ipython().extension_manager.loaded\n'
    cells = {"exercise:set_first": as_on_the_page + SET_FIRST, "a cell since rewritten": "1 / 0"}
    page = code_cells(read_notebook(BOOK.chapter("02_arrays").notebook))
    cells[page[-1].id] = "while True: pass"  # Below the last answer, so it is not run.
    (edits / "02_arrays.json").write_text(json.dumps({"format": 1, "cells": cells}))
    (edits / "01_first_steps.json").write_text(json.dumps({"format": 1, "cells": {}}))
    shutil.copytree(edits, edits.parent / "history")
    save(edits.parent / "before-upgrade-1/notebooks/02_arrays.ipynb", LOOK_UP)
    assert not run_app(["check", str(edits.parent)])
    report = capsys.readouterr().out
    assert "set_first: passed" in report and "look_up: not attempted" in report
    assert "1 of 10 exercises passed" in report and "Next: group_means, in 02_arrays" in report
    assert "Note" not in report and "raised" not in report

    cells |= {page[1].id: "import os; os._exit(1)", "exercise:since_dropped": ""}
    (edits / "02_arrays.json").write_text(json.dumps({"format": 1, "cells": cells}))
    marks = mark_notebook(edits / "02_arrays.json", 180)
    assert (marks.status, marks.passed) == ("crashed", 1)
    assert "code cell 2" in marks.problems[0] and "since_dropped" in marks.problems[1]

    (edits / "02_arrays.json").write_text("{")
    assert run_app(["check", str(edits.parent)]) == 1 and "damaged" in capsys.readouterr().out


def test_what_comes_next():
    assert next_exercise(set(ARRAYS), ["02_arrays"])["chapter"] == "03_jit"
    everything = {name for names in syllabus().values() for name in names}
    assert next_exercise(everything - {"look_up"}, list(syllabus())[-1:])["exercise"] == "look_up"
    assert next_exercise(everything, list(syllabus())) is None


@pytest.mark.parametrize(
    "name, cells, chapters",
    [
        ("a", ['# check("slope_at", f)', """'check("slope_at", f)'""", SOLVED], ["02_arrays"]),
        ("a", ["%time check(\n  'look_up', f)\nnot python ((("], ["02_arrays"]),
        ("a", ["def rescale(): ...", SET_FIRST, LOOK_UP], ["02_arrays"]),
        ("a", [SOLVED, 'check("rescale", f)'], ["02_arrays", "03_jit"]),
        ("Copy of 03_jit (1)", ["1 + 1"], ["03_jit"]),
        ("a", ['# check("slope_at", f)'], []),
    ],
)
def test_which_chapter_a_bare_notebook_is(tmp_path, name, cells, chapters):
    assert read_saved(save(tmp_path / name, *cells)).chapters == chapters


def test_every_chapter_is_known_by_its_set_up_cell_alone(tmp_path):
    for name, exercises in syllabus().items():
        cells = json.loads(BOOK.chapter(name).notebook.read_bytes())["cells"]
        (set_up,) = (c["source"] for c in cells if c["id"] == "set-up")
        path = save(tmp_path / "a.ipynb", 'check("slope_at", f)', "".join(set_up))
        assert read_saved(path).exercises == exercises


def test_no_chapter_answers_its_own_exercise():
    """A function of that name would be graded as the reader's."""
    for name, exercises in syllabus().items():
        defines = re.compile(rf"^(def )?({'|'.join(exercises)})(?(1)\(| = )", re.MULTILINE)
        for cell in code_cells(read_notebook(BOOK.chapter(name).notebook)):
            assert bool(defines.search(cell.source)) == (
                "exercise" in cell.metadata.get("tags", [])
            ), cell.source


def test_a_notebook_as_it_was_handed_out_is_not_run(monkeypatch):
    monkeypatch.delattr("jaxtutor.submissions.run.run_cells")
    marks = mark_notebook(BOOK.chapter("02_arrays").notebook, 180)
    assert statuses(marks.exercises) == dict.fromkeys(ARRAYS, "not_attempted")


def test_other_encodings_read_the_same(tmp_path):
    path = save(tmp_path / "no extension", SOLVED + " # é")
    text, expected = path.read_text(encoding="utf-8"), read_saved(path)
    assert expected.exercises == ARRAYS
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(text, encoding=encoding, newline="\r\n")
        assert read_saved(path) == expected and find_students([tmp_path])[0].files == [path]


def test_whose_work_is_whose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/week 1/x.ipynb", "a/week 2/y.IPYNB", "b/z.txt", "b/.ipynb_checkpoints/z.ipynb"):
        save(Path(name))
    for name in ("b/notes.json", "b/02_arrays.py", "b/all.zip"):
        Path(name).write_text('{"a": 1}')

    def found(*paths):
        students = find_students(list(map(Path, paths)))
        return {s.folder.name: [file.name for file in s.files + s.passed_over] for s in students}

    both = {"a": ["x.ipynb", "y.IPYNB"], "b": ["z.txt", "02_arrays.py", "all.zip"]}
    assert found(".") == found("a", "b") == found("a", "b", tmp_path / "b/z.txt") == both
    for name in ("c/_config.yml", "c/_toc.yml", "c/notebooks/v.ipynb", "c/my-work/w.ipynb"):
        save(Path(name))
    assert found("c/notebooks", "c/my-work") == {"c": ["v.ipynb", "w.ipynb"]}


def test_edits_are_run_in_the_page_that_the_reader_saw_unless_it_is_out_of_date(tmp_path):
    page = save(tmp_path / "_build/source/notebooks/02_arrays.ipynb", "older = 1", SOLVED)
    notebook, edits = read_notebook(page), tmp_path / "my-work/edits/02_arrays.json"
    notebook.cells[1].metadata.tags = ["exercise"]
    nbformat.write(notebook, page)
    edits.parent.mkdir(parents=True)
    edits.write_text(json.dumps({"format": 1, "cells": {"exercise:set_first": SET_FIRST}}))
    assert read_page(edits).code == ["older = 1", SET_FIRST]
    edits.write_text(json.dumps({"format": 1, "cells": {"exercise:look_up": LOOK_UP}}))
    set_up, *_, last = read_page(edits).code
    assert "def _set_up(" in set_up and last == LOOK_UP


def test_the_csv_has_a_row_for_each_folder_and_names_stay_text(tmp_path, capsysbinary):
    for name in ("007", "=1+1", 'O"Neil, é', "田中"):
        save(tmp_path / name / "02_arrays.ipynb")
    save(tmp_path / "田中" / "03_jit.ipynb")
    assert not run_app(["check", str(tmp_path), "--csv"])
    printed = capsysbinary.readouterr().out.decode()
    assert list(csv.reader(printed.splitlines())) == [
        ["\ufeffstudent", "passed", "total", "02_arrays", "03_jit", "problems"],
        ["'007", "0", "11", "0", "", ""],
        ["'=1+1", "0", "11", "0", "", ""],
        ['O"Neil, é', "0", "11", "0", "", ""],
        ["田中", "0", "11", "0", "0", ""],
    ]
    for name in ("-a", "+1", "@a", "\t=1", "＝1", "1e5", "2026-01-02", "TRUE", "May 5"):
        assert as_text(name) == f"'{name}"
    assert [as_text(name) for name in ("May", "s007")] == ["May", "s007"]
