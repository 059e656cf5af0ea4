"""The package's version, which hatchling asks for at build time. CONTRIBUTING.md has the scheme.

It comes from the commit's time. Tags and counts of commits, which the usual tools rely on, are
lost in a shallow clone, and a count falls when history is squashed.
"""

import hashlib
import subprocess
from datetime import UTC, datetime
from pathlib import Path

SERIES = "0.2"
ROOT = Path(__file__).parent
EXPORTED = "$Format:%ct %H$"  # Filled in by `git archive`, and so in GitHub's downloads.


def version() -> str:
    commit = from_git() or from_export()
    if commit is None:
        return f"{SERIES}.0+source{digest()}"
    seconds, name = commit
    return f"{SERIES}.{datetime.fromtimestamp(seconds, UTC):%Y%m%d.%H%M%S}+g{name[:7]}"


def from_git() -> tuple[int, str] | None:
    # Without --git-dir, git would answer for any repository that this folder lies in.
    command = ["git", f"--git-dir={ROOT / '.git'}", "rev-list", "--timestamp", "--parents"]
    command += ["--topo-order", "--reverse", "HEAD", "--"]
    try:
        history = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    times: dict[str, int] = {}
    for line in history.decode().splitlines():
        seconds, name, *parents = line.split()
        # A rebase makes many commits in one second, and a clock can be wrong.
        times[name] = max([int(seconds), *(times[parent] + 1 for parent in parents)])
    return times[name], name


def from_export() -> tuple[int, str] | None:
    seconds, name = EXPORTED.split()
    return (int(seconds), name) if seconds.isdigit() else None


def digest() -> str:
    """Tell apart two copies that have no history, so that pip does not take one for the other."""
    files = [ROOT / name for name in ("pyproject.toml", "requirements.txt")]
    files += ROOT.glob("_*.yml")
    for folder in ("jaxtutor", "book", "notebooks"):
        files += (ROOT / folder).rglob("*")
    total = hashlib.sha256()
    for path in sorted(files):
        if path.is_file() and "__pycache__" not in path.parts:
            total.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    return total.hexdigest()[:8]
