"""Make each Python that the program starts load the probe, whatever environment it is given."""

import functools
import itertools
import os
import re
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

SETTINGS = "JAXTUTOR_AUDIT"  # A variable that holds JSON.
BOOT = str(Path(__file__).parent / "boot")
PYTHON = re.compile(r"python[\d.]*t?(\.exe)?$")
DEAF = re.compile(r"-[BbdOPqsuv]*[EIS]")  # Flags with which Python does not find the probe.


def with_boot(path: str) -> str:
    """A value of PYTHONPATH that begins with our folder."""
    others = [folder for folder in path.split(os.pathsep) if folder != BOOT] if path else []
    return os.pathsep.join([BOOT, *others])


def follow(settings: dict[str, Any], started: Callable[[int, str], None]) -> None:
    """Tell `started` of each Python that `subprocess` starts, and why it cannot be followed."""
    text, begin, putenv = os.environ[SETTINGS], subprocess.Popen.__init__, os.putenv

    def probed(variables: Mapping[Any, Any]) -> dict[str, Any]:
        given = {os.fsdecode(name): value for name, value in variables.items()}
        path = with_boot(os.fsdecode(given.get("PYTHONPATH", "")))
        return given | {"PYTHONPATH": path, SETTINGS: text}

    @functools.wraps(begin)
    def popen(child: Any, /, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("env") is not None:
            kwargs["env"] = probed(kwargs["env"])
        elif not {"PYTHONPATH", SETTINGS} <= os.environ.keys() and len(args) < 11:
            kwargs["env"] = probed(os.environ)
        begin(child, *args, **kwargs)
        apart = kwargs.get("start_new_session") or kwargs.get("process_group") is not None
        if settings["deadline"] < float("inf") and not (apart or kwargs.get("preexec_fn")):
            # The child is interrupted too. `subprocess.run` would kill it as it saves.
            child._sigint_wait_secs = 1e6
        listed = isinstance(child.args, list | tuple)
        words = list(map(os.fsdecode, child.args)) if listed else str(child.args).split()
        if words and PYTHON.search(words[0]):
            flags = itertools.takewhile(lambda word: word.startswith("-"), words[1:])
            deaf = next(filter(DEAF.match, flags), "")
            started(child.pid, deaf and f"`python {deaf}` does not load the probe")

    def keep_boot(name: Any, value: Any) -> None:
        ours = os.fsdecode(name) == "PYTHONPATH"
        putenv(name, with_boot(os.fsdecode(value)) if ours else value)

    subprocess.Popen.__init__ = popen  # type: ignore[method-assign, assignment]
    os.putenv = keep_boot
