"""Writing a copy of the book for a reader to work in."""

import shutil
from pathlib import Path

from jaxtutor.problem import Problem
from jaxtutor.structure import packaged_book

# Keep in step with `force-include` in pyproject.toml.
CONTENTS = ["book", "notebooks", "_config.yml", "_toc.yml", "conftest.py", "requirements.txt"]
CONTENTS += ["LICENSE"]


def write_copy(target: Path) -> tuple[list[Path], list[Path]]:
    """Copy the files that `target` lacks. Return those written, and those left as they were."""
    origin = packaged_book().root
    files = [
        path.relative_to(origin)
        for name in CONTENTS
        for path in [origin / name, *sorted((origin / name).glob("**/*"))]
        if path.is_file() and not {".ipynb_checkpoints", "__pycache__"} & set(path.parts)
    ]
    for folder in sorted({target / parent for file in files for parent in file.parents}):
        if folder.exists() and not folder.is_dir():
            raise Problem(f"{folder} is a file, and the book needs a folder there.")
    kept = [file for file in files if (target / file).exists() or (target / file).is_symlink()]
    written = [file for file in files if file not in kept]
    for file in written:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(origin / file, target / file)
    return written, kept
