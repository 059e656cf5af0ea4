"""The bar under each chapter's title: how to run it, and what produced its outputs."""

import re
from html import escape
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

from jaxtutor.addresses import colab_address
from jaxtutor.environment import Environment, probe_environment
from jaxtutor.extras import command_to_add
from jaxtutor.structure import Book, Chapter
from jaxtutor.work.notebook_files import read_notebook


def provenance(chapter: Chapter, executing: bool) -> str:
    if executing and not chapter.missing:
        return f"Outputs from {probe_environment()}."
    notebook = read_notebook(chapter.notebook)
    origin = notebook and notebook.metadata.get("jaxtutor", {}).get("outputs_from")
    label = f"These are stored outputs{f', from {Environment(**origin)}' if origin else ''}."
    if missing := chapter.missing:
        command = command_to_add(missing, chapter.root)
        advice = f": run `{command}` in the book's folder" if command else ""
        return f"{label} To run this chapter here, you need {' and '.join(missing)}{advice}."
    return f"{label} The chapter was not run to make this page."


def add_bar(app: Sphinx, doctree: nodes.document) -> None:
    chapters = {chapter.page: chapter for chapter in Book(Path(app.srcdir)).chapters}
    chapter, title = chapters.get(app.env.docname), doctree.next_node(nodes.title)
    if chapter is None or title is None:
        return
    source, name = f"../_sources/{chapter.page}.ipynb", chapter.notebook.name
    links = f'<a class="button" href="{source}" download="{name}">Download notebook</a>'
    if address := app.config.jaxtutor_colab_address:
        colab = escape(f"{address}/{chapter.page}.ipynb")
        links = f'<a class="button" href="{colab}">Open in Colab</a> {links}'
    else:
        links += " <span>To run it in Colab, choose File, then Upload notebook.</span>"
    origin = provenance(chapter, executing=app.config.nb_execution_mode != "off")
    origin = re.sub("`(.+?)`", r"<code>\1</code>", escape(origin))
    html = (
        f'<div class="chapter-bar"><p class="run-links">{links}</p>'
        f'<p class="provenance">{origin}</p></div>'
    )
    title.parent.insert(title.parent.index(title) + 1, nodes.raw("", html, format="html"))


def configure(app: Sphinx, config: Config) -> None:
    config.jaxtutor_colab_address = colab_address(Book(Path(app.srcdir)))


def setup(app: Sphinx) -> None:
    app.add_config_value("jaxtutor_colab_address", None, "env", types=[str, type(None)])
    app.connect("config-inited", configure)
    app.connect("doctree-read", add_bar)
