"""A job runs the caller's own code in a new process, and that process never outlives the call."""

import os
import time

import psutil
import pytest

from jaxtutor.helpers.jobs import run_job

pytest.importorskip("cloudpickle", reason="needs cloudpickle: not installed")


def test_a_job_has_the_callers_definitions_and_only_the_cpu(capsys, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "tpu")

    class Box:
        factor = 3

    def job(n):
        print("größe", n)
        return Box.factor * n, os.environ["JAX_PLATFORMS"], os.getpid()

    result, platforms, pid = run_job(job, 2)
    assert (result, platforms) == (6, "cpu") and pid != os.getpid()
    assert capsys.readouterr().out == "[job] größe 2\n"


def test_a_killed_job_runs_nothing_more(capsys, tmp_path):
    def job():
        try:
            for step in range(5):
                (tmp_path / str(step)).touch()
                print(f"step {step}")
        finally:
            (tmp_path / "tidied").touch()

    assert run_job(job, kill_at="step 1") is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1"]
    assert capsys.readouterr().out == "[job] step 0\n[job] step 1\nThe job was killed.\n"


@pytest.mark.parametrize(
    ("job", "options", "error", "words"),
    [
        (lambda: 1 / 0, {"kill_at": "step"}, RuntimeError, "ZeroDivisionError"),
        (lambda: os._exit(0), {}, RuntimeError, "exit code 0"),
        (lambda: 1, {"kill_at": "step"}, ValueError, "never printed 'step'"),
        (lambda: time.sleep(60), {"timeout": 0.2}, TimeoutError, "0.2 seconds"),
    ],
)
def test_a_failure_is_named_and_leaves_no_process(job, options, error, words):
    before = set(psutil.Process().children())
    with pytest.raises(error, match=words):
        run_job(job, **options)
    assert set(psutil.Process().children()) <= before
