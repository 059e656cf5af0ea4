"""Building the site: with every chapter executed here, or at once from the stored outputs."""

import os
import subprocess
import sys
from pathlib import Path

from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn, JupyterCacheAbstract
from nbformat import NotebookNode

from jaxtutor.environment import probe_environment
from jaxtutor.notebooks.execute import execute_all
from jaxtutor.notebooks.files import read_notebook
from jaxtutor.notebooks.update import can_run, store_run, update_prose
from jaxtutor.problem import Problem
from jaxtutor.site.execution import STORED_ONLY, cache_folder
from jaxtutor.structure import Book, Chapter


def is_cached(cache: JupyterCacheAbstract, notebook: NotebookNode) -> bool:
    try:
        return bool(cache.match_cache_notebook(notebook))
    except KeyError:
        return False


def execute_chapters(book: Book) -> None:
    """Fill jupyter-book's cache. It could do so itself, but one chapter at a time and silently."""
    print(f"Executing the chapters with {probe_environment()}", flush=True)
    cache = get_cache(cache_folder(book))
    changed = {chapter: new for chapter in book.chapters if (new := update_prose(chapter))}
    waiting = {}
    for chapter in book.chapters:
        notebook = changed.get(chapter) or read_notebook(chapter.notebook)
        runs = notebook and can_run(chapter, changed=chapter in changed)
        if notebook and runs and (chapter in changed or not is_cached(cache, notebook)):
            waiting[chapter] = notebook

    def keep(chapter: Chapter, executed: NotebookNode) -> None:
        if chapter in changed:
            store_run(chapter, executed)
        bundle = CacheBundleIn(executed, str(chapter.notebook))
        cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)

    execute_all(waiting, keep)


def render(book: Book, *, stored: bool = False, strict: bool = True) -> Path:
    """Run jupyter-book, and return the folder that it wrote. If `strict`, warnings are errors."""
    # Sphinx warns only about pages that it reads again, so a failed build would pass when rerun.
    unchecked = book.build / "unfinished"
    flags = ["-q", "--all"] if unchecked.exists() else ["-q"]
    flags += ["--warningiserror", "--keep-going"] if strict else []
    book.build.mkdir(exist_ok=True)
    unchecked.touch()
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    result = subprocess.run(
        [*command, str(book.root), *flags],
        env=os.environ | {STORED_ONLY: "1" if stored else ""},
        capture_output=True,
        text=True,
    )
    # jupyter-book follows Sphinx's warnings with a traceback of its own.
    warnings = result.stderr.partition("Traceback (most recent call last)")[0].strip()
    if result.returncode:
        raise Problem(f"the pages did not build:\n{warnings or result.stderr}")
    if warnings and not strict:
        print(warnings, file=sys.stderr)
    else:
        unchecked.unlink()
    return book.site


def build_site(book: Book) -> Path:
    """Execute the chapters and render them. Return the first page."""
    execute_chapters(book)
    print("Rendering the pages", flush=True)
    return render(book) / "index.html"


def show_stored(book: Book) -> None:
    """Render the notebooks with the outputs that they hold, and execute nothing."""
    print("Making the pages from the stored outputs. This takes about a minute.", flush=True)
    if behind := [chapter.name for chapter in book.chapters if update_prose(chapter)]:
        which = f"{behind[0]} and {len(behind) - 1} more" if behind[1:] else behind[0]
        print(f"The code of {which} has changed. `jaxtutor build` runs the new code.")
    render(book, stored=True, strict=False)
