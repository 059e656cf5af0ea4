"""Imports point one way, and are declared. The rules are in pyproject.toml."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_book import ROOT


def run_tool(name, *arguments, cwd=ROOT):
    command = [Path(sys.executable).with_name(name), *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("command", ["lint-imports --no-cache", "deptry ."])
def test_the_package_keeps_to_the_rules(command):
    result = run_tool(*command.split())
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_rules_catch_each_way_of_breaking_them(tmp_path):
    shutil.copytree(ROOT / "jaxtutor", tmp_path / "jaxtutor")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    faults = "from jaxtutor import cli\nfrom .. import site\nimport jupytext\nimport zmq\n"
    (tmp_path / "jaxtutor" / "helpers" / "stray.py").write_text(faults)
    pairs = [("notebooks", "serve"), ("work", "notebooks"), ("site", "submissions")]
    for importer, imported in [*pairs, ("errors", "audit")]:
        (tmp_path / "jaxtutor" / importer / "stray.py").write_text(f"import jaxtutor.{imported}")
    (tmp_path / "jaxtutor" / "audit" / "stray.py").write_text("import jaxtutor.errors")
    report = run_tool("lint-imports", "--no-cache", cwd=tmp_path).stdout
    for target in ("jaxtutor.cli", "jaxtutor.site", "jupytext"):
        assert f"jaxtutor.helpers.stray -> {target}" in report
    for importer, imported in pairs:
        assert f"jaxtutor.{importer}.stray -> jaxtutor.{imported}" in report
    assert "even within a layer BROKEN" in report
    assert "'zmq' imported but" in run_tool("deptry", ".", "--no-ansi", cwd=tmp_path).stderr
