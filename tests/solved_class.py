"""`python tests/solved_class.py DIR` writes ten students' solved notebooks of three chapters."""

import sys
from pathlib import Path
from textwrap import dedent

import nbformat

from jaxtutor.exercises import chapter_exercises
from jaxtutor.structure import packaged_book
from jaxtutor.work.cells import exercise_name, is_exercise

if __name__ == "__main__":
    for name in ("01_first_steps", "02_arrays", "03_jit"):
        chapter = packaged_book().chapter(name)
        solutions = {e.name: dedent(e.solution).strip() for e in chapter_exercises(chapter)}
        notebook = nbformat.read(chapter.notebook, 4)
        for cell in filter(is_exercise, notebook.cells):
            exercise = exercise_name(cell)
            cell.source = f'{solutions[exercise]}\n\n\ncheck("{exercise}", {exercise})'
        for student in range(10):
            path = Path(sys.argv[1], f"student{student}", chapter.notebook.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            nbformat.write(notebook, path)
