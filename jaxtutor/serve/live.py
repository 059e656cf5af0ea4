"""What `--live` adds to the server."""

import importlib.util
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from tornado.web import HTTPError

from jaxtutor.errors.catalogue import entries
from jaxtutor.problem import Problem
from jaxtutor.serve.files import Files
from jaxtutor.serve.guard import Guarded
from jaxtutor.serve.kernel import Channels, Kernels
from jaxtutor.serve.reading import Reading
from jaxtutor.serve.session import Session

PAGE_TAGS = '<script type="module" src="/_live/reading.js"></script>'
CHAPTER_TAGS = """
<link rel="stylesheet" href="/_live/jupyter/components/codemirror/lib/codemirror.css">
<link rel="stylesheet" href="/_live/jupyter/components/codemirror/addon/hint/show-hint.css">
<link rel="stylesheet" href="/_live/live.css">
<script type="module" src="/_live/page.js"></script>"""


class LivePage(Guarded):
    """A page with the live scripts added on the way out. The built site never holds them."""

    def get(self, name: str) -> None:
        page = self.settings["site"] / f"{name}.html"
        if not page.is_file():
            raise HTTPError(404)
        tags = PAGE_TAGS + (CHAPTER_TAGS if name.startswith("notebooks/") else "")
        self.set_header("Cache-Control", "no-cache")
        self.write(page.read_bytes().replace(b"</head>", f"{tags}</head>".encode(), 1))


class ErrorLinks(Guarded):
    """Where the book explains the error that `%load_ext jaxtutor` has named by its title."""

    def get(self) -> None:
        title, links = self.get_query_argument("title"), {}
        if entry := next((e for e in entries().values() if e.title == title), None):
            lesson = entry.lesson
            links["See a worked fix"] = f"/book/reference/errors.html#{entry.id}"
            if (self.settings["site"] / f"{lesson.chapter.page}.html").is_file():
                links[f"Read {lesson}"] = f"/{lesson.chapter.page}.html#{lesson.id}"
        self.write(links)


def jupyter_scripts() -> Path:
    """Return the folder that holds CodeMirror and Jupyter's kernel client."""
    spec = importlib.util.find_spec("nbclassic")
    if spec is None or spec.origin is None:
        raise Problem("live pages need one more package: pip install nbclassic")
    return Path(spec.origin).parent / "static"


@asynccontextmanager
async def live_routes(work: Path) -> AsyncIterator[tuple[list[Any], dict[str, Any]]]:
    """Yield the routes and their settings. No kernel outlives the block."""
    routes = [
        (r"/_live/page/(\w+)", Session),
        (r"/_live/kernels/([\w-]+)/channels", Channels),
        (r"/_live/reading", Reading),
        (r"/_live/error-links", ErrorLinks),
        (r"/_live/jupyter/(.*\.(?:js|css))", Files, {"path": str(jupyter_scripts())}),
        (r"/_live/(.*)", Files, {"path": str(Path(__file__).parent / "static")}),
        (r"/((?:[\w-]+/)*[\w-]+)\.html", LivePage),
    ]
    kernels = Kernels(work)
    sessions: set[Session] = set()
    try:
        yield routes, {"work": work, "sessions": sessions, **kernels.settings}
    finally:
        for session in list(sessions):
            session.close()
            session.on_close()
        await kernels.close()
