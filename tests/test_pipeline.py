"""Text to notebook: no noise, no lost work, and output checks that bite."""

import shutil
import subprocess
import sys
import threading

import nbformat
import pytest
from tiny_book import replace_in, work_in, write_tiny_book

from jaxtutor.helpers.errors import expect_error
from jaxtutor.notebooks.bundle import bundle, indent_code
from jaxtutor.notebooks.generate import generate
from jaxtutor.notebooks.lock import sole_writer
from jaxtutor.notebooks.update import rerun_notebooks, update_prose
from jaxtutor.problem import Problem
from jaxtutor.site import build
from jaxtutor.site.build import execute_chapters
from jaxtutor.site.execution import cache_folder
from jaxtutor.site.staging import prepare_pages, stage
from jaxtutor.structure import Book, Chapter
from jaxtutor.work.notebook_files import code_cells, digest, read_notebook
from jaxtutor.work.working_copy import write_copy


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    chapter = write_tiny_book(tmp_path_factory.mktemp("book"))
    rerun_notebooks([chapter])
    return chapter


@pytest.fixture
def chapter(generated, tmp_path):
    return Chapter(shutil.copytree(generated.root, tmp_path / "book"), generated.name)


def nbval(chapter):
    command = [sys.executable, "-m", "pytest", "--nbval", "--color=no", "notebooks"]
    return subprocess.run(command, cwd=chapter.root, capture_output=True, text=True).stdout


def test_regenerating_changes_nothing_although_timings_differ(chapter):
    before = chapter.notebook.read_bytes()
    rerun_notebooks([chapter])
    assert chapter.notebook.read_bytes() == before
    rerun_notebooks([chapter], fresh=True)
    assert chapter.notebook.read_bytes() != before


def test_a_new_cell_leaves_the_others_as_they_were(chapter):
    before = read_notebook(chapter.notebook).cells
    replace_in(chapter.source, "Some prose.\n", "Some prose.\n\n```{code-cell}\n1 + 1\n```\n")
    rerun_notebooks([chapter])
    after = read_notebook(chapter.notebook).cells
    assert [cell.source for cell in after if cell not in before] == ["1 + 1"]


@pytest.mark.parametrize("old, new", [("6 * 7", "7 * 6"), ("prose", "words"), ("timed", "predict")])
def test_a_stale_notebook_is_noticed(chapter, old, new):
    stored = digest(read_notebook(chapter.notebook))
    assert stored == digest(generate(chapter))
    replace_in(chapter.source, old, new)
    assert stored != digest(generate(chapter))


def test_nbval_masks_only_the_timing(chapter):
    assert "4 passed" in nbval(chapter)
    replace_in(chapter.notebook, "answer: 42", "answer: 41")
    replace_in(chapter.notebook, 'for 3 rows\\n"', 'for 4 rows\\n"')
    replace_in(chapter.notebook, "1 / 0", "1 / 1")
    report = nbval(chapter)
    assert "3 failed, 1 passed" in report
    assert "should have raised ZeroDivisionError" in report


def test_a_failing_cell_is_named_and_the_notebook_kept(chapter):
    before = chapter.notebook.read_bytes()
    replace_in(chapter.source, 'print("answer:", 6 * 7)', "missing_name")
    with pytest.raises(Problem, match="(?s)01_tiny failed in code cell 2, `missing_name`.*NameErr"):
        rerun_notebooks([chapter])
    assert chapter.notebook.read_bytes() == before


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("Some prose.", "<!-- exercise: first -->", "in jaxtutor/exercises/ch01_tiny.py"),
        ("helpers.errors", "helper.errors", "no module jaxtutor.helper.errors"),
        ("helpers.errors", "helpers.error", "no module jaxtutor.helpers.error"),
        ("[timed]", "[hide_input, timd]", "no such tag: hide_input, timd. Choose .*hide-input"),
    ],
)
def test_an_authors_slip_is_named(chapter, old, new, words):
    replace_in(chapter.source, old, new)
    with pytest.raises(Problem, match=words):
        generate(chapter)


def test_exercises_need_a_set_up_cell_if_only_an_empty_one(chapter):
    chapter, text = Chapter(chapter.root, "02_arrays"), "# A\n\n<!-- exercise: set_first -->\n"
    chapter.source.write_text(text)
    with pytest.raises(Problem, match="need a cell tagged set-up"):
        generate(chapter)
    chapter.source.write_text("```{code-cell}\n:tags: [set-up]\n```\n\n" + text)
    assert generate(chapter).cells[0].source.endswith("check = _set_up()")


@pytest.mark.parametrize(
    "package, checkout, advice",
    [
        ("torch", True, "Run `make torch`"),
        ("flax", True, "Run `make libraries`"),
        ("flax", False, r"Run `pip install .*jaxtutor\[libraries\]"),
        ("pandas", True, "Install what is missing"),
    ],
)
def test_changed_code_that_cannot_run_says_what_to_install(
    chapter, monkeypatch, package, checkout, advice
):
    if checkout:
        (chapter.root / "Makefile").touch()
    monkeypatch.setattr(Chapter, "missing", [package])
    replace_in(chapter.source, "6 * 7", "7 * 6")
    with pytest.raises(Problem, match=f"needs {package}. {advice}"):
        rerun_notebooks([chapter])


def test_a_build_goes_on_past_changed_code_that_cannot_run(chapter, monkeypatch, capsys):
    monkeypatch.setattr(Chapter, "missing", ["torch"])
    before = chapter.notebook.read_bytes()
    replace_in(chapter.source, "6 * 7", "7 * 6")
    execute_chapters(Book(chapter.root))
    assert "keeps its stored outputs: the code of 01_tiny has changed" in capsys.readouterr().out
    assert chapter.notebook.read_bytes() == before


def test_a_reworded_heading_or_cause_needs_no_run(tmp_path, monkeypatch):
    write_copy(tmp_path)
    monkeypatch.setattr("jaxtutor.exercises.packaged_book", lambda: Book(tmp_path))
    monkeypatch.setattr("jaxtutor.notebooks.set_up.quoted_entries", lambda: {"a": {"fix": "Mend."}})
    chapter = Book(tmp_path).chapter("02_arrays")
    before = [cell.outputs for cell in code_cells(read_notebook(chapter.notebook))]
    replace_in(chapter.source, "## Repeated indices {", "## The same index twice {")
    assert update_prose(chapter) is None
    set_up, *_ = cells = code_cells(read_notebook(chapter.notebook))
    assert "The same index twice" in set_up.source and "Mend." in set_up.source
    assert [cell.outputs for cell in cells] == before


def test_a_readers_edits_are_never_overwritten(chapter):
    path = chapter.notebook
    replace_in(path, "6 * 7", "my_answer")
    edited = path.read_bytes()
    assert update_prose(chapter) is None
    assert path.read_bytes() == edited
    replace_in(chapter.source, "prose", "words")
    rerun_notebooks([chapter])
    assert (chapter.root / "my-work" / "01_tiny-1.ipynb").read_bytes() == edited
    nbformat.validate(read_notebook(path))


def run_again(path):
    replace_in(path, '"execution_count": 1', '"execution_count": 2')
    replace_in(path, "answer: 42", "KeyboardInterrupt")


def fail_once(path):
    notebook = read_notebook(path)
    notebook.cells[3].outputs = [nbformat.v4.new_output("error", ename="NameError", evalue="")]
    nbformat.write(notebook, path)


READERS_DEEDS = {
    "edits": work_in,
    "runs": run_again,
    "runs one cell": fail_once,
    "renames the kernel": lambda path: replace_in(path, '"name": "python3"', '"name": "mine"'),
    "saves as UTF-16": lambda path: path.write_text(path.read_text("utf-8"), "utf-16"),
    "cuts short": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "empties": lambda path: path.write_text(""),
    "spoils": lambda path: path.write_text('{"nbformat": 4, "cells": [{}], "metadata": 1}'),
    "deletes": lambda path: path.unlink(),
}


@pytest.mark.parametrize("kept_by", ["an earlier build", "git", "the package"])
@pytest.mark.parametrize("deed", READERS_DEEDS)
def test_the_page_is_the_books_whatever_a_reader_does(
    generated, chapter, monkeypatch, deed, kept_by
):
    book, original = Book(chapter.root), chapter.notebook.read_bytes()
    if kept_by == "git":
        for arguments in ("init", "add .", "-c user.name=a -c user.email=a@b commit -m a"):
            subprocess.run(["git", *arguments.split()], cwd=book.root, check=True)
    elif kept_by == "the package":
        packaged = Book(generated.root)
        monkeypatch.setattr("jaxtutor.notebooks.originals.packaged_book", lambda: packaged)
    else:
        stage(book, prepare_pages(book))
    READERS_DEEDS[deed](chapter.notebook)
    theirs = original if deed == "deletes" else chapter.notebook.read_bytes()
    stage(book, prepare_pages(book))
    assert Chapter(book.staged, chapter.name).notebook.read_bytes() == original
    assert chapter.notebook.read_bytes() == theirs


def test_a_build_runs_new_code_beside_a_solved_notebook_and_mends_its_cache(
    chapter, monkeypatch, capsys
):
    book, mine = Book(chapter.root), work_in(chapter.notebook)
    replace_in(chapter.source, "6 * 7", "6 * 8")
    ran = execute_chapters(book)[chapter].shown
    assert code_cells(ran)[1].outputs[0].text == "answer: 48\n"
    assert chapter.notebook.read_bytes() == mine and not book.my_work.exists()
    assert "jaxtutor upgrade" in capsys.readouterr().out

    runs = []

    def run_at_once(notebooks, keep):
        runs.extend(notebooks)
        for chapter in notebooks:
            keep(chapter, ran)

    monkeypatch.setattr(build, "execute_all", run_at_once)
    execute_chapters(book)
    assert runs == []
    for pattern in ("global.db", "executed/*/base.ipynb"):
        for harm in (lambda path: path.write_text("damaged" * 99), lambda path: path.unlink()):
            harm(next(cache_folder(book).glob(pattern)))
            execute_chapters(book)
            execute_chapters(book)
            assert runs.pop() == chapter and runs == []


@pytest.mark.parametrize("made_meanwhile", [False, True])
def test_a_second_build_says_that_it_waits(chapter, monkeypatch, made_meanwhile):
    book, said, rendered = Book(chapter.root), threading.Event(), []
    monkeypatch.setattr("builtins.print", lambda text, **_: "Waiting" in text and said.set())
    monkeypatch.setattr(build, "render", lambda *_, **__: rendered.append(True))
    second = threading.Thread(target=build.show_stored, args=[book])
    with sole_writer(book):
        second.start()
        assert said.wait(60) and not rendered
        monkeypatch.setattr(build, "is_current", lambda book: made_meanwhile)
    second.join()
    assert bool(rendered) != made_meanwhile


def test_the_set_up_cell_holds_only_what_is_used_and_leaks_no_names():
    code = bundle([("jaxtutor.helpers.timing", "show_times")], [], {})
    assert "def format_time" in code and "median_times" not in code and "import jax" not in code
    namespace = {}
    exec(code, namespace)
    assert set(namespace) == {"__builtins__", "_set_up", "show_times"}


def test_indenting_keeps_the_value_of_strings():
    code = 'a = """x\n y"""\nb = f"""{a}\nz"""'
    namespace = {}
    exec(f"if True:\n{indent_code(code)}", namespace)
    assert namespace["b"] == "x\n y\nz"


@pytest.mark.parametrize("error", [KeyError("wanted"), LookupError("other"), ValueError("wanted")])
def test_expect_error_lets_any_other_error_through(error):
    with pytest.raises(type(error)), expect_error(LookupError, "wanted"):
        raise error
