"""Runs inside a saved notebook's kernel, and writes down each verdict."""

import json
from dataclasses import asdict
from typing import Any

import jaxtutor
from jaxtutor.grading.verdict import Verdict


def record_checks(shell: Any, log: str) -> None:
    """Stand in for `check`, so that today's grader marks a notebook of any edition."""
    grade = jaxtutor.check

    def check(name: str, fn: object) -> Verdict:
        verdict = grade(name, fn)
        with open(log, "a", encoding="utf-8") as file:
            print(json.dumps(asdict(verdict)), file=file)
        return verdict

    def replace_bundled_check(*_: object) -> None:
        bundled = shell.user_ns.get("check")
        if getattr(bundled, "__qualname__", "").startswith("_set_up."):
            shell.user_ns["check"] = check

    jaxtutor.check = shell.user_ns["check"] = check
    shell.events.register("pre_run_cell", replace_bundled_check)
