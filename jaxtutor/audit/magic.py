"""`%%audit`: run a notebook's cell, and report on it."""

import ast
from typing import Any

NAME = "audit"


def load(shell: Any) -> None:
    def audit(line: str, cell: str) -> Any:
        """Run this cell, and report the silent JAX faults in it."""
        return _audit(shell, line, cell)

    shell.register_magic_function(audit, "cell", NAME)


def unload(shell: Any) -> None:
    shell.magics_manager.magics["cell"].pop(NAME, None)


def _audit(shell: Any, line: str, cell: str) -> Any:
    from IPython.core.error import UsageError

    from jaxtutor.audit.here import watching

    if line.partition("#")[0].strip():
        raise UsageError("%%audit takes no options. Put the code on the lines below it.")
    blank = len(cell) - len(cell.lstrip("\n"))  # Keep the line numbers of the cell as it is shown.
    text = "\n" * (1 + blank) + shell.transform_cell(cell)
    file = shell.compile.cache(text, shell.execution_count)
    tree = ast.parse(text, file)
    last = tree.body[-1] if tree.body else None
    shown = ast.Expression(ast.Constant(None))
    if isinstance(last, ast.Expr) and not cell.rstrip().endswith(";"):
        shown, tree.body = ast.Expression(last.value), tree.body[:-1]
    report = None
    try:
        with watching(shell.user_ns) as report:
            report.names[file] = "cell"
            exec(compile(tree, file, "exec"), shell.user_ns)
            return eval(compile(ast.fix_missing_locations(shown), file, "eval"), shell.user_ns)
    finally:
        print(report)
