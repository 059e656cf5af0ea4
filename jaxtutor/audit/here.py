"""Audit some code that runs in this process, as `%%audit` does."""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jaxtutor.audit.report import Report
from jaxtutor.probe.session import Session


@contextmanager
def watching(namespace: dict[str, Any]) -> Iterator[Report]:
    """The report is whole once the block has ended. `namespace` may hold clocks from `time`."""
    record: dict[str, Any] = {}
    report = Report([record], sys.executable, platform.python_version())
    (session := Session(record.update)).begin(namespace)
    try:
        yield report
    except BaseException as error:
        report.ending = "stopped" if isinstance(error, KeyboardInterrupt) else "failed"
        raise
    finally:
        session.end(wait=report.ending == "finished")
