"""Writing a file in one step, so that an interrupted command leaves no half of one."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """A file that already holds `content` keeps its date, by which Sphinx knows it unchanged."""
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        partial.write_bytes(content)
        partial.replace(path)
