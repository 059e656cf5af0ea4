import os

import pytest
from audit_running import ROOT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder to work in, with no environment active."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("JAXTUTOR_AUDIT_STRICT", "1")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
