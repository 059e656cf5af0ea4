"""What the name of a file or a folder says about whose work it is."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from jaxtutor.problem import Problem
from jaxtutor.structure import packaged_book, read_yaml

# How course websites name what they export. The groups, joined, are the student.
EXPORTS = [
    re.compile(r"(.+?)_(\d+)_assignsubmission_"),  # Moodle.
    re.compile(r"[^_]*_(.+?)_attempt_\d{4}(?:-\d\d){5}"),  # Blackboard, after the task's title.
    re.compile(r"(submission)_(\d{3,})$"),  # Gradescope.
    re.compile(r"(\d+)-\d+ - (.+?) - "),  # Brightspace.
]
CANVAS = re.compile(r"(\D+?)_(?:late_)?(\d{3,})_", re.IGNORECASE)
SECTION = re.compile(
    r"(?<![a-z])(sections?|sec|class|cohort|group|period|tutorial|seminar|students|submissions"
    r"|export|gradebook)(?![a-z])",
    re.IGNORECASE,
)
NUMBERED = re.compile(r"\(\d+\)")  # What a browser or a drive adds to a name that is taken.
# Words for a task or a version of it, which name nobody.
FILLER = re.compile(
    r"(?<![^\W_])(?:(?:hw|homework|assignment|week|ch|chapter|part|exercises?|pset|v|version|try"
    r"|attempt|draft|copy|untitled)[ _-]?\d{0,2}|of|the|my|work|jax|hands[ _-]on|book|notebooks?"
    r"|colab|ipynb|final|old|new|backup|late|fixed|done|solved|solutions?|answers?|submissions?"
    r"|resubmission|revised|updated|corrected|first|second|latest|\d{4}-\d\d-\d\d)(?![^\W_])",
    re.IGNORECASE,
)


@cache
def chapter_names() -> re.Pattern[str]:
    """Match `02_arrays`, `02 Arrays` or `arrays`, and Canvas's `-1` for a second attempt."""
    names = [n for c in packaged_book().written.values() for n in (c.name, c.subject)]
    spellings = (name.replace("_", "[ _-]?") for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(spellings)})(?:-\d)?(?![^\W_])", re.IGNORECASE)


def exported_owner(name: str, canvas: bool = True) -> str | None:
    """Return the student, if a course website has given the name."""
    for pattern in EXPORTS:
        if found := pattern.match(name):
            return "_".join(found.groups())
    # Canvas gives two numbers. With one, as in `cs_101_ann`, the student may be in the rest.
    if canvas and (found := CANVAS.match(name)) and own_words(found[1]):
        rest = name[found.end() :]
        if not own_words(rest) or re.match(r"\d+_", chapter_names().sub("", rest)):
            return "_".join(found.groups())
    return None


def own_words(name: str) -> str:
    """Return what is left of a name without the chapter and the filler: perhaps a student."""
    for pattern in (chapter_names(), NUMBERED, FILLER):
        name = pattern.sub(" ", name)
    return " ".join(filter(None, (word.strip("-.()[]") for word in re.split(r"[\s_]+", name))))


def read_roster(path: Path | None) -> dict[str, str]:
    """Map each folder of a Gradescope export to those who handed it in."""
    with suppress(Problem, OSError, ValueError, KeyError, TypeError, AttributeError):
        if path is not None:
            return {
                folder: " & ".join(str(person[":name"]) for person in entry[":submitters"])
                for folder, entry in read_yaml(path.read_text(encoding="utf-8"), path).items()
            }
    return {}
