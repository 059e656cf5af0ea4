"""A copy of the book for a reader to work in, and the record of which edition it holds."""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

from jaxtutor.atomic_write import write_whole
from jaxtutor.problem import Problem
from jaxtutor.structure import Book, packaged_book

# Keep in step with `force-include` in pyproject.toml.
CONTENTS = ["book", "notebooks", "_config.yml", "_toc.yml", "conftest.py", "requirements.txt"]
CONTENTS += ["LICENSE"]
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
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / RECORD).read_bytes())
        if record["format"] != 1:
            raise Problem(f"{folder} was written by a newer jaxtutor. Install that to open it.")
        return dict(record["files"])
    return dict(json.loads(FIRST_RECORD.read_bytes())["files"])


def record_edition(folder: Path, files: dict[str, str | None]) -> None:
    write_whole(folder / RECORD, json.dumps({"format": 1, "files": files}, indent=1).encode())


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


def upgrade_advice(book: Book) -> str:
    return f'`jaxtutor upgrade "{book.root}"` brings the new text, and keeps your answers.'


def write_copy(target: Path) -> tuple[list[Path], list[Path]]:
    """Copy the files that `target` lacks. Return those written, and those left as they were."""
    origin, files = packaged_book().root, packaged_files()
    for folder in sorted({target / parent for file in files for parent in file.parents}):
        if folder.exists() and not folder.is_dir():
            raise Problem(f"{folder} is a file, and the book needs a folder there.")
    kept = [file for file in files if (target / file).exists() or (target / file).is_symlink()]
    written = [file for file in files if file not in kept]
    given = recorded_edition(target) if Book(target).exists else {}
    for file in written:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(origin / file, target / file)
    if is_working_copy(Book(target.resolve())):
        current = packaged_edition().items()
        record_edition(target, given | {n: h for n, h in current if file_hash(target / n) == h})
    return written, kept
