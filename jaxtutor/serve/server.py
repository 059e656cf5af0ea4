"""The local web server."""

import asyncio
import logging
import secrets
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, StaticFileHandler

from jaxtutor.problem import Problem
from jaxtutor.serve.guard import Guarded, codespace_host
from jaxtutor.serve.session import Session
from jaxtutor.structure import Book

LIVE_TAGS = """<link rel="stylesheet" href="/_live/live.css">
<script type="module" src="/_live/page.js"></script></head>"""


class Files(Guarded, StaticFileHandler):
    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "no-cache")  # The site may be rebuilt at any time.

    def compute_etag(self) -> None:
        """Tornado would remember each file's first hash for ever."""


class LivePage(Guarded):
    """A chapter with the live script added on the way out. The built site never holds it."""

    def get(self, chapter: str) -> None:
        page = self.settings["site"] / "notebooks" / f"{chapter}.html"
        if not page.is_file():
            raise HTTPError(404)
        self.write(page.read_text(encoding="utf-8").replace("</head>", LIVE_TAGS, 1))


def built_site(folder: Path) -> Path:
    """Return the site of the book in `folder`, which may also be the site itself."""
    for site in (Book(folder).site, folder):
        if (site / "index.html").is_file():
            return site.resolve()
    raise Problem(
        f"there is no built site in {folder}, and no book. Make a copy with `jaxtutor init DIR`."
    )


def listen(port: int) -> list[socket.socket]:
    try:
        return bind_sockets(port, "127.0.0.1")
    except OSError as error:
        print(f"Port {port} is not available ({error.strerror}), so using another.")
        return bind_sockets(0, "127.0.0.1")


async def run_server(site: Path, port: int, live: bool) -> None:
    sockets = listen(port)
    port, token = sockets[0].getsockname()[1], secrets.token_urlsafe(24) if live else None
    # Edits are kept beside the book, where cleaning _build does not reach them.
    work = Book(site.parents[1] if site.parent.name == "_build" else site.parent).my_work
    routes: list[Any] = [(r"/(.*)", Files, {"path": str(site), "default_filename": "index.html"})]
    if live:
        routes[:0] = [
            (r"/notebooks/(\w+)\.html", LivePage),
            (r"/_live/session/(\w+)", Session),
            (r"/_live/(.*)", Files, {"path": str(Path(__file__).parent / "static")}),
        ]
    sessions: set[Session] = set()
    tasks: set[asyncio.Task[None]] = set()
    settings = dict(site=site, work=work, port=port, token=token, sessions=sessions, tasks=tasks)
    server = HTTPServer(Application(routes, None, None, **settings))
    server.add_sockets(sockets)

    stopped, loop = asyncio.Event(), asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(AttributeError, NotImplementedError):  # Windows has only its Ctrl-C.
            loop.add_signal_handler(getattr(signal, name), stopped.set)
    address = f"https://{host}/" if (host := codespace_host(port)) else f"http://127.0.0.1:{port}/"
    address += f"?token={token}" if live else ""
    print(f"The book is at {address}\nPress Ctrl-C to stop.", flush=True)
    try:
        await stopped.wait()
    finally:
        server.stop()
        for session in list(sessions):
            session.close()
            session.on_close()
        await asyncio.gather(*tasks, return_exceptions=True)


def serve_site(folder: Path, port: int, live: bool) -> None:
    """Serve until interrupted."""
    logging.getLogger("tornado.access").disabled = True  # It would log the token.
    with suppress(KeyboardInterrupt):
        asyncio.run(run_server(built_site(folder), port, live))
