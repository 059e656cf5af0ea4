"""No skip goes unseen: a run lists what it skipped, and a later one can be made to run it all."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from tiny_book import ROOT

TESTS = """
import pytest

@pytest.mark.parametrize("text", ["a @ b\\n::[c]", "fine"])
def test_cases(text):
    if text != "fine":
        pytest.skip("needs flax")

@pytest.mark.skip(reason="needs torch")
def test_marked(): pass

def test_no_reason():
    pytest.importorskip("no_such_module")

@pytest.mark.extras
def test_partial(): pass
"""
WHOLE_FILE = "import pytest\npytest.importorskip('no_such_module', reason='needs flax')"
FLAX = {"test_cases", "test_whole.py"}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_some.py").write_text(TESTS)
    (tmp_path / "tests" / "test_whole.py").write_text(WHOLE_FILE)
    shutil.copy(ROOT / "conftest.py", tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = extras")

    def run(*arguments, require=""):
        env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        env |= {"JAXTUTOR_REQUIRE": require, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


@pytest.mark.parametrize(
    "require, refused",
    [
        ("flax browser", FLAX),
        ("all but torch", FLAX | {"test_no_reason"}),
        ("all", FLAX | {"test_no_reason", "test_marked"}),
    ],
)
def test_a_required_test_fails_if_it_skips(run, require, refused):
    report = run(require=require)
    assert set(re.findall(r"(?m)^(?:FAILED|ERROR) tests/(?:test_some.py::)?([\w.]+)", report)) == (
        refused
    )


def test_a_parallel_run_lists_just_what_is_left_to_check(run, tmp_path):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path / "tests")
    assert "2 passed, 4 skipped" in run("-p", "xdist.plugin", "-n", "1", "--dist", "loadgroup")
    (tmp_path / "tests" / "test_some.py").write_text(re.sub(r"pytest\.\w*skip\(", "str(", TESTS))
    (tmp_path / "tests" / "test_whole.py").write_text("def test_inside(): pass")
    report = run("--noconftest", "@.pytest_cache/d/jaxtutor/incomplete.txt")
    assert "collected 5 items" in report and "4 passed, 1 skipped" in report
