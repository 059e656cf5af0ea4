"""`jaxtutor check` on saved notebooks."""

import json

import nbformat
from nbformat.v4 import new_code_cell, new_notebook
from tiny_book import ROOT, run_jaxtutor

from jaxtutor.submissions.saved import read_saved

SOLVED = 'from jaxtutor import check\ncheck("set_first", lambda x, v: x.at[0].set(v))'


def save(path, *cells):
    nbformat.write(new_notebook(cells=[new_code_cell(cell) for cell in cells]), path)


def test_a_class_of_notebooks_is_graded_whatever_each_does(tmp_path):
    save(tmp_path / "a crashes.ipynb", SOLVED, "import os; os._exit(1)", 'check("look_up", None)')
    (tmp_path / "b cut short.ipynb").write_text('{"cells": [')
    # A notebook of format 1, saved by a reader. It must be graded by every later release.
    saved = (ROOT / "tests" / "saved" / "arrays-format-1.ipynb").read_bytes()
    (tmp_path / "Copy of arrays.ipynb").write_bytes(saved)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    result = run_jaxtutor("check", tmp_path, "--json")
    report = json.loads(result.stdout)
    arrays, crashes, cut = report["notebooks"]
    assert result.returncode == 1 and "02_arrays: 1 of" in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert (crashes["status"], cut["status"]) == ("crashed", "unreadable")
    assert [e["status"] for e in crashes["exercises"]] == ["passed", "not_run"]
    assert (arrays["status"], arrays["chapter"]) == ("finished", "02_arrays")
    statuses = {e["name"]: e["status"] for e in arrays["exercises"]}
    assert statuses["set_first"] == "passed" and statuses["group_means"] == "failed"
    assert statuses["look_up"] == "not_attempted" and statuses["occupancy"] == "not_run"
    assert "incomplete input" in arrays["problems"][0]
    assert report["passed"] == 2


def test_a_notebook_that_hangs_is_stopped(tmp_path):
    save(tmp_path / "hangs.ipynb", "while True: pass", SOLVED)
    result = run_jaxtutor("check", tmp_path / "hangs.ipynb", "--timeout", "2")
    assert result.returncode == 1
    assert "stopped after 2 s" in result.stdout and "0 of 1 exercises passed" in result.stdout


def test_errors_after_a_missing_package_are_only_counted(tmp_path):
    save(tmp_path / "a.ipynb", "1 / 0", "import no_such_package as nn", "nn.a", "nn.b", SOLVED)
    (marks,) = json.loads(run_jaxtutor("check", tmp_path, "--json").stdout)["notebooks"]
    earlier, missing, later = marks["problems"]
    assert "ZeroDivisionError" in earlier and "no_such_package" in missing
    assert "not listed (2)" in later and marks["passed"] == 1


def test_other_encodings_read_the_same(tmp_path):
    save(path := tmp_path / "a.ipynb", SOLVED + " # é")
    text, expected = path.read_text(encoding="utf-8"), read_saved(path)
    assert expected.exercises == ["set_first"]
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(text, encoding=encoding, newline="\r\n")
        assert read_saved(path) == expected
