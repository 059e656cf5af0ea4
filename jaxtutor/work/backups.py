"""Copies of a reader's files, made in my-work/ before a command replaces them."""

import itertools
import shutil
from pathlib import Path

from jaxtutor.atomic_write import write_whole
from jaxtutor.structure import BACKUPS, Book, Chapter


def next_backup_folder(book: Book) -> Path:
    """Name a folder for one upgrade's backups. It is made when the first is written."""
    folders = (book.my_work / f"{BACKUPS}{n}" for n in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def back_up(path: Path, book: Book, backups: Path) -> None:
    if not (copy := backups / path.relative_to(book.root)).exists():
        write_whole(copy, path.read_bytes())


def set_aside(chapter: Chapter) -> Path:
    """Copy a chapter's notebook to a name that is free, and return that."""
    folder = Book(chapter.root).my_work
    folder.mkdir(exist_ok=True)
    names = (folder / f"{chapter.name}-{n}.ipynb" for n in itertools.count(1))
    return Path(shutil.copy2(chapter.notebook, next(name for name in names if not name.exists())))
