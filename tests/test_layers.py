"""Imports point one way, and are declared. The rules are in pyproject.toml."""

import ast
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
    pairs.append(("probe", "problem"))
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


def test_the_probe_imports_only_the_standard_library_jax_and_numpy():
    """Nor may it name `jaxtutor`, which is not installed where it runs."""
    imported = set()
    for file in (ROOT / "jaxtutor" / "probe").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    packages = {name.partition(".")[0] for name in imported}
    assert packages - sys.stdlib_module_names == {"jax", "numpy"}
