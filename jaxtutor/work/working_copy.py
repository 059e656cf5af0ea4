"""A copy of the book for a reader to work in, and the record of which edition it holds."""

import hashlib
import os
import shutil
from pathlib import Path

from jaxtutor.problem import Problem
from jaxtutor.structure import Book, packaged_book
from jaxtutor.work.records import read_record, write_record

TEXT = ["book", "_config.yml", "_toc.yml"]  # What the notebooks and the site are made from.
# Keep in step with `force-include` in pyproject.toml.
CONTENTS = [*TEXT, "notebooks", "conftest.py", "requirements.txt", "LICENSE"]
# A hash of each file as it was handed out. Notebooks are left out, as each holds its own.
RECORD = ".edition.json"
FIRST_RECORD = Path(__file__).with_name("first_edition.json")  # That edition wrote none.


def packaged_files() -> list[Path]:
    origin = packaged_book().root
    return [
        path.relative_to(origin)
        for name in CONTENTS
        for path in [origin / name, *sorted((origin / name).glob("**/*"))]
        if path.is_file() and not {".ipynb_checkpoints", "__pycache__"} & set(path.parts)
    ]


def file_hash(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else None


def packaged_edition() -> dict[str, str | None]:
    texts = [file for file in packaged_files() if file.parts[0] != "notebooks"]
    return {file.as_posix(): file_hash(packaged_book().root / file) for file in texts}


def recorded_edition(folder: Path) -> dict[str, str | None]:
    remedy = (
        f'Restore it if you can. Otherwise move it away and run `jaxtutor upgrade "{folder}"`, '
        "which writes a new one, keeps your answers, and backs up any text that it replaces."
    )
    path = folder / RECORD if os.path.lexists(folder / RECORD) else FIRST_RECORD
    return dict(read_record(path, {"files": {str: str}}, remedy)["files"])


def record_edition(folder: Path, files: dict[str, str | None]) -> None:
    write_record(folder / RECORD, {"files": files})


def is_working_copy(book: Book) -> bool:
    """Tell a copy of the packaged book from a checkout, whose text git keeps, or another book."""
    if book.root == packaged_book().root or (book.root / "jaxtutor" / "__init__.py").exists():
        return False
    return not set(book.written).isdisjoint(packaged_book().written)


def outdated_files(book: Book) -> list[str]:
    """List the files that the package has in another edition than this working copy was given."""
    if not is_working_copy(book):
        return []
    given = recorded_edition(book.root)
    return [
        name
        for name, current in packaged_edition().items()
        if current not in (given.get(name), file_hash(book.root / name))
    ]


def has_other_text(book: Book) -> bool:
    return any(name.partition("/")[0] in TEXT for name in outdated_files(book))


def upgrade_advice(book: Book) -> str:
    return f'Run `jaxtutor upgrade "{book.root}"`, which keeps your answers.'


def require_this_edition(book: Book) -> None:
    """Stop unless the text is this package's: a chapter names the package's code and sections."""
    if has_other_text(book):
        raise Problem(f"this copy of the book is not the installed edition. {upgrade_advice(book)}")


def write_copy(target: Path) -> tuple[list[Path], list[Path]]:
    """Copy the files that `target` lacks. Return those written, and those left as they were."""
    origin, files = packaged_book().root, packaged_files()
    for folder in sorted({target / parent for file in files for parent in file.parents}):
        if folder.exists() and not folder.is_dir():
            raise Problem(f"{folder} is a file, and the book needs a folder there.")
    kept = [file for file in files if (target / file).exists() or (target / file).is_symlink()]
    written = [file for file in files if file not in kept]
    was_a_copy = Book(target).exists or os.path.lexists(target / RECORD)
    given = recorded_edition(target) if was_a_copy else {}
    for file in written:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(origin / file, target / file)
    if is_working_copy(Book(target.resolve())):
        current = packaged_edition().items()
        record_edition(target, given | {n: h for n, h in current if file_hash(target / n) == h})
    return written, kept
