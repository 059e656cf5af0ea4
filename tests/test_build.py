"""Building a site: its cache, its warnings and its links to Colab."""

import subprocess
from dataclasses import replace

import pytest
from jaxtutor.site.repository import colab_folder
from tiny_book import replace_in, run_jaxtutor, write_tiny_book

from jaxtutor.environment import probe_environment
from jaxtutor.problem import Problem
from jaxtutor.site import execution

COLAB = "https://colab.research.google.com/github"


@pytest.fixture
def source(tmp_path, monkeypatch):
    for name in ("REPOSITORY", "REF_NAME", "BASE_REF", "SERVER_URL"):
        monkeypatch.delenv(f"GITHUB_{name}", raising=False)
    return write_tiny_book(tmp_path)


def test_build_then_rebuild_then_fail_twice(source, tmp_path, monkeypatch):
    first = run_jaxtutor("build", tmp_path)
    assert first.returncode == 0, first.stderr
    page = tmp_path / "_build/html/notebooks/01_tiny.html"
    html = page.read_text(encoding="utf-8")
    assert "answer: 42" in html and f"Outputs from {probe_environment()}" in html
    assert "Upload notebook" in html and "colab.research" not in html and "_set_up" not in html

    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    replace_in(source, "Some prose", "New prose")
    second = run_jaxtutor("build", tmp_path)
    assert "ran in" in first.stdout and "ran in" not in second.stdout
    html = page.read_text(encoding="utf-8")
    assert "New prose" in html and f"{COLAB}/owner/name/blob/main/notebooks/01_tiny.ipynb" in html

    replace_in(source, "New prose", "[A link](nowhere.md)")
    for _ in range(2):
        broken = run_jaxtutor("build", tmp_path)
        assert broken.returncode == 1 and "nowhere" in broken.stderr
        assert "Traceback" not in broken.stderr


@pytest.mark.parametrize("part", ["jax", "jaxlib", "backend", "hardware"])
def test_the_cache_is_not_shared_between_environments(tmp_path, monkeypatch, part):
    here, other = execution.cache_folder(tmp_path), replace(probe_environment(), **{part: "other"})
    assert execution.cache_folder(tmp_path) == here
    monkeypatch.setattr(execution, "probe_environment", lambda: other)
    assert execution.cache_folder(tmp_path) != here


@pytest.mark.parametrize(
    "remote, found",
    [
        ("git@github.com:owner/name.git", True),
        ("https://user:secret@github.com/owner/name", True),
        ("https://example.org/github.com/owner/name.git", False),
    ],
)
def test_colab_links_come_only_from_a_github_remote_that_holds_them(
    source, tmp_path, remote, found
):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "01_tiny.ipynb").touch()
    for arguments in (["init", "-b", "trunk"], ["remote", "add", "origin", remote]):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert colab_folder(tmp_path) is None
    subprocess.run(["git", "add", "."], cwd=tmp_path, check=True)
    assert colab_folder(tmp_path) == (f"{COLAB}/owner/name/blob/trunk/notebooks" if found else None)


def test_the_setting_comes_first_and_must_be_github(source, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "other/other")
    (tmp_path / "_config.yml").write_text("repository: {url: 'https://github.com/a/b', branch: c}")
    assert colab_folder(tmp_path) == f"{COLAB}/a/b/blob/c/notebooks"
    replace_in(tmp_path / "_config.yml", "github.com", "example.org")
    with pytest.raises(Problem, match="must be a GitHub address"):
        colab_folder(tmp_path)
