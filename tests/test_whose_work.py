"""Whose work `jaxtutor check` takes each file for, in folders and zip files. Nothing is run."""

import io
import json
import tempfile
import zipfile
from pathlib import Path

import pytest

from jaxtutor.problem import Problem
from jaxtutor.submissions import tree
from jaxtutor.submissions.finding import find_students
from jaxtutor.submissions.run import read_work

ONE, TWO = "01_first_steps.ipynb", "02_arrays.ipynb"
WHEN = "attempt_2026-10-01-09-30-00"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)


def content(name):
    """A notebook of chapter 2, unless its name says otherwise."""
    if name.endswith((".txt", ".py", ".yml", ".html", ".csv", ".json")):
        return b"{}"
    answer = "slope_at" if "first_steps" in name else "" if "scratch" in name else "set_first"
    cell = {"cell_type": "code", "source": f"def {answer}(): ..."}
    return json.dumps({"cells": [cell]}).encode()


def zipped(members):
    members = members if isinstance(members, dict) else {n: content(n) for n in members}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def write(*names, under="hand-in"):
    for name in names:
        Path(under, name).parent.mkdir(parents=True, exist_ok=True)
        Path(under, name).write_bytes(content(name))


def chapters(work):
    return getattr(read_work(work), "chapters", [])


def find(*paths, **options):
    return find_students(list(map(Path, paths)), chapters, **options)


def rows(*paths, **options):
    return {student.name: len(student.works) for student in find(*paths, **options)}


CLEAR = {
    "canvas": (
        [f"lee_123_{ONE}", f"lee_456_{ONE}", f"ng_LATE_7890_11_{TWO}", "ng_7890_12_hw-1.ipynb"]
        + ["roe_555_13_answers.py"],
        {"lee_123": 1, "lee_456": 1, "ng_7890": 2, "roe_555": 0},
    ),
    "moodle": (
        [f"Zoë Ng_12_assignsubmission_file_/{name}" for name in ("a.ipynb", "b.ipynb")]
        + ["Zoë Ng_12_assignsubmission_onlinetext/t.html", f"田中_34_assignsubmission_file_{TWO}"],
        {"Zoë Ng_12": 2, "田中_34": 1},
    ),
    "blackboard": (
        [f"HW 1_{who}_{WHEN}{end}" for who in ("a_lee", "b_lee") for end in (".txt", f"_{TWO}")]
        + [f"HW 2_a_lee_{WHEN}_{ONE}"],
        {"a_lee": 2, "b_lee": 1},
    ),
    "sections": (
        [f"Section {who}/{TWO}" for who in ("A/ann", "A/bo", "B/bo", "C/cy")],
        {"ann": 1, "Section A/bo": 1, "Section B/bo": 1, "cy": 1},
    ),
    "exports in sections": (
        [f"Mon/ann_1001_5_{TWO}", f"Mon/bo_1002_6_{ONE}", f"2026/Tue/cy_1003_7_{TWO}"],
        {"ann_1001": 1, "bo_1002": 1, "cy_1003": 1},
    ),
    "weeks, then students": (
        [f"week 1/ann/{ONE}", f"week 1/bo/{ONE}", f"week 2/ann/{TWO}"],
        {"ann": 2, "bo": 1},
    ),
    "students, then weeks": (
        [f"ann/week 1/{ONE}", "ann/week 2/y.IPYNB", "ann/ann_final.ipynb", f"bo/project/{TWO}"]
        + ["bo/.ipynb_checkpoints/z.ipynb", "cy/my-work/edits/02_arrays.json", "cy/x.ipynb"],
        {"ann": 3, "bo": 1, "cy": 2},
    ),
    "one reader": (
        [ONE, "Copy of 02_arrays", "scratch.ipynb", "data/table.csv"],
        {"hand-in": 3},
    ),
    "one reader, by week": ([f"week 1/{ONE}", f"02_arrays/{TWO}"], {"hand-in": 2}),
    "one reader, by name": ([f"ann_{ONE}", f"ann_{TWO}"], {"hand-in": 2}),
}
UNCLEAR = {
    "classroom": (
        [f"Ann Lee - {TWO}", f"Ann Lee - {ONE}", "02_arrays - Bo Ng.ipynb", "cy.ipynb"],
        {"Ann Lee": 2, "Bo Ng": 1, "cy": 1},
    ),
    "a shared beginning": (
        [f"cs_101_ann_{TWO}", f"cs_101_bo_{TWO}", f"jax_2026_cy_{TWO}"],
        {"cs 101 ann": 1, "cs 101 bo": 1, "2026 cy": 1},
    ),
    "a course's numbers": (
        ["cs_1010_2026_ann.ipynb", "cs_1010_2026_bo.ipynb"],
        {"cs 1010 2026 ann": 1, "cs 1010 2026 bo": 1},
    ),
    "numbers": (["s1.ipynb", "s2.ipynb", f"1001_{TWO}"], {"s1": 1, "s2": 1, "1001": 1}),
    "namesakes": ([TWO, "02_arrays (1).ipynb"], {"02_arrays": 1, "02_arrays (1)": 1}),
    "copies": ([ONE, TWO, "Copy of 02_arrays", "02_arrays-Copy1.ipynb"], {"hand-in": 4}),
    "unnamed sections": (
        [f"Mon/ann/{TWO}", f"Mon/bo/{ONE}", "Tue/cy.ipynb", "Tue/di.ipynb", f"Wed/ed/{TWO}"],
        {"Mon/ann": 1, "Mon/bo": 1, "Tue/cy": 1, "Tue/di": 1, "Wed/ed": 1},
    ),
    "one untidy student": (["ann/x.ipynb", "ann/y.ipynb", f"bo/{TWO}"], {"ann": 2, "bo": 1}),
}


@pytest.mark.parametrize("form", ["folder", "zip", "zipped folder"])
@pytest.mark.parametrize("case", [*CLEAR, *UNCLEAR])
def test_each_student_has_a_row(case, form):
    names, expected = (CLEAR | UNCLEAR)[case]
    if form == "folder":
        write(*names)
    else:
        inside = "hand-in/" if form == "zipped folder" else ""
        junk = [f"__MACOSX/{inside}._{TWO}", f"{inside}.DS_Store"]
        Path("hand-in.zip").write_bytes(zipped([inside + name for name in names] + junk))
    students = find("hand-in" if form == "folder" else "hand-in.zip")
    assert {student.name: len(student.works) for student in students} == expected
    assert any(student.doubts(chapters) for student in students) == (case in UNCLEAR)


def test_gradescope_names_come_from_its_list():
    names = [f"assignment_77123_export/submission_{n}/{TWO}" for n in (501, 502, 503)]
    people = "submission_501:\n  :submitters:\n  - :name: Ann\n  - :name: Bo\n"
    people += "submission_502:\n  :submitters:\n  - :name: Cy\n    :sid: '7'\n"
    listed = {"assignment_77123_export/submission_metadata.yml": people}
    Path("submissions.zip").write_bytes(zipped({n: content(n) for n in names} | listed))
    assert rows("submissions.zip") == {"Ann & Bo": 1, "Cy": 1, "submission_503": 1}


def test_paths_named_one_by_one():
    write(f"a/{ONE}", f"a/{TWO}", f"b/{TWO}", "b/02_arrays.py", "b/notes.json", under=".")
    both = {"a": 2, "b": 1}
    assert rows("a", "b") == rows("a", "b", Path(f"b/{TWO}").resolve()) == both
    assert rows(f"a/{ONE}", f"a/{TWO}", f"b/{TWO}") == both
    assert find("a", "b")[1].passed_over == [Path("b/02_arrays.py")]
    assert rows("a", "b", one=True) == {"a": 3}
    write(f"ann_123_{TWO}", f"bo_456_{TWO}", "cy.ipynb", "di.ipynb")
    assert set(rows(*Path("hand-in").iterdir())) == {"ann_123", "bo_456", "cy", "di"}
    write("_config.yml", "_toc.yml", "notebooks/v.ipynb", "my-work/w.ipynb", under="c")
    assert rows("c/notebooks", "c/my-work") == rows("c") == {"c": 2}


def test_a_students_bad_zip_is_that_students_problem(monkeypatch):
    monkeypatch.setattr(tree, "INNER_ROOM", 100_000)
    monkeypatch.setattr(tree, "LARGEST_NOTEBOOK", 60_000)
    good = zipped([TWO])
    locked = bytearray(good)
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    spoilt = good[:50] + b"\0\0\0\0" + good[54:]
    members = {
        "ann.zip": zipped({"ann/work.zip": good}),
        "bomb.zip": zipped({f"{n}.ipynb": " " * 50_000 for n in range(3)}),
        "cut.zip": good[:40],
        "deep.zip": zipped({"a.zip": zipped({"b.zip": good})}),
        "huge.zip": zipped({TWO: " " * 70_000}),
        "locked.zip": bytes(locked),
        "spoilt.zip": spoilt,
    }
    Path("class.zip").write_bytes(zipped(members))
    found = {s.name: read_work(s.works[0]) for s in find("class.zip")}
    assert found.pop("ann").chapters == ["02_arrays"]
    words = ["unpacks to over", "damaged", "3 deep", "would take", "password", "not unpacked"]
    assert [w in str(problem) for w, problem in zip(words, found.values())] == [True] * 6
    Path("locked.zip").write_bytes(locked)
    with pytest.raises(Problem, match="locked.zip: a zip file with a password"):
        find("locked.zip")


def test_no_name_in_a_zip_says_where_a_file_goes(tmp_path):
    names = [f"../../ann/{TWO}", f"{tmp_path}/bo/{TWO}", f"..\\cy\\{TWO}", f"Zo?????/{TWO}"]
    as_on_a_mac = "Zoe\u0308ys".encode()  # UTF-8, with no flag to say so.
    Path("class.zip").write_bytes(zipped(names).replace(b"Zo?????", as_on_a_mac))
    found = rows("class.zip")
    assert {"ann", "cy", "Zoëys"} < set(found) and list(found.values()) == [1] * 4
    assert {path.name for path in tmp_path.iterdir()} == {"class.zip", "scratch"}
    assert {p.name for p in tmp_path.glob("scratch/**/*") if p.is_file()} == {"member"}
