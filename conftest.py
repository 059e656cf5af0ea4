"""Makes `pytest --nbval` check this book's notebooks. It needs nothing but pytest and nbval."""

import importlib.util
import os
import shutil
from collections.abc import Generator
from typing import Any

import pytest


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "notebook: a notebook's cell, compared by nbval")
    config.addinivalue_line("markers", "xdist_group: tests that one process runs, in order")
    # Otherwise a kernel that the user installed as "python3" would stand in for this environment.
    if getattr(config.option, "nbval", False) and not config.option.nbval_kernel_name:
        config.option.nbval_current_env = True


def unmet_needs(notebook: Any) -> list[str]:
    """List the modules that a notebook needs, and will neither find nor install."""
    installs = any("install" in cell.metadata.get("tags", []) for cell in notebook.cells)
    if installs and importlib.util.find_spec("jaxtutor") is None:  # As in Colab.
        return []
    needs = notebook.metadata.get("jaxtutor", {}).get("needs", [])
    return [name for name in needs if importlib.util.find_spec(name) is None]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    for item in items:
        if hasattr(item, "cell"):
            item.add_marker("notebook")
            item.add_marker(pytest.mark.xdist_group(item.path.stem))  # They share a kernel.
            if missing := unmet_needs(item.parent.nb):
                item.add_marker(pytest.mark.skip(reason=f"needs {missing[0]}: not installed"))
            compiles = "compiler" in item.cell.metadata.get("tags", [])
            if compiles and not shutil.which(os.environ.get("CXX") or "c++"):
                item.add_marker(pytest.mark.skip(reason="needs c++: not installed"))


def pytest_runtest_call(item: Any) -> None:
    """Mask only what this one cell declares: timings, device names and the like."""
    if hasattr(item, "cell"):
        item.parent.sanitize_patterns = dict.fromkeys(item.cell.metadata.get("masks", []), "MASKED")


def refuse_skip(report: Any) -> Any:
    """With JAXTUTOR_REQUIRE="torch browser", a skip that says "needs torch" is a failure.

    With "all", so is every skip, and with "all but torch", every other one.
    """
    if report.skipped and not hasattr(report, "wasxfail"):
        names = os.environ.get("JAXTUTOR_REQUIRE", "").split()
        named = any(f"needs {name}" in str(report.longrepr) for name in set(names) - {"all", "but"})
        if named != ("all" in names):
            report.outcome, report.longrepr = "failed", f"must not be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, Any]:
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, Any]:
    """A whole file can skip itself while it is imported."""
    return refuse_skip((yield))
