"""Each notebook finds, or installs, all that it imports on each of Colab's three runtimes."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import version

import pytest
from nbformat.v4 import new_code_cell
from tiny_book import BOOK, ROOT

from jaxtutor.extras import LIBRARIES
from jaxtutor.helpers.install import install_if_missing
from jaxtutor.work.notebook_files import code_cells, read_notebook

RUNTIMES = tomllib.loads((ROOT / ".ci" / "colab-runtimes.toml").read_text(encoding="utf-8"))


def with_late_imports_last(cells):
    """The set-up cell is one function. What the functions inside it import is needed only later."""
    (set_up,) = (cell for cell in cells if "set-up" in cell.metadata.get("tags", []))
    tree, late = ast.parse(set_up.source), []
    for outer in tree.body:
        for node in ast.walk(outer):
            if isinstance(node, ast.FunctionDef) and node is not outer:
                late += [n for n in ast.walk(node) if isinstance(n, ast.Import | ast.ImportFrom)]
                node.body = [ast.Pass()]
    first, last = (new_code_cell(ast.unparse(part)) for part in (tree, ast.Module(late, [])))
    return [*(first if cell is set_up else cell for cell in cells), last]


def unmet_imports(cells):
    """List (runtime, module) for each import that the runtime lacks and no cell above installs."""
    everywhere, unmet = {*RUNTIMES["all"], *sys.stdlib_module_names}, set()
    for cell in cells:
        imported = set()
        for node in ast.walk(ast.parse(re.sub(r"(?m)^%.*$", "", cell.source))):
            match node:
                case ast.Import(names=aliases):
                    imported |= {alias.name.split(".")[0] for alias in aliases}
                case ast.ImportFrom(module=module):
                    imported.add(module.split(".")[0])
                case ast.Call(func=ast.Name(id="install_if_missing"), args=[packages]):
                    assert cell.metadata.tags == ["install"], "the reader must see this cell"
                    packages = ast.literal_eval(packages)
                    assert all(re.fullmatch(r"[\w-]+==[\d.]+", p) for p in packages.values())
                    everywhere |= {module.split(".")[0] for module in packages}
        for runtime, own in RUNTIMES["only"].items():
            unmet |= {(runtime, name) for name in imported - everywhere - set(own)}
    return sorted(unmet)


@pytest.mark.parametrize("chapter", BOOK.chapters, ids=lambda chapter: chapter.name)
def test_every_import_is_met_on_every_runtime(chapter):
    cells = code_cells(read_notebook(chapter.notebook))
    assert unmet_imports(with_late_imports_last(cells)) == []


def test_an_install_counts_only_for_the_cells_below_it():
    use = new_code_cell("def f():\n    import os, cv2.data")
    install = new_code_cell('install_if_missing({"cv2": "a==1"})', metadata={"tags": ["install"]})
    assert unmet_imports([use, install]) == [("tpu", "cv2")]
    assert unmet_imports([install, use]) == []


@pytest.fixture
def pip(monkeypatch, tmp_path):
    """Stand in for Colab and pip: note each command, mend `unfit`, and refuse `nowhere`."""
    monkeypatch.setitem(sys.modules, "google.colab", None)
    (package := tmp_path / "unfit").mkdir()
    (package / "part.py").write_text("edition = 'old'")
    (package / "__init__.py").write_text("from unfit.part import edition")
    (package / "api.py").write_text("raise AttributeError")  # As in Flax, only a part fails.
    monkeypatch.syspath_prepend(tmp_path)
    commands = []

    def run(command, **options):
        commands.append(command)
        (package / "part.py").write_text("edition = 'newer'")
        (package / "api.py").write_text("")
        (tmp_path / "absent.py").write_text("")
        return subprocess.CompletedProcess(command, "nowhere==1" in command, "", "No network")

    monkeypatch.setattr(subprocess, "run", run)
    yield commands
    for name in ("absent", "unfit", "unfit.api", "unfit.part"):
        sys.modules.pop(name, None)


def test_nothing_is_run_when_all_is_present(pip):
    install_if_missing({"json": "json==1"})
    assert pip == []


def test_what_is_absent_or_unfit_is_installed_at_once_and_jax_is_held(pip):
    install_if_missing({"json": "json==1", "absent": "absent==2", "unfit.api": "unfit==3"})
    held = [f"{name}=={version(name)}" for name in ("jax", "jaxlib", "numpy")]
    assert [command[-5:] for command in pip] == [["absent==2", "unfit==3", *held]]
    assert __import__("unfit").edition == "newer"  # With no restart.


def test_a_failed_install_says_why(pip):
    with pytest.raises(RuntimeError, match="Could not install .*nowhere==1.*:\nNo network"):
        install_if_missing({"nowhere": "nowhere==1"})


def test_a_library_that_is_still_unfit_is_named_with_the_jax_that_it_met(pip):
    with pytest.raises(ImportError, match=f"late==1 .* not import with jax=={version('jax')}"):
        install_if_missing({"late": "late==1"})


def test_the_books_own_environment_is_told_the_command_and_left_alone(pip, monkeypatch):
    monkeypatch.delitem(sys.modules, "google.colab")
    with pytest.raises(ModuleNotFoundError, match="needs a working absent. Run `make libraries`"):
        install_if_missing({"json": "json==1", "absent": "absent==2"})
    assert pip == []


def test_install_cells_name_the_versions_that_the_book_pins():
    pins = (ROOT / "requirements.txt").read_text(encoding="utf-8").split()
    texts = "".join(chapter.text for chapter in BOOK.chapters)
    named = re.findall(rf'": "((?:{"|".join(LIBRARIES)})==[\d.]+)"', texts)
    assert named and [pin for pin in named if pin not in pins] == []
