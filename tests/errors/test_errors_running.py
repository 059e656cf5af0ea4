"""`jaxtutor explain -- COMMAND`: the program runs as it would alone, and keeps its status."""

import json
import os
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

from jaxtutor.errors import stream
from jaxtutor.errors.matcher import explain_failure
from jaxtutor.errors.running import run_command

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a shell")

ERROR = "TypeError: JAX arrays are immutable and do not support in-place item assignment."
EXPLAIN = [sys.executable, "-m", "jaxtutor", "explain"]


def explain(*arguments, **options):
    done = subprocess.run([*EXPLAIN, *arguments], capture_output=True, text=True, **options)
    return done.returncode, done.stdout, done.stderr


def test_a_healthy_run_is_left_as_it_is():
    script = 'cat; echo "$@" >&2'
    result = explain("--", "sh", "-c", script, "sh", "--json", "--", "a  $b", input=ERROR)
    assert result == (0, ERROR, "--json -- a  $b\n")


def test_a_failure_is_explained_and_keeps_its_status():
    status, out, shown = explain("--", "sh", "-c", f"echo step 1; echo '{ERROR}' >&2; exit 7")
    assert (status, shown) == (7, f"{ERROR}\n")
    assert out.startswith("step 1\n") and "Cause:" in out


def test_json_has_standard_output_to_itself():
    status, out, shown = explain("--json", "--", "sh", "-c", f"echo '{ERROR}'; exit 3")
    report = json.loads(out)
    assert (status, report["status"], shown) == (3, 3, f"{ERROR}\n")
    assert report["matches"][0]["id"] == "item-assignment"


@pytest.mark.parametrize(
    "command, status, words",
    [
        (["no-such-program"], 127, "no such command"),
        ([__file__], 126, "Permission denied"),
        (["sh", "-c", "echo my gradient is NaN; exit 2"], 2, "no traceback"),
        (["sh", "-c", f"echo '{ERROR}'; kill -KILL $$"], 137, "out of memory"),
    ],
)
def test_other_endings_get_one_line_and_no_guess(command, status, words):
    result = explain("--", *command)
    assert result[0] == status and "Cause:" not in result[1]
    assert words in result[2] and result[2].count("\n") == 1


def test_which_output_is_explained():
    assert explain_failure(["KeyError: 'name'", ERROR]).ids == ()
    assert explain_failure(["a warning", ERROR]).ids[0] == "item-assignment"
    assert explain_failure(["\0" * 99, ""]) is None
    diverged = explain_failure(["", "step 1 loss 0.3\nstep 2 loss nan\n"])
    assert diverged.ids == ("nan-loss",) and diverged.weak


SAVING = """
import signal, sys, time
signals = []
for number in signal.SIGINT, signal.SIGTERM:
    signal.signal(number, lambda number, _: signals.append(number))
print("ready")
while not signals:
    time.sleep(0.01)
time.sleep(0.5)
print("saved after", *signals)
sys.exit(5)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_arrives_once_and_the_program_finishes_saving(send, number, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [*EXPLAIN, "--", sys.executable, "-c", SAVING]
    # As at a prompt, even if the tests are a background job, which ignores SIGINT.
    job = dict(process_group=0, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True, **job) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        assert (process.stdout.read(), process.wait()) == (f"saved after {number}\n", 5)


def test_a_background_job_is_neither_waited_for_nor_cut_off():
    command = [*EXPLAIN, "--", "sh", "-c", "exec 3<&0; cat <&3 & exit 0"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE) as process:
        assert process.wait() == 0
        assert process.communicate(b"later")[0] == b"later"


def test_a_reader_that_leaves_ends_the_program_as_in_a_shell():
    with subprocess.Popen([*EXPLAIN, "--", "yes"], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_all_output_is_shown_and_only_its_end_is_kept(monkeypatch, capfd):
    monkeypatch.setattr(stream, "MAX_BYTES", 100_000)
    ending = run_command(["sh", "-c", "yes | head -c 5000000; echo end"], output=1)
    assert len(capfd.readouterr().out) == 5_000_004
    assert len(ending.outputs[-1]) <= 200_000 and ending.outputs[-1].endswith(b"y\nend\n")
