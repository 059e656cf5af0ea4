"""The auditor follows a program into its children, outlives its crashes, and does it no harm."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from audit_running import AUDIT, FAULTY, findings, run

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
]
INDEX = "index-out-of-bounds"
# So that a slow machine has started JAX by the time that the program is interrupted.
PATIENT = """\
import json, os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
import jax, jax.numpy as jnp
step, w = jax.jit(lambda w: w + 1, donate_argnums=0), jnp.zeros(3)
def listen(): signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
"""
NO_GRACE = "import sys\nsys.modules['_jaxtutor_probe.deadline'].GRACE = 0\n"


def test_it_follows_children_however_they_are_started():
    for name in ("bare", "shell", "left"):
        Path(f"{name}.py").write_text(FAULTY)
    launcher = """\
import multiprocessing, os, subprocess, sys
def work(_):
    import jax.numpy as jnp
    return float(jnp.ones(3)[5])
def more(_):
    import jax.numpy as jnp
    return float(jnp.ones(3)[6])
if __name__ == "__main__":
    subprocess.Popen([sys.executable, "left.py"])
    subprocess.run([sys.executable, "bare.py"], env={"JAX_PLATFORMS": "cpu"}, check=True)
    os.environ["PYTHONPATH"] = "elsewhere"
    os.system(f"'{sys.executable}' shell.py")
    for method, task in [("fork", work), ("spawn", more)]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            pool.map(task, [0])
    subprocess.run([sys.executable, "-I", "-c", "pass"])
    os.system(f"PYTHONPATH=. '{sys.executable}' -c 'import jax, time; time.sleep(1)'")
"""
    result = run(launcher, "--json", "train.py")
    lines = {("bare.py", 2), ("shell.py", 2), ("left.py", 2), ("train.py", 4), ("train.py", 7)}
    assert findings(result) == {(*line, INDEX) for line in lines}, result.stderr
    report = json.loads(result.stdout)
    assert report["processes"] == 5 and not report["complete"]
    assert report["not_checked"][0].startswith("a child process at train.py:16: `python -I`")
    assert sys.platform != "linux" or "a shell replaced PYTHONPATH" in report["not_checked"][1]


def test_it_follows_pytest_into_its_workers():
    Path("test_lab.py").write_text("import jax.numpy as jnp\ndef test_it():\n    jnp.ones(3)[5]\n")
    plugins = ("-p", "no:hypothesispytest", "-p", "no:nbval", "-p", "no:jaxtyping")
    result = run("", "--json", "-m", "pytest", "-n", "1", *plugins, "test_lab.py")
    assert (result.returncode, findings(result)) == (1, {("test_lab.py", 3, INDEX)}), result.stderr


def test_each_process_of_a_job_is_checked_on_its_own_shards():
    """Only the first has a NaN in its data, and only the second a bad label."""
    job = """\
import functools, sys, jax, jax.numpy as jnp, numpy as np
from jaxlib import _jax
make = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
_jax.make_gloo_tcp_collectives = make
me, address = int(sys.argv[1]), "127.0.0.1:" + sys.argv[2]
jax.distributed.initialize(
    address, 2, me, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
rows = jax.NamedSharding(jax.make_mesh((2,), ("d",), (jax.sharding.AxisType.Auto,)), jax.P("d"))
@jax.jit
def loss(x, y):
    logs = jnp.log(x)
    return (logs * jax.nn.one_hot(y, 3)).mean()
x = jax.make_array_from_process_local_data(rows, np.full((2, 3), me - 0.5, np.float32))
y = jax.make_array_from_process_local_data(rows, np.array([0, 2 + me], np.int32))
print(loss(x, y))
"""
    Path("job.py").write_text(job)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = f"""\
import subprocess, sys
jobs = [subprocess.Popen([sys.executable, "job.py", str(i), "{port}"]) for i in range(2)]
sys.exit(max(job.wait() for job in jobs))
"""
    result = run(launcher, "--json", "train.py")
    wanted = {("job.py", 12, "nan-loss"), ("job.py", 13, "label-out-of-range")}
    assert (result.returncode, findings(result)) == (1, wanted), result.stderr


@pytest.mark.parametrize(
    ("ending", "status"),
    [("os._exit(0)", 1), ("os.kill(os.getpid(), 15)", 3), ("os.kill(os.getpid(), 9)", 3)],
)
def test_findings_survive_a_sudden_end(ending, status):
    code = f"import os, jax.numpy as jnp\nx = jnp.log(-jnp.ones(3))\nx[5]\n{ending}\n"
    result = run(code, "--json", "train.py")
    assert findings(result) == {("train.py", 2, "nan-loss"), ("train.py", 3, INDEX)}
    assert result.returncode == status and ("by signal" in result.stderr) == (status == 3)


def test_seconds_lets_a_child_finish_a_slow_save():
    """The save uses JAX, outlasts the time of grace, and outlasts `subprocess.run`'s patience."""
    saving = """\
try:
    w = step(w)
    open("ready", "w")
    listen()
    time.sleep(600)
except KeyboardInterrupt:
    for part in range(10):
        w = step(w)
        time.sleep(0.1)
    open("saved", "w").write(str(w[0]))
"""
    Path("child.py").write_text(NO_GRACE + PATIENT + saving)
    launcher = "import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'])\n"
    result = run(launcher, "--json", "--seconds", "3", "train.py")
    assert (result.returncode, json.loads(result.stdout)["program"]) == (0, "stopped")
    assert Path("saved").read_text() == "11.0" and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("save", "status", "words"),
    [
        ("raise OSError('the disk is full')", 3, "OSError: the disk is full"),
        ("sys.exit('the disk is full')", 3, "the disk is full"),
        ("sys.exit(1)", 0, "before the program stopped"),
    ],
)
def test_seconds_hides_no_error_in_a_save(save, status, words):
    code = f"try:\n    listen()\n    time.sleep(600)\nexcept KeyboardInterrupt:\n    {save}\n"
    result = run("import sys\n" + PATIENT + code, "--seconds", "2", "train.py")
    assert result.returncode == status and words in result.stdout + result.stderr


def test_seconds_ends_a_program_that_goes_back_to_its_work():
    code = """\
signal.signal(signal.SIGINT, signal.SIG_IGN)
while True:
    w = step(w)
    time.sleep(0.01)
"""
    result = run(NO_GRACE + PATIENT + code, "--json", "--seconds", "2", "train.py")
    assert (result.returncode, json.loads(result.stdout)["program"]) == (0, "stopped")


@pytest.mark.parametrize("handler", ["signal.default_int_handler", "lambda *_: sys.exit()"])
def test_an_interrupt_inside_the_auditor_leaves_the_program_its_results(handler):
    code = f"""\
calls = sys.modules["_jaxtutor_probe.internals.calls"]
calls.Call.wait = lambda call: signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, {handler}), listen()
try:
    w = step(w)
    time.sleep(600)
except (KeyboardInterrupt, SystemExit):
    print("saved", w.tolist())
"""
    assert "saved [1.0, 1.0, 1.0]" in run("import sys\n" + PATIENT + code).stdout


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGINT, os.kill), (15, os.kill)]
)
def test_a_signal_reaches_the_program_once_and_there_is_a_report(number, send):
    code = f"""\
import signal, time
heard = []
signal.signal({int(number)}, lambda *_: heard.append(1))
{FAULTY}
while not heard:
    time.sleep(0.01)
time.sleep(0.5)
print("heard", len(heard))
"""
    Path("train.py").write_text(code)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*AUDIT, "train.py"], start_new_session=True, **pipes) as process:
        try:
            assert process.stdout.readline().startswith("read")
            send(process.pid, number)
            output, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 1 and "Traceback" not in errors
    assert "heard 1" in output and "1 finding before the program stopped" in output


def test_memory_stays_within_half_as_much_again_while_a_nan_is_traced():
    """With 200 MB of donated parameters, after many calls on small ones from the same line."""
    code = """\
import resource, jax, jax.numpy as jnp
def loss(weights, x, sign):
    for w in weights:
        x = jnp.tanh(x @ w)
    return jnp.sqrt(sign * (x * x).sum())
def step(weights, x, sign):
    grads = jax.grad(loss)(weights, x, sign)
    return [w - 1e-6 * g for w, g in zip(weights, grads)]
step = jax.jit(step, donate_argnums=0)
for n, signs in [(4, [1.0] * 50), (3500, [1.0, 0.0])]:
    weights = [jnp.full((n, n), 1 / n) for _ in range(4)]
    for sign in signs:
        weights = jax.block_until_ready(step(weights, jnp.ones((4, n)), sign))
open("peak", "a").write(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss} ")
"""
    # A process inherits the peak of the one that starts it, so a small one stands in between.
    relay = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    run(code, command=[*relay, sys.executable])
    result = run(code, "--json", "train.py", command=relay + AUDIT)
    plain, audited = map(int, Path("peak").read_text().split())
    assert findings(result) == {("train.py", 5, "nan-gradient-at-zero")}
    assert audited < 1.5 * plain
