"""Audit chapters of the book, with each exercise's solution in the place of its stub.

    python tests/audit/audit_book.py [03_jit ...]

Every finding is printed for someone to read: many cells show a fault on purpose.
"""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from jaxtutor.audit.here import watching  # noqa: E402

SOLUTION = re.compile(r"<summary>Solution</summary>\s*```python\n(.*?)```", re.DOTALL)


def code_cells(notebook):
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    for cell, following in zip(cells, [*cells[1:], {"source": []}]):
        if cell["cell_type"] == "code":
            code = "".join(cell["source"])
            if "exercise" in cell["metadata"].get("tags", []):
                solution = SOLUTION.search("".join(following["source"]))[1]
                code = solution + code[code.rindex("\ncheck(") :]
            yield code


def audit_chapter(notebook):
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    set_up, *cells = code_cells(notebook)
    # The helpers and the grader stand where a library would.
    (helpers := Path("site-packages", "book.py").absolute()).parent.mkdir()
    helpers.write_text(set_up, "utf-8")
    helpers.with_name("book-1.dist-info").mkdir()
    exec(compile(set_up, helpers, "exec"), shell.user_ns)
    with contextlib.redirect_stdout(io.StringIO()), watching(shell.user_ns) as report:
        errors = [shell.run_cell(code, store_history=True).error_in_exec for code in cells]
    print(
        f"{notebook.stem}: {len(report.findings)} findings in {report.as_json()['calls']:,} calls"
    )
    for finding in report.as_json()["findings"]:
        print(f"  {finding['id']}: {finding['code']}\n      {finding['evidence']}")
    for problem in [*filter(None, errors), *report.gaps.items()]:
        print(f"  ! {problem!r:.300}")


def main(names):
    if len(names) == 1:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            return audit_chapter(ROOT / "notebooks" / f"{names[0]}.ipynb")
    for name in names or sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb")):
        subprocess.run([sys.executable, __file__, name], env=os.environ | {"MPLBACKEND": "agg"})


if __name__ == "__main__":
    main(sys.argv[1:])
