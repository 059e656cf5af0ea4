"""How far the reader has come: the place, the chapters read, and the state of each exercise."""

from pathlib import Path
from typing import Any

from jaxtutor.work.edits import ChapterWork
from jaxtutor.work.records import read_record, write_record

PLACE = {str: str}


def read_reading(my_work: Path) -> dict[str, Any]:
    return read_record(my_work / "reading.json", {"read": [str], "place": PLACE})


def save_place(my_work: Path, place: dict[str, str]) -> None:
    write_record(my_work / "reading.json", read_reading(my_work) | {"place": place})


def mark_page(my_work: Path, page: str, *, read: bool) -> None:
    record = read_reading(my_work)
    others = set(record["read"]) - {page}
    record["read"] = sorted(others | {page} if read else others)
    write_record(my_work / "reading.json", record)


def exercise_states(work: ChapterWork, names: list[str]) -> dict[str, str]:
    edits, passed = work.edits(), work.history()["passed"]

    def state(key: str) -> str:
        if key not in edits:
            return "to do"
        return "passed" if passed.get(key) == edits[key].rstrip() else "started"

    return {name: state(f"exercise:{name}") for name in names}
