"""Where the book is published: its notebooks on GitHub, for Colab, and its site."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from jaxtutor.problem import Problem
from jaxtutor.structure import Book

GITHUB = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^@/]+@)?github\.com/|git@github\.com:)"
    r"([\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


def git(root: Path, *arguments: str) -> str:
    try:
        result = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    except FileNotFoundError:
        return ""
    return result.stdout.strip() if result.returncode == 0 else ""


class Repository(NamedTuple):
    name: str  # "owner/name"
    branch: str
    folder: str  # Where the book is, inside it.


def configured_repository(book: Book) -> Repository | None:
    """Return the repository that _config.yml names."""
    setting = book.settings.get("repository") or {}
    if not (url := setting.get("url")):
        return None
    if not (match := GITHUB.fullmatch(url)):
        raise Problem(f"repository.url in _config.yml must be a GitHub address, not {url}")
    return Repository(match[1], setting.get("branch", "main"), setting.get("path_to_book", ""))


def find_repository(book: Book) -> Repository | None:
    """Return the repository in _config.yml, else that of GitHub Actions, else a GitHub remote."""
    if configured := configured_repository(book):
        return configured
    root = book.root
    folder = git(root, "rev-parse", "--show-prefix")
    if name := os.environ.get("GITHUB_REPOSITORY", ""):
        if os.environ.get("GITHUB_SERVER_URL", "https://github.com") != "https://github.com":
            return None
        branch = os.environ.get("GITHUB_BASE_REF") or os.environ.get("GITHUB_REF_NAME", "main")
        return Repository(name, branch, folder)
    remotes = sorted(git(root, "remote").split(), key=lambda remote: remote != "origin")
    matches = [(r, GITHUB.fullmatch(git(root, "remote", "get-url", r))) for r in remotes]
    remote, match = next((pair for pair in matches if pair[1]), ("", None))
    # A copy of the book that merely sits inside some other checkout is not in its remote.
    if match is None or not git(root, "ls-files", "notebooks"):
        return None
    default = git(root, "symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD")
    branch = default.removeprefix(f"{remote}/") or git(root, "branch", "--show-current")
    return Repository(match[1], branch, folder)


def colab_address(book: Book) -> str | None:
    """Return the address under which Colab opens the book's files, if the repository is known."""
    if (found := find_repository(book)) is None:
        return None
    path = "/".join(filter(None, [found.branch or "main", found.folder.strip("/")]))
    return f"https://colab.research.google.com/github/{found.name}/blob/{quote(path)}"


def site_address(book: Book, repository: Repository | None) -> str | None:
    """Return `html.baseurl` from _config.yml, or else the repository's GitHub Pages address."""
    if address := (book.settings.get("html") or {}).get("baseurl"):
        if not re.fullmatch(r"https?://[^\s()]+", str(address)):
            raise Problem(f"html.baseurl in _config.yml must be a web address, not {address}")
        return str(address).rstrip("/")
    if repository is None:
        return None
    owner, _, name = repository.name.partition("/")
    host = f"{owner.lower()}.github.io"
    return f"https://{host}" if name.lower() == host else f"https://{host}/{name}"
