"""Whose code a file holds. Nothing here imports JAX or NumPy."""

import os
import sys
from functools import cache
from pathlib import Path

READER, JAX, PLUMBING = "reader", "jax", "plumbing"
PROBE = Path(__file__).parent
# These are libraries however they were installed, and even if one is run with `-m`.
LIBRARIES = {
    *("flax", "optax", "equinox", "orbax", "grain", "chex", "haiku", "keras", "diffrax", "lineax"),
    *("optimistix", "blackjax", "numpyro", "distrax", "jaxtyping", "jaxlib", "numpy", "scipy"),
    *("torch", "transformers", "pytest", "_pytest", "ipykernel", "IPython"),
}
_STANDARD = Path(os.__file__).parent
_files: list[Path] = []
_packages: set[str] = set()


def claim(files: list[str], packages: list[str]) -> None:
    """Count these as the reader's, even if they are installed."""
    _files.extend(map(Path, files))
    _packages.update(packages)
    owner.cache_clear()


def is_ours(filename: str) -> bool:
    return filename.startswith(f"{PROBE}{os.sep}")


@cache
def owner(filename: str) -> str:
    """READER, JAX, PLUMBING (Python's own code, and ours), or a library's file: `optax/a/b.py`."""
    if filename.startswith("<"):
        return READER if filename.startswith("<ipython-input") else PLUMBING
    path = Path(filename)
    if path in _files:
        return READER
    if path.is_relative_to(PROBE.parent) or path.stem == "jaxtutor":
        return PLUMBING
    if path.is_relative_to(os.path.dirname(getattr(sys.modules.get("jax"), "__file__", "?/?"))):
        return JAX
    for index, part in enumerate(path.parts[:-1]):
        if part in ("site-packages", "dist-packages"):
            folder, inside = Path(*path.parts[: index + 1]), path.parts[index + 1 :]
            package = inside[0].removesuffix(".py")
            own = package in _packages or (
                package not in LIBRARIES and package not in _from_an_index(folder)
            )
            return READER if own else "/".join(inside)
    return PLUMBING if path.is_relative_to(_STANDARD) else READER


@cache
def _from_an_index(folder: Path) -> set[str]:
    """The packages that were installed by name, as against from a folder, a wheel's file or git."""
    packages = set()
    for about in folder.glob("*-info"):
        # conda records the folder in which it built each of its packages.
        if _read(about / "direct_url.json") and _read(about / "INSTALLER").strip() != "conda":
            continue
        listed = (_read(about / "RECORD") + _read(about / "top_level.txt")).splitlines()
        packages |= {line.partition("/")[0].partition(".")[0] for line in listed}
        packages.add(about.name.partition("-")[0].lower())
    return packages


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8", "replace")
    except OSError:
        return ""
