"""One row for each student, in which no exercise counts twice."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxtutor.submissions.finding import Student, is_edits
from jaxtutor.submissions.run import Marks
from jaxtutor.syllabus import chapter_of, syllabus

# What begins with a letter, and yet a spreadsheet would turn into a truth value or a date.
NOT_A_NAME = re.compile(
    r"(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d", re.IGNORECASE
)


@dataclass
class Row:
    student: str
    passed: int
    total: int  # Over every chapter that anyone handed in, so that all rows have the same.
    chapters: dict[str, int]  # Passes in each chapter that this student handed in.
    next: dict[str, str] | None  # The `chapter` and `exercise` to do next.
    problems: list[str]


def next_exercise(passed: set[str], begun: list[str]) -> dict[str, str] | None:
    """Finish the chapters begun, then read on from the last of them, then go back for the rest."""
    chapters = list(syllabus())
    onward = chapters[chapters.index(begun[-1]) :] if begun else []
    for chapter in [*begun, *onward, *chapters]:
        for name in syllabus()[chapter]:
            if name not in passed:
                return {"chapter": chapter, "exercise": name}
    return None


def student_row(name: str, student: Student, results: Mapping[Path, Marks]) -> Row:
    own = {file: results[file] for file in student.files}
    verdicts = [(str(e["name"]), e["status"]) for marks in own.values() for e in marks.exercises]
    passed = {exercise for exercise, status in verdicts if status == "passed"}
    handed_in = {chapter_of()[exercise] for exercise, _ in verdicts}
    begun = {chapter_of()[exercise] for exercise, status in verdicts if status != "not_attempted"}
    chapters = {c: len(passed.intersection(e)) for c, e in syllabus().items() if c in handed_in}
    problems = [f"{f} cannot be read as a notebook, so is not graded" for f in student.passed_over]
    for file, marks in own.items():
        if marks.status != "finished":
            problems.append(f"{file}: {marks.problems[0]}")
        elif missing := next((p for p in marks.problems if "ModuleNotFoundError" in p), None):
            problems.append(f"{file}: {missing}")  # The marks may be the grader's machine's fault.
        elif not marks.total:
            problems.append(f"{file} holds none of the book's exercises")
    for chapter in chapters:
        copies = [
            str(f) for f, marks in own.items() if marks.chapter == chapter and not is_edits(f)
        ]
        if copies[1:]:
            problems.append(
                f"{chapter} counts once, with the passes from all of: {', '.join(copies)}. "
                "If these are different students' work, give each a folder"
            )
    ahead = next_exercise(passed, [chapter for chapter in chapters if chapter in begun])
    return Row(name, len(passed), 0, chapters, ahead, problems)


def class_rows(students: list[Student], results: Mapping[Path, Marks]) -> list[Row]:
    """Name each row after its folder, or by the whole path where two folders share a name."""
    names = [student.folder.resolve().name for student in students]
    counts = Counter(names)
    rows = [
        student_row(name if counts[name] == 1 else str(student.folder), student, results)
        for name, student in zip(names, students)
    ]
    total = sum(len(syllabus()[chapter]) for chapter in set_chapters(rows))
    for row in rows:
        row.total = total
    return rows


def set_chapters(rows: list[Row]) -> list[str]:
    return [chapter for chapter in syllabus() if any(chapter in row.chapters for row in rows)]


def as_text(value: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would take for a number or a formula."""
    plain = not value or value[0].isalpha() and not NOT_A_NAME.match(value)
    return value if plain else f"'{value}"


def to_csv(rows: list[Row]) -> bytes:
    """Write UTF-8 with a byte-order mark, without which Excel garbles names."""
    chapters = set_chapters(rows)
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["student", "passed", "total", *chapters, "problems"])
    for row in rows:
        counts = [row.passed, row.total, *(row.chapters.get(chapter) for chapter in chapters)]
        writer.writerow([as_text(row.student), *counts, as_text("; ".join(row.problems))])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
