"""`jaxtutor audit`, run as a reader runs it."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from audit_running import FAULTY, ROOT, run

pytestmark = pytest.mark.usefixtures("folder")

# Its output depends on every generator, on how it was started, and on a setting made before JAX's.
TELLTALE = """\
import os, random, sys
os.environ["JAX_ENABLE_X64"] = "1"
import jax, numpy as np
random.seed(0), np.random.seed(0)

def step(w, key):
    print("traced")
    return w + jax.random.normal(key, (3,)), w.sum()

step, w = jax.jit(step, donate_argnums=0), jax.numpy.zeros(3)
for key in jax.random.split(jax.random.key(0), 20):
    old, (w, total) = w, step(w, key)
print(w.tolist(), w.dtype, old.is_deleted(), random.random(), np.random.rand())
print(__name__, __file__, sys.argv, sys.path[0], input())
open("runs.txt", "a").write("once ")
"""


@pytest.mark.anystack
def test_a_clean_program_does_just_what_it_would_have_done():
    arguments = ("train.py", "--json", "-m", "a b")
    plain = run(TELLTALE, *arguments, command=[sys.executable])
    audited = run(TELLTALE, *arguments)
    output, report = audited.stdout.split("\njaxtutor audit: ")
    assert (audited.returncode, output, audited.stderr) == (0, plain.stdout, plain.stderr)
    assert "float64" in output and Path("runs.txt").read_text() == "once once "
    assert report.startswith("no findings") and "calls to JAX: NaNs," in report
    assert sorted(os.listdir()) == ["runs.txt", "train.py"]


def test_a_finding_has_a_place_evidence_a_fix_and_a_section():
    result = run(FAULTY)
    assert result.returncode == 1
    for part in ("1. train.py:2: ", "jnp.ones(3)[5]", "index 5, in an axis of length 3", "Fix: "):
        assert part in result.stdout
    assert f"Python {platform.python_version()}" in result.stdout
    assert f"JAX {jax.__version__}" in result.stdout
    assert "Read: " in result.stdout and "[index-out-of-bounds]" in result.stdout


def test_json_is_alone_on_standard_output():
    noisy = "import atexit, os\nos.write(1, b'raw')\natexit.register(print, 'last')\n"
    result = run(FAULTY + noisy, "--json", "train.py")
    report = json.loads(result.stdout)
    (finding,) = report["findings"]
    assert (result.returncode, report["format"], report["program"]) == (1, 1, "finished")
    assert (finding["id"], finding["line"]) == ("index-out-of-bounds", 2)
    assert Path(finding["file"]).samefile("train.py")
    assert all(finding[name] for name in ("title", "evidence", "cause", "fix", "section"))
    assert all(word in result.stderr for word in ("read", "raw", "last"))


def test_a_failure_shows_its_traceback_an_answer_and_the_findings_so_far():
    result = run(FAULTY + "import jax\njax.jit(lambda x: 1 if x else 0)(1.0)\n")
    traceback, answer = result.stderr.split("jaxtutor explain: ")
    assert result.returncode == 3
    assert 'train.py", line 4' in traceback and "TracerBoolConversionError" in traceback
    assert str(ROOT / "jaxtutor") not in traceback and "Fix: " in answer
    assert "1 finding before the program failed" in result.stdout


def test_an_error_that_is_not_jaxs_gets_no_answer():
    result = run("import jax\njax.jit(lambda: {}['qzx'])()\n")
    assert result.returncode == 3 and "KeyError" in result.stderr
    assert "jaxtutor explain" not in result.stderr


def test_a_module_is_run_as_python_would_and_an_accepted_finding_passes():
    Path("lab").mkdir()
    Path("lab/__init__.py").write_text("")
    Path("lab/data.py").write_text(FAULTY.rstrip() + "  # audit: ok\n")
    Path("lab/__main__.py").write_text("import sys\nfrom . import data\nprint(sys.argv[1:])\n")
    result = run("", "-m", "lab", "--seconds", "x")
    assert result.returncode == 0
    assert "['--seconds', 'x']" in result.stdout and "1 accepted by a comment" in result.stdout


def test_a_notebook_is_audited_without_jupyter_and_installs_nothing():
    cells = [
        "!pip install jax==0.4.1\n%matplotlib inline\nimport jax, jax.numpy as jnp\n!touch ran",
        "%%time\nkey = jax.random.key(0)\nx = jax.random.normal(key, (3,))\nx.at[0].set(7)",
        "\nfor _ in range(1):\n    %time y = x + jax.random.normal(key, (3,))\nopen('data.txt')",
        "x = 1\n1 / 0",
    ]
    Path("lab").mkdir()
    Path("lab/data.txt").touch()
    notebook = [{"cell_type": "markdown", "source": "# x"}]
    notebook += [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    Path("lab/work.ipynb").write_text(json.dumps({"cells": notebook}), "utf-8-sig")
    result = run("", "--json", "lab/work.ipynb")
    report = json.loads(result.stdout)
    (finding,) = report["findings"]
    assert (finding["id"], finding["cell"], finding["line"]) == ("key-reuse", 3, 3)
    assert finding["file"].endswith("work.ipynb") and "line 3 of cell 2" in finding["evidence"]
    assert result.returncode == 3 and 'work.ipynb, cell 4", line 2' in result.stderr
    assert "    1 / 0" in result.stderr and "Array([" in result.stderr
    assert "lab/work.ipynb:cell 1:1, lab/work.ipynb:cell 1:4" in report["not_checked"][0]
    assert sorted(os.listdir("lab")) == ["data.txt", "work.ipynb"]


def test_a_notebooks_magics_do_what_they_do_in_ipython():
    cells = [
        "pip install optax",
        "%%writefile model.py\nimport jax\ncube = jax.jit(lambda x: x @ x @ x)",
        "import jax.numpy as jnp\nfrom model import cube\nx = jnp.eye(400)\n6 * 7",
        "%%timeit -n 1\nx = 0",
        "%timeit x = 0\nassert _ == 42 and x.ndim == 2",
        "t = %timeit -o cube(x)\nassert t.average > 0",
        "%time cube(x).block_until_ready()\n%time y = cube(x)  # no wait",
    ]
    notebook = [{"cell_type": "code", "source": cell} for cell in cells]
    Path("work.ipynb").write_text(json.dumps({"cells": notebook}))
    result = run("", "--json", "work.ipynb")
    listed = json.loads(result.stdout)["findings"]
    assert result.returncode == 1, result.stderr
    assert [(f["id"], f["cell"], f["line"]) for f in listed] == [
        ("async-timing", 6, 1),
        ("async-timing", 7, 2),
    ]
    assert listed[1]["code"] == "%time y = cube(x)  # no wait"


def test_a_run_that_could_not_be_checked_whole_has_its_own_status():
    code = "import sys, jax\nsys.settrace(lambda *_: None)\njax.jit(lambda x: x + 1)(1.0)\n"
    result = run(code)
    assert result.returncode == 4 and "no findings, but the audit is incomplete" in result.stdout
    checked, _, gaps = " ".join(result.stdout.split()).partition("Not checked: ")
    assert "stale globals" in gaps and "stale globals" not in checked and "NaNs" in checked


@pytest.fixture
def project(tmp_path):
    """An environment with our JAX and NumPy in it, and no `jaxtutor`."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], cwd=tmp_path, check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    for name in ("jax", "jaxlib", "numpy", "scipy", "ml_dtypes", "opt_einsum"):
        for found in Path(jax.__file__).parents[1].glob(f"{name}[.-]*"):
            (packages / found.name).symlink_to(found)
        (packages / name).symlink_to(Path(jax.__file__).parents[1] / name)
    return packages


def install(packages, name, code, from_folder):
    (packages / f"{name}.py").write_text(code)
    (about := packages / f"{name}_project-1.0.dist-info").mkdir()
    (about / "RECORD").write_text(f"{name}.py,,\n")
    if from_folder:
        (about / "direct_url.json").write_text('{"url": "file:///src", "dir_info": {}}')


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_it_runs_in_the_projects_own_environment_and_leaves_that_alone(project, monkeypatch):
    for name, from_folder in [("mine", True), ("named", False), ("theirs", False)]:
        install(project, name, FAULTY, from_folder)
    (project / "sitecustomize.py").write_text("print('their own start-up')")
    monkeypatch.setenv("VIRTUAL_ENV", str(Path("env").absolute()))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    before = set(project.iterdir())
    code = (
        "import importlib.util, mine, named, theirs\nassert not importlib.util.find_spec('typer')"
    )
    result = run(code, "--json", "--package", "named", "train.py")
    report = json.loads(result.stdout)
    assert [Path(f["file"]).name for f in report["findings"]] == ["mine.py", "named.py"]
    assert (
        "--package theirs" in report["not_checked"][0] and "train.py:1" in report["not_checked"][0]
    )
    assert (report["program"], report["jax"]) == ("finished", jax.__version__)
    assert Path(report["python"]).parents[1] == Path("env").absolute()
    assert "their own start-up" in result.stderr
    assert {path.name for path in set(project.iterdir()) - before} <= {"__pycache__"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_an_old_jax_is_refused_before_anything_runs(project):
    next(project.glob("jax-*.dist-info")).unlink()
    (about := project / "jax-0.7.2.dist-info").mkdir()
    (about / "METADATA").write_text("Name: jax\nVersion: 0.7.2\n")
    result = run("print('ran')", "--python", "env", "train.py")
    assert (result.returncode, result.stdout) == (2, "")
    assert "has JAX 0.7.2, and the auditor needs JAX 0.9 or later" in result.stderr


@pytest.mark.parametrize(
    ("code", "arguments", "status", "words"),
    [
        ("", ["absent.py"], 2, "cannot read absent.py: No such file"),
        ("", ["."], 2, "cannot read ."),
        ("", ["work.ipynb"], 2, "cannot read work.ipynb"),
        ("", ["--python", "absent", "train.py"], 2, "no Python at absent"),
        ("", ["-m", "absent"], 2, "no module named absent"),
        ("", ["-m", "json.absent"], 2, "no module named json.absent"),
        ("", ["--json"], 2, "give a script"),
        ("", ["--seconds", "0", "train.py"], 2, "above zero"),
        ("", ["--seconds", "soon", "train.py"], 2, "--seconds"),
        ("def f(:\n", [], 3, 'train.py", line 1'),
        ("print(1)", [], 4, "ran no JAX computation"),
        ("raise SystemExit(0)", [], 4, "ran no JAX computation"),
        ("raise SystemExit(1)", [], 3, "exited with status 1"),
        ("raise SystemExit('no data')", [], 3, "no data"),
    ],
)
def test_what_cannot_be_audited_gets_a_clear_message(code, arguments, status, words):
    result = run(code, *arguments)
    assert result.returncode == status
    assert words in result.stdout + result.stderr and "Traceback" not in result.stderr
