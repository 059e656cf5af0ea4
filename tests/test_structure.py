"""The book's structure, and links that outlast a heading and a notebook's folder."""

import pytest
from nbformat.v4 import new_markdown_cell, new_notebook
from tiny_book import replace_in, write_tiny_book

from jaxtutor.notebooks.links import make_standalone, page_text
from jaxtutor.problem import Problem
from jaxtutor.structure import Book

OTHER = """\
---
# A comment {#not-a-section-either}
jaxtutor:
  needs: [json, no_such_module]
---

# Other {#other}

## New `words` {#old-words}

```{code-cell}
# A comment {#not-a-section}
```
"""


@pytest.fixture
def book(tmp_path):
    chapter = write_tiny_book(tmp_path)
    chapter.source.with_stem("12_other").write_text(OTHER, encoding="utf-8-sig", newline="\r\n")
    chapter.source.with_stem("one_evening").write_text("# Evening {#evening}\n")
    (tmp_path / "book" / "setup.md").write_text("# Set-up\n\n## A GPU {#gpu}\n")
    more = "".join(f"  - file: {p}\n" for p in ("notebooks/one_evening", "notebooks/12_other"))
    replace_in(tmp_path / "_toc.yml", "chapters:\n", f"chapters:\n  - file: book/setup\n{more}")
    return Book(tmp_path)


def test_the_contents_give_the_order_and_the_text_gives_the_rest(book):
    evening, other, _ = book.chapters
    assert [(c.name, c.number) for c in book.chapters] == [
        ("one_evening", None),
        ("12_other", 12),
        ("01_tiny", 1),
    ]
    assert (evening.needs, other.missing) == ([], ["no_such_module"])
    assert list(other.sections) == ["other", "old-words"]
    assert str(book.section("12_other#old-words")) == 'chapter 12, "New `words`"'


@pytest.mark.parametrize(
    "reference, words",
    [("12_other#new-words", "no section #new-words. Choose from: other"), ("13#a", "no chapter")],
)
def test_a_wrong_reference_is_named(book, reference, words):
    with pytest.raises(Problem, match=words):
        book.section(reference)


@pytest.mark.parametrize("text", ["root: [", "chapters: []", "- a"])
def test_damaged_contents_are_named(book, text):
    (book.root / "_toc.yml").write_text(text)
    with pytest.raises(Problem, match="_toc.yml"):
        assert book.pages


@pytest.mark.parametrize(
    "written, in_words, on_site",
    [
        ("[`a[0]`](12_other.ipynb)", "`a[0]` (chapter 12)", "notebooks/12_other.html"),
        ("[Chapter\n12](12_other.ipynb)", "Chapter\n12", "notebooks/12_other.html"),
        (
            "[a](12_other.ipynb#old-words)",
            'a (chapter 12, "New `words`")',
            "notebooks/12_other.html#old-words",
        ),
        ("[a](#tiny)", 'a (section "Tiny")', "notebooks/01_tiny.html#tiny"),
        (
            "[a](../book/setup.md#gpu)",
            'a (the book\'s page "Set-up", under "A GPU")',
            "book/setup.html#gpu",
        ),
    ],
)
def test_a_link_leads_to_the_site_or_says_where_to_look(book, written, in_words, on_site):
    notebook = new_notebook(cells=[new_markdown_cell(written)])
    label = written.rpartition("(")[0]
    for site, expected in [
        (None, in_words),
        ("https://a.test", f"{label}(https://a.test/{on_site})"),
    ]:
        make_standalone(notebook, book.chapter("01_tiny"), site)
        assert [notebook.cells[0].source, page_text(notebook.cells[0])] == [expected, written]


def test_code_and_web_links_are_left_alone(book):
    text = "`f[0](x)`, $a[b](c)$, [a](https://a.test/#b)\n\n```python\n# a {#b}\nf[0](x)\n```"
    notebook = new_notebook(cells=[new_markdown_cell(f"## A {{#a}}\n\n{text}")])
    make_standalone(notebook, book.chapter("01_tiny"), None)
    assert notebook.cells[0].source == f"## A\n\n{text}"
