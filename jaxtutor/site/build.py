"""Building the site: with every chapter executed here, or at once from the stored outputs."""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn, JupyterCacheAbstract
from nbformat import NotebookNode

import jaxtutor
from jaxtutor.atomic_write import write_whole
from jaxtutor.environment import probe_environment
from jaxtutor.notebooks.execute import execute_all
from jaxtutor.notebooks.lock import sole_writer
from jaxtutor.notebooks.originals import last_run
from jaxtutor.notebooks.store import with_new_outputs
from jaxtutor.notebooks.update import can_run
from jaxtutor.problem import Problem
from jaxtutor.site.execution import STORED_ONLY, cache_folder
from jaxtutor.site.source_hash import ORIGIN, is_current
from jaxtutor.site.staging import Page, may_replace, prepare_pages, stage
from jaxtutor.structure import Book, Chapter
from jaxtutor.work.notebook_files import notebook_bytes

SPHINX_CACHES = (".doctrees", "jupyter_execute")


def open_cache(folder: Path) -> JupyterCacheAbstract:
    """Return the cache of executed notebooks, emptied if any of it cannot be read."""
    try:
        cache = get_cache(folder)
        records = cache.list_cache_records()
        for record in records:
            cache.get_cache_bundle(record.pk)
    except Exception:  # SQLite, JSON and the file system each have their own.
        print("The cache of executed chapters is damaged, so they will run again.")
        shutil.rmtree(folder)
        return get_cache(folder)
    for entry in folder.glob("executed/*"):
        if entry.name not in {record.hashkey for record in records}:
            shutil.rmtree(entry, ignore_errors=True)  # It would be in the way of a new one.
    return cache


def cached_run(cache: JupyterCacheAbstract, notebook: NotebookNode) -> NotebookNode | None:
    with suppress(KeyError):
        return cache.merge_match_into_notebook(notebook, nb_meta=(), cell_meta=())[1]
    return None


def execute_chapters(book: Book) -> dict[Chapter, Page]:
    """Fill jupyter-book's cache. It could do so itself, but one chapter at a time and silently."""
    pages = prepare_pages(book)
    print(f"Executing the chapters with {probe_environment()}", flush=True)
    cache = open_cache(cache_folder(book))

    def show(chapter: Chapter, executed: NotebookNode) -> None:
        if pages[chapter].unrun:
            pages[chapter] = Page(new := with_new_outputs(executed, last_run(chapter)))
            if may_replace(chapter, new):
                write_whole(chapter.notebook, notebook_bytes(new))

    def keep(chapter: Chapter, executed: NotebookNode) -> None:
        show(chapter, executed)
        bundle = CacheBundleIn(executed, str(chapter.notebook))
        cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)

    waiting = {}
    for chapter, page in dict(pages).items():
        if can_run(chapter, changed=bool(page.unrun)):
            if executed := cached_run(cache, notebook := page.unrun or page.shown):
                show(chapter, executed)
            else:
                waiting[chapter] = notebook
    execute_all(waiting, keep)
    return pages


def sphinx_state(book: Book) -> bytes:
    """Sum up the files that Sphinx trusts to be as it left them."""
    paths = sorted(p for name in (*SPHINX_CACHES, "html") for p in (book.build / name).rglob("*"))
    found = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(repr(found).encode()).digest()


def render(
    book: Book,
    pages: dict[Chapter, Page] | None = None,
    *,
    stored: bool = False,
    strict: bool = True,
) -> Path:
    """Run jupyter-book, and return the folder that it wrote. If `strict`, warnings are errors."""
    stage(book, prepare_pages(book) if pages is None else pages)
    # Start afresh unless the last run was clean, and its files are unharmed. Sphinx warns only
    # about pages that it reads again, so a failed build would otherwise pass when rerun.
    clean = book.build / "clean"
    if not clean.is_file() or clean.read_bytes() != sphinx_state(book):
        for name in SPHINX_CACHES:
            shutil.rmtree(book.build / name, ignore_errors=True)
        for name in (".buildinfo", "searchindex.js"):  # Sphinx reads these too.
            (book.site / name).unlink(missing_ok=True)
    clean.unlink(missing_ok=True)
    flags = ["-q", "--warningiserror", "--keep-going"] if strict else ["-q"]
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    settings = {STORED_ONLY: "1" if stored else "", ORIGIN: str(book.root.absolute())}
    result = subprocess.run(
        [*command, book.staged.absolute(), "--path-output", book.root.absolute(), *flags],
        cwd=Path(jaxtutor.__file__).parents[1],  # Finds the package, and none of a reader's files.
        env=os.environ | settings | {"PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    report = result.stderr.replace(str(book.staged), str(book.root))
    # jupyter-book follows Sphinx's warnings with a traceback of its own.
    warnings = report.partition("Traceback (most recent call last)")[0].strip()
    if result.returncode:
        raise Problem(f"the pages did not build:\n{warnings or report}")
    if warnings and not strict:
        print(warnings, file=sys.stderr)
    else:
        clean.write_bytes(sphinx_state(book))
    return book.site


def build_site(book: Book) -> Path:
    """Execute the chapters and render them. Return the first page."""
    with sole_writer(book):
        pages = execute_chapters(book)
        print("Rendering the pages", flush=True)
        return render(book, pages) / "index.html"


def show_stored(book: Book) -> None:
    """Render the chapters with their stored outputs, and execute nothing."""
    with sole_writer(book):
        if is_current(book):  # The command that we waited for has made them.
            return
        print("Making the pages from the stored outputs. This takes about a minute.", flush=True)
        pages = prepare_pages(book)
        if behind := [chapter.name for chapter, page in pages.items() if page.unrun]:
            which = f"{behind[0]} and {len(behind) - 1} more" if behind[1:] else behind[0]
            print(f"The code of {which} has changed. `jaxtutor build` runs the new code.")
        render(book, pages, stored=True, strict=False)
