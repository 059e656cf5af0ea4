import os
from pathlib import Path

import pytest

from jaxtutor.problem import Problem
from jaxtutor.structure import Book

collect_ignore = ["saved"]  # Readers' notebooks, which are not for nbval.


def pytest_configure():
    # The sharding exercises need several devices, as their chapter has.
    import jax

    jax.config.update("jax_num_cpu_devices", 8)


@pytest.fixture(scope="session")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="needs browser: no Playwright")
    with sync_api.sync_playwright() as playwright:
        from jaxtutor.site.chromium import launch_chromium

        try:
            chromium = launch_chromium(playwright)
        except Problem as problem:
            pytest.skip(f"needs browser: {problem}")
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The folder that JAXTUTOR_SITE names, or else the whole book, rendered now.

    It is rendered from the stored outputs, since nbval is already executing every notebook.
    """
    if folder := os.environ.get("JAXTUTOR_SITE"):
        return Path(folder)
    from jaxtutor.site.build import render
    from jaxtutor.working_copy import write_copy

    write_copy(folder := tmp_path_factory.mktemp("book"))
    return render(Book(folder), stored=True)
