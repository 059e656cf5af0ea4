"""The front page's gallery: each link in it gets the last figure of the section that it names."""

from html import escape
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

from jaxtutor.notebooks.links import page_text
from jaxtutor.structure import HEADING
from jaxtutor.work.notebook_files import read_notebook


def section_figure(path: Path, section: str) -> str | None:
    """Return the last stored figure under a second-level heading, as an HTML image."""
    here, figure = None, None
    for cell in notebook.cells if (notebook := read_notebook(path)) else []:
        if cell.cell_type == "markdown":
            for line in page_text(cell).splitlines():
                if line.startswith("## ") and (heading := HEADING.match(line)):
                    here = heading["id"]
        for output in cell.get("outputs", []) if here == section else []:
            if png := output.get("data", {}).get("image/png"):
                alt = escape(cell.metadata.get("mystnb", {}).get("image", {}).get("alt", ""))
                kind = "photo" if "photo" in cell.metadata.get("tags", []) else "plot"
                source = f"data:image/png;base64,{png.strip()}"
                figure = f'<img class="{kind}" alt="{alt}" src="{source}">'
    return figure


def fill_gallery(app: Sphinx, doctree: nodes.document) -> None:
    galleries = (box for box in doctree.findall(nodes.container) if "gallery" in box["classes"])
    for link in [link for box in galleries for link in box.findall(addnodes.pending_xref)]:
        path, section = Path(app.srcdir, f"{link['reftarget']}.ipynb"), link.get("reftargetid")
        app.env.note_dependency(str(path))
        if figure := section_figure(path, section):
            link.parent.insert(0, nodes.raw("", figure, format="html"))
        else:
            getLogger(__name__).warning(f"{path.name} has no figure in #{section}", location=link)


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", fill_gallery)
