import os
import shutil
from types import SimpleNamespace

import pytest
from live_reader import PATIENCE, Reader
from served import serving


@pytest.fixture(scope="module")
def browser_options():
    """Readers have the back/forward cache, which Playwright and the headless shell turn off."""
    return {"ignore_default_args": ["--disable-back-forward-cache"], "args": ["--enable-bfcache"]}


@pytest.fixture(scope="session")
def live_book(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    shutil.copytree(site, folder / "_build" / "html")
    return folder


@pytest.fixture(scope="session")
def live_server(live_book, tmp_path_factory):
    """A server whose Python lacks Diffrax."""
    folder = tmp_path_factory.mktemp("python")
    (folder / "sitecustomize.py").write_text("import sys\nsys.modules['diffrax'] = None")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    with serving(live_book, "--live", env=os.environ | {"PYTHONPATH": path}) as (process, address):
        yield SimpleNamespace(process=process, address=address)


@pytest.fixture
def reader(context, live_book, live_server):
    """Someone new to the book, who has opened the printed address."""
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE * 1000)
    context.set_default_timeout(PATIENCE * 1000)
    shutil.rmtree(live_book / "my-work", ignore_errors=True)
    reader = Reader(context, live_book)
    reader.enter(live_server)
    yield reader
    expect.set_options(timeout=None)
