"""Part V's libraries: the command that adds them, and what `doctor` says when one is unfit."""

import os
import tomllib
from importlib.metadata import version

import pytest
from tiny_book import BOOK, ROOT

from jaxtutor.doctor import Findings, advise, report
from jaxtutor.environment import Environment
from jaxtutor.extras import LIBRARIES, command_to_add
from jaxtutor.libraries import import_failures
from jaxtutor.libraries import tested_versions as pinned_versions


def findings(packages, unfit):
    jax = Environment("9.9", "9.9", "cpu", "a CPU")
    return Findings("Linux", {"jax": "9.9", "jaxlib": "9.9"} | packages, {}, [], jax, unfit)


def test_one_command_meets_the_needs_of_each_chapter(tmp_path):
    # No command adds `fcntl`, which is a part of Python everywhere but on Windows.
    needs = [chapter.needs for chapter in BOOK.chapters if chapter.needs not in ([], ["fcntl"])]
    commands = {command_to_add(modules, ROOT) for modules in needs}
    assert commands == {"make torch", "make libraries"}
    assert command_to_add(["flax"], tmp_path).endswith('"jaxtutor[libraries]"')


def test_a_uv_tool_is_not_told_to_use_pip(tmp_path, monkeypatch):
    (tmp_path / "uv-receipt.toml").touch()
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    assert command_to_add(["flax"], tmp_path).startswith('uv tool install ".[libraries]"')


def test_the_extra_holds_every_library():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extra = {line.partition(">")[0] for line in project["optional-dependencies"]["libraries"]}
    assert set(LIBRARIES) <= extra


def test_the_tested_versions_are_those_for_this_python():
    assert pinned_versions()["jax"] == version("jax")


def test_the_tested_versions_follow_the_python_that_is_examined():
    assert pinned_versions("3.11.7")["jax"] != pinned_versions("3.13.0")["jax"]


def test_only_installed_libraries_that_fail_are_reported(tmp_path, monkeypatch):
    (tmp_path / "flax").mkdir()
    (tmp_path / "flax" / "__init__.py").write_text("")  # Only `flax.nnx` fails, as in Colab.
    (tmp_path / "flax" / "nnx.py").write_text("raise ImportError('no mutable_array\\nin jax')")
    (tmp_path / "equinox.py").write_text("")
    (tmp_path / "diffrax.py").write_text("import os; os._exit(3)")
    (tmp_path / "blackjax.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert import_failures(["flax", "equinox", "diffrax", "numpy"]) == {
        "flax": "ImportError: no mutable_array",
        "diffrax": "its process crashed",
    }


def test_doctor_names_an_unfit_library_and_a_set_that_works():
    pins = pinned_versions()
    packages = {"flax": pins["flax"], "jax-cuda13-plugin": "9.9"}
    text = report(findings(packages, {"flax": "ImportError: gone"}))
    assert f"flax {pins['flax']} does not import with JAX 9.9: ImportError: gone" in text
    assert f"orbax-checkpoint {pins['orbax-checkpoint']}" in text and "JAX is ready" not in text
    jax = pins["jax"]
    assert text.endswith(f"pip install jax=={jax} jaxlib=={jax} jax-cuda13-plugin=={jax}")


@pytest.mark.parametrize("name", ["flax", "dm-haiku"])
def test_doctor_suggests_an_upgrade_where_the_pins_cannot_help(name):
    advice = advise(findings({"dm-haiku": "0.1"} | pinned_versions(), {name: "ImportError"}))
    assert advice[-1].endswith(f"pip install --upgrade {name}")
