"""Which Python `--python` and the active environment choose."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from jaxtutor.interpreter import choose_python, environment_for
from jaxtutor.problem import Problem


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """A virtual and a conda environment in the current folder, neither of them active."""
    venv.create(tmp_path / "my venv", symlinks=True)
    (tmp_path / "conda" / "conda-meta").mkdir(parents=True)
    (tmp_path / "conda" / "bin").mkdir()
    (tmp_path / "conda" / "bin" / "python").symlink_to(Path(sys.executable).resolve())
    monkeypatch.chdir(tmp_path)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def activate(monkeypatch, name, folder):
    monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)


@pytest.mark.parametrize("given", ["my venv", "my venv/bin", "my venv/bin/python", "~/my venv"])
def test_a_path_stays_inside_its_environment(given, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    activate(monkeypatch, "CONDA_PREFIX", tmp_path / "conda")
    assert choose_python(given) == tmp_path / "my venv/bin/python"


def test_a_name_is_found_on_the_path_despite_a_folder_of_that_name(tmp_path, monkeypatch):
    (tmp_path / "python3").mkdir()
    activate(monkeypatch, "VIRTUAL_ENV", tmp_path / "my venv")
    assert choose_python("python3") == tmp_path / "my venv/bin/python3"


def test_the_default_is_the_environment_that_was_activated_last(tmp_path, monkeypatch):
    assert choose_python(None) == Path(sys.executable)
    for name, folder in [("VIRTUAL_ENV", "my venv"), ("CONDA_PREFIX", "conda")] * 2:
        activate(monkeypatch, name, tmp_path / folder)
        assert choose_python(None) == tmp_path / folder / "bin/python"


def test_a_deleted_environment_is_passed_over_aloud(tmp_path, monkeypatch, capsys):
    activate(monkeypatch, "VIRTUAL_ENV", tmp_path / "gone")
    assert choose_python(None) == Path(sys.executable)
    assert "ignoring VIRTUAL_ENV" in capsys.readouterr().err


@pytest.mark.parametrize("given", ["", "nothing", "conda/conda-meta", "echo", "false", "notes.txt"])
def test_what_is_no_python_is_refused(given):
    Path("notes.txt").write_text("words")
    with pytest.raises(Problem, match="(?i)python"):
        choose_python(given)


def test_a_script_given_by_mistake_is_not_started():
    Path("train.py").write_text("#!/bin/sh\ntouch started\n")
    Path("train.py").chmod(0o755)
    with pytest.raises(Problem, match="is a program"):
        choose_python("./train.py")
    assert not Path("started").exists()


def test_a_child_that_starts_python_by_name_stays_in_the_environment(tmp_path):
    variables = environment_for(choose_python("my venv"))
    command = ["python", "-c", "import sys; print(sys.prefix)"]
    prefix = subprocess.check_output(command, env=variables, text=True).strip()
    assert prefix == variables["VIRTUAL_ENV"] == str(tmp_path / "my venv")
