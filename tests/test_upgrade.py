"""Upgrading a working copy, from the first release on."""

import json
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from tiny_book import BOOK, ROOT, replace_in

from jaxtutor.notebooks.generate import generate
from jaxtutor.notebooks.upgrade import upgrade_book
from jaxtutor.site.staging import prepare_pages
from jaxtutor.structure import Book
from jaxtutor.work.edits import read_edits
from jaxtutor.work.notebook_files import code_cells, is_unedited, read_notebook
from jaxtutor.work.working_copy import outdated_files, write_copy

# Four files exactly as `jaxtutor init` wrote them in release 87acd9d.
RELEASED = ROOT / "tests" / "saved" / "working-copy"
CONTENTS = "format: jb-book\nroot: book/index\nchapters:\n  - file: notebooks/02_arrays\n"
ANSWER = 'def set_first(x, value):\n    return x.at[0].set(value)\n\ncheck("set_first", set_first)'


@pytest.fixture
def edition(tmp_path, monkeypatch):
    """Stand in for the packaged book with today's chapter 2 alone, and return that chapter."""
    book = Book(shutil.copytree(RELEASED, tmp_path / "package"))
    chapter = book.chapter("02_arrays")
    shutil.copy(BOOK.chapter(chapter.name).source, chapter.source)
    shutil.copy(BOOK.chapter(chapter.name).notebook, chapter.notebook)
    (book.root / "_toc.yml").write_text(CONTENTS)
    for module in ("work.working_copy", "notebooks.upgrade", "notebooks.originals"):
        monkeypatch.setattr(f"jaxtutor.{module}.packaged_book", lambda: book)
    return chapter


@pytest.fixture
def released(edition, tmp_path):
    return Book(shutil.copytree(RELEASED, tmp_path / "mine")).chapter("02_arrays")


def position(notebook, words):
    """Find the one cell, the set-up aside, that holds these words."""
    cells = enumerate(notebook.cells)
    (index,) = (i for i, cell in cells if words in cell.source and "_set_up" not in cell.source)
    return index


def solve(chapter):
    notebook = read_notebook(chapter.notebook)
    notebook.cells[position(notebook, 'check("set_first"')].source = ANSWER
    nbformat.write(notebook, chapter.notebook)
    return notebook


def sources(notebook):
    return [cell.source for cell in notebook.cells]


def test_a_released_copy_gets_the_new_text_with_all_the_readers_work(edition, released, capsys):
    book, notebook = Book(released.root), solve(released)
    cells = notebook.cells
    cells[position(notebook, 'check("look_up"')].source = "def look_up(table, ids): return 1"
    cells[position(notebook, 'check("brighten"')] = new_code_cell("def brighten(a, b): return 2")
    del cells[position(notebook, 'check("occupancy"')]
    cells[0].source += "\n\nA note in the margin."
    cells[1].source += "\nimport this_too"  # The set-up cell.
    own = [new_code_cell("helper = 1"), new_markdown_cell("#### Mine")]
    cells[position(notebook, ANSWER) : position(notebook, ANSWER)] = own
    cells.append(new_code_cell('check("since_renamed", f)', metadata={"tags": ["exercise"]}))
    notebook.metadata.kernelspec.name = "my-own"
    released.notebook.write_text(nbformat.writes(notebook), encoding="utf-8-sig", newline="\r\n")
    saved = released.notebook.read_bytes()
    replace_in(book.root / "_config.yml", "title: JAX", "title: My JAX")

    upgrade_book(book)
    report, new = capsys.readouterr().out, read_notebook(released.notebook)
    nbformat.validate(new)
    assert "kept set_first, look_up, brighten, 5 other cells" in report
    assert "since_renamed is no longer an exercise" in report and "replaced" not in report
    assert released.text == edition.text and "My JAX" in (book.root / "_config.yml").read_text()
    current = generate(released)
    for name, words in {"set_first": ANSWER, "look_up": "return 1", "brighten": "return 2"}.items():
        stub = current.cells[position(current, f'check("{name}"')]
        assert next(c for c in new.cells if c.id == stub.id).source.endswith(words)
    assert len(set(sources(current)) - set(sources(new))) <= 4  # Three stubs, and the margin.
    handed_out = sources(read_notebook(RELEASED / "notebooks/02_arrays.ipynb"))
    mine = {*sources(notebook), "import this_too"} - {*handed_out, cells[1].source}
    assert set(sources(new)) - set(sources(current)) == mine
    assert position(new, "helper = 1") + 1 == position(new, "#### Mine") < position(new, ANSWER)
    assert new.metadata.kernelspec.name == "my-own" and any(c.outputs for c in code_cells(new))
    (backup,) = book.my_work.rglob("*.*")
    assert backup.read_bytes() == saved and outdated_files(book) == []

    upgraded = released.notebook.read_bytes()
    upgrade_book(book)
    assert "up to date" in capsys.readouterr().out and released.notebook.read_bytes() == upgraded


@pytest.mark.parametrize("answer", [ANSWER, ANSWER.partition("\n\n")[0]])
def test_answers_follow_a_renamed_exercise(released, monkeypatch, capsys, answer):
    notebook = solve(released)
    notebook.cells[position(notebook, ANSWER)].source = answer
    nbformat.write(notebook, released.notebook)
    edits = Book(released.root).my_work / "edits" / "02_arrays.json"
    edits.parent.mkdir(parents=True)
    edits.write_text(json.dumps({"format": 1, "cells": {"exercise:set_first": answer, "a": "b"}}))

    def next_edition(chapter):
        """Rename one exercise, and put another of a different kind in the place of a second."""
        text = nbformat.writes(generate(chapter)).replace("set_first", "put_first")
        new = nbformat.reads(text.replace("look_up", "double"), 4)
        solution = new.cells[position(new, 'check("double"') + 1]
        solution.source = '<details class="solution">\ndef double(x): return 2 * x'
        return new

    monkeypatch.setattr("jaxtutor.notebooks.upgrade.generate", next_edition)
    upgrade_book(Book(released.root))
    report, new = capsys.readouterr().out, read_notebook(released.notebook)
    assert "set_first is now called put_first" in report and "look_up" not in report
    renamed, stubs = answer.replace("set_first", "put_first"), next_edition(released)
    assert new.cells[position(stubs, 'check("put_first"')].source == renamed
    assert len(new.cells) == len(stubs.cells)
    assert read_edits(edits) == {"exercise:put_first": renamed, "a": "b"}


def test_an_older_copy_is_told_to_upgrade_and_its_pages_still_build(released, capsys):
    book = Book(released.root)
    (book.root / "_toc.yml").write_text(CONTENTS)
    solve(released)
    saved = released.notebook.read_bytes()
    for name in ("look_up", "since_renamed"):
        replace_in(released.source, "exercise: look_up", f"exercise: {name}")
        (page,) = prepare_pages(book).values()
        assert "jaxtutor upgrade" in capsys.readouterr().out
        assert released.notebook.read_bytes() == saved and ANSWER not in sources(page.shown)
        assert any(cell.outputs for cell in code_cells(page.shown))


def test_init_does_not_pass_an_older_copy_off_as_new(released):
    write_copy(released.root)
    assert "book/chapters/02_arrays.md" in outdated_files(Book(released.root))


def test_what_cannot_be_carried_is_backed_up(edition, released, capsys):
    released.notebook.write_text('{"cells": [')
    released.source.write_text("My own text")
    upgrade_book(Book(released.root))
    assert capsys.readouterr().out.count("replaced") == 2
    backups = Book(released.root).my_work.rglob("*.*")
    assert {path.read_text() for path in backups} == {'{"cells": [', "My own text"}
    assert is_unedited(read_notebook(released.notebook)) and released.text == edition.text


def test_answers_outlast_an_editor_that_drops_ids_and_metadata(released):
    solve(released)
    stored = json.loads(released.notebook.read_bytes()) | {"metadata": {}, "nbformat_minor": 0}
    for cell in stored["cells"]:
        cell["metadata"] = {}
        del cell["id"]
    released.notebook.write_text(json.dumps(stored))
    upgrade_book(Book(released.root))
    new = read_notebook(released.notebook)
    nbformat.validate(new)
    assert new.cells[position(new, 'check("set_first"')].source == ANSWER
    assert sum("def _set_up(" in source for source in sources(new)) == 1


@pytest.mark.parametrize("clone", [False, True])
def test_the_next_edition_too(edition, tmp_path, clone):
    write_copy(tmp_path / "mine")
    book = Book(tmp_path / "mine")
    mine = book.chapter("02_arrays")
    assert outdated_files(book) == []
    replace_in(mine.source, "\n## Repeated", "\n[Old words](#repeated-indices)\n\n## Repeated")
    shutil.copy(mine.source, edition.source)
    upgrade_book(book)
    solve(mine)
    if clone:  # There the text is git's, and has changed already.
        (book.root / "jaxtutor").mkdir()
        (book.root / "jaxtutor/__init__.py").touch()
    replace_in((mine if clone else edition).source, "Old words", "New words")
    assert bool(outdated_files(book)) != clone
    upgrade_book(book)
    new = read_notebook(mine.notebook)
    assert set(sources(new)) - set(sources(generate(mine))) == {ANSWER}
    assert position(new, "New words") and "New words" in mine.text
