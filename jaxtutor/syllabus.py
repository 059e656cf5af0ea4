"""The exercises that each chapter sets, in the order in which a reader meets them."""

from functools import cache

from jaxtutor.exercises import exercises_by_chapter


@cache
def syllabus() -> dict[str, list[str]]:
    """Map each chapter's name to the names of its exercises."""
    found = {}
    for chapter, exercises in exercises_by_chapter().items():
        text = chapter.text
        places = sorted((text.find(f"<!-- exercise: {e.name} -->"), e.name) for e in exercises)
        found[chapter.name] = [name for _, name in places]
    return found


@cache
def chapter_of() -> dict[str, str]:
    return {name: chapter for chapter, names in syllabus().items() for name in names}
