"""`jaxtutor explain`: the cause of an error, and a tested fix."""

import argparse
import io
import json
import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from jaxtutor.problem import Problem

if TYPE_CHECKING:
    from jaxtutor.errors.catalogue import Entry

SUMMARY = "Give the cause of a JAX error, and a tested fix."
NO_MATCH = (
    "No match. The error may have nothing to do with JAX. If it has, give the whole traceback, "
    "or describe the symptom in a few words."
)
FIELDS = ("id", "title", "topic", "symptom", "cause", "fix", "caveat")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"jaxtutor: {message} (try --help)\n")


def explain(arguments: list[str]) -> None:
    """Run the subcommand on the arguments that follow its name."""
    parser = _Parser(prog="jaxtutor explain", description=SUMMARY)
    what = "a traceback, or a symptom in plain words (default: standard input)"
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help=what)
    parser.add_argument("--json", action="store_true", help="print the matches as JSON")
    options = parser.parse_args(arguments)

    from jaxtutor.errors.matcher import find
    from jaxtutor.errors.paste import MAX_BYTES, decode

    matches = find(decode(_read(options.file, MAX_BYTES + 1)))
    if options.json:
        print(json.dumps({"matches": [_record(entry) for entry in matches]}, indent=2))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An old Windows console has no ×.
    print(_describe(matches) if matches else _wrap(NO_MATCH))


def _read(file: Path | None, limit: int) -> bytes:
    if file is None or str(file) == "-":
        if sys.stdin.isatty():
            end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
            print(f"Paste the error, then press {end} on a new line.", file=sys.stderr)
        return sys.stdin.buffer.read(limit)
    try:
        with file.open("rb") as stream:
            return stream.read(limit)
    except OSError as error:
        raise Problem(
            f"cannot read {str(file)[:80]}: {error.strerror}. To ask in words, pipe them in: "
            'echo "my gradient is NaN" | jaxtutor explain'
        ) from error


def _record(entry: "Entry") -> dict[str, str]:
    record = {field: getattr(entry, field) for field in FIELDS}
    record |= {"chapter": entry.lesson.chapter.name, "section": entry.lesson.heading}
    return record | {"reproduction": entry.broken, "fixed_code": entry.fixed}


def _wrap(text: str) -> str:
    width = min(88, max(40, shutil.get_terminal_size().columns - 1))
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def _describe(matches: list["Entry"]) -> str:
    best, *others = matches
    parts = [_wrap(text) for text in (best.title, f"Cause: {best.cause}", f"Fix: {best.fix}")]
    if best.fixed:
        parts.append(textwrap.indent(best.fixed, "    "))
    if best.caveat:
        parts.append(_wrap(best.caveat))
    parts.append(_wrap(f"More: {best.lesson}, and the error index under #{best.id}."))
    if others:
        parts.append("\n".join(["If that is not it:", *(f"  - {e.title}" for e in others)]))
    return "\n\n".join(parts)
