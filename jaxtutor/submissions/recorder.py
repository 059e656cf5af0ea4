"""The process that runs a reader's cells, grades their functions, and logs all that happens.

Each statement at the top of a cell, and each check, is a step. The log names a step before it
begins, so that one which hangs or crashes can be left out of the next run.
"""

import ast
import builtins
import getpass
import json
import os
import re
import sys
import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import psutil
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import jaxtutor
from jaxtutor.exercises import all_exercises
from jaxtutor.grading.verdict import Verdict

INSTALL = re.compile(r"\b(pip3?|conda|mamba|apt|apt-get)\b.*\b(install|uninstall|upgrade)\b")
WRAPPER = re.compile(r"\A\s*%%(time|capture) *$", re.MULTILINE)  # It makes a cell one statement.
SLOW_START = re.compile(r"\b(_set_up|install_if_missing)\(")


class AskedForInput(BaseException):
    """Not an `Exception`, so that a loop which asks until it gets a good answer ends too."""


class Shell(InteractiveShell):
    """IPython with nothing to show, nobody to ask, and no right to install a package."""

    recorder: "Recorder"
    depth = 0

    async def run_ast_nodes(self, nodelist: list[Any], *args: Any, **options: Any) -> bool:
        if self.depth:  # A magic runs a cell of its own.
            return await super().run_ast_nodes(nodelist, *args, **options)
        self.depth += 1
        try:
            for index, node in enumerate(nodelist):
                if self.recorder.begin(index, node):
                    failed = await super().run_ast_nodes([node], *args, **options)
                    if failed and not self.recorder.goes_on(node, options["result"]):
                        return True
            return False
        finally:
            self.depth -= 1

    def system(self, command: str) -> None:
        if not INSTALL.search(command):
            self.system_piped(command)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        return super().getoutput("" if INSTALL.search(cmd) else cmd, split, depth + 1)

    def _tee(self, channel: object) -> Any:
        return nullcontext()  # IPython would keep all that a cell prints.

    def do_nothing(self, *args: Any, **options: Any) -> tuple[None, None]:
        return None, None

    showtraceback = showsyntaxerror = enable_matplotlib = enable_gui = ask_exit = do_nothing  # type: ignore[assignment]


class Recorder:
    """Stands in for `check`, so that today's grader marks a notebook of any edition.

    An exercise's function is graded as soon as a cell has defined it, whether or not the cell
    checks it. So neither a later crash nor a later use of its name costs the mark.
    """

    def __init__(self, shell: Shell, log: str, names: list[str], left_out: list[str]) -> None:
        self.shell, self.names, self.left_out, self.grade = shell, names, left_out, jaxtutor.check
        self.log = os.open(log, os.O_WRONLY | os.O_APPEND)
        self.graded: dict[str, object] = {}  # Each exercise's own function, when last graded.
        self.failing: set[str] = set()
        self.cell: dict[str, Any] = {}
        self.where = ""
        self.gaps = 0  # Statements that were left out, or cut short by a question.
        jaxtutor.check = shell.user_ns["check"] = self.check
        builtins.input = getpass.getpass = sys.breakpointhook = self.ask
        shell.recorder = self

    def write(self, kind: str, **facts: object) -> None:
        os.write(self.log, f"{json.dumps({'kind': kind, **facts})}\n".encode())

    def ask(self, *args: Any, **options: Any) -> str:
        self.write("asked", where=self.where)
        raise AskedForInput

    def step(self, key: str, where: str, slow: bool = False) -> bool:
        """Log the start of a step, and say whether to take it."""
        self.where = where
        self.write("step", key=key, where=where, slow=slow)
        return key not in self.left_out

    def begin(self, index: int, node: ast.stmt) -> bool:
        bundled = self.shell.user_ns.get("check")
        if getattr(bundled, "__qualname__", "").startswith("_set_up."):
            self.shell.user_ns["check"] = self.check
        slow = isinstance(node, ast.Import | ast.ImportFrom) or (
            isinstance(node, ast.Assign | ast.Expr)
            and bool(SLOW_START.match(ast.unparse(node.value)))
        )
        label = self.cell["label"]
        taken = self.step(f"{label}: {index}", f"{label}, line {node.lineno}", slow)
        self.gaps += not taken
        return taken

    def goes_on(self, node: ast.stmt, result: Any) -> bool:
        """Log a statement's error. It ends the cell, unless it would not have for the reader."""
        error = result.error_in_exec or result.error_before_exec
        result.error_in_exec = result.error_before_exec = None
        imports = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        imports += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        in_colab = isinstance(error, ModuleNotFoundError) and error.name in (
            "google",
            "google.colab",
        )
        if not isinstance(error, AskedForInput):
            self.log_error(error, imports)
        if in_colab or isinstance(error, AskedForInput):
            self.gaps += 1
            return True
        return self.cell["spare"] or bool(self.gaps) and isinstance(error, NameError)

    def log_error(self, error: BaseException, imports: list[str]) -> None:
        text = ""
        with suppress(Exception):
            text = str(error).strip().partition("\n")[0][:200]
        name, label = type(error).__name__, self.cell["label"]
        self.write("error", label=label, name=name, text=text, imports=imports)

    def run(self, cell: dict[str, Any]) -> None:
        self.cell, before, gaps = cell, dict(self.shell.user_ns), self.gaps
        self.step(f"{cell['label']}: reading", cell["label"])
        if f"{cell['label']}: reading" in self.left_out:
            return
        if error := self.shell.run_cell(WRAPPER.sub("#", cell["source"])).error_before_exec:
            self.log_error(error, [])
        if self.gaps > gaps and cell["original"]:  # It supplies what the edit did not get to.
            own = {k: v for k, v in self.shell.user_ns.items() if before.get(k, before) is not v}
            label = f"the book's version of {cell['label']}"
            self.run(cell | {"label": label, "source": cell["original"], "original": ""})
            self.shell.user_ns.update(own)
        self.cell = cell
        for name in self.names:
            if callable(fn := self.shell.user_ns.get(name)) and fn is not self.graded.get(name):
                self.step(f"{cell['label']}: grading", cell["label"])
                self.check(name, fn)

    def judge(self, name: str, fn: object, own: bool) -> Verdict:
        key = f"{self.cell['label']}: check {name}" + ("" if own else f" in {self.where}")
        if key in self.left_out:
            return Verdict(name, "failed", f"{name}: not right yet. It hangs, or crashes Python.")
        self.write("check", key=key, where=f"{self.cell['label']}, in the check of {name}")
        try:
            return self.grade(name, fn)
        except (AskedForInput, KeyboardInterrupt):
            return Verdict(name, "failed", f"{name}: not right yet. It waits for the keyboard.")
        finally:
            self.write("checked")

    def check(self, name: str, fn: object) -> Verdict:
        own = isinstance(name, str) and fn is self.shell.user_ns.get(name)
        verdict = self.judge(name, fn, own)
        if own:
            self.graded[name] = fn
            self.failing.discard(name)
            if "raised:" in verdict.message:
                self.failing.add(name)
        self.write("verdict", **asdict(verdict), own=own)
        return verdict

    def finish(self) -> None:
        """Regrade what raised an error: it may use a name that is defined further down."""
        self.cell = {"label": "the last grading"}
        for name in sorted(self.failing.intersection(self.names)):
            self.step("the last grading", "the last grading")
            if verdict := self.judge(name, self.graded[name], own=True):
                self.write("verdict", **asdict(verdict), own=True)
        self.write("finished")


def end_with(command: int) -> None:
    """Do not spin for ever if the command is killed."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(command)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)


def main(orders: str) -> None:
    given = json.loads(Path(orders).read_bytes())
    threading.Thread(target=end_with, args=[given["command"]], daemon=True).start()
    # Otherwise a compiled loop that never ends would hang some later step, and not its own.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    all_exercises()  # Loading them is not the reader's time.
    config = Config(HistoryManager={"enabled": False})
    shell = Shell.instance(config=config, ast_node_interactivity="none")
    for magic in ("pip", "conda", "mamba", "micromamba", "uv"):
        shell.register_magic_function(lambda line: None, magic_name=magic)
    shell.run_line_magic("load_ext", "jaxtutor")  # A live page has its magics unasked.
    recorder = Recorder(shell, given["log"], given["names"], given["left_out"])
    os.dup2(1, 2)  # Only a failure to start is worth keeping.
    for cell in given["cells"]:
        recorder.run(cell)
    recorder.finish()
    os._exit(0)  # Without waiting for the reader's threads.
