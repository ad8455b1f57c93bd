"""Proving that right answers get full marks here, before any student is marked."""

from pathlib import PurePosixPath

from nbformat import NotebookNode

from course_utils.cli.course import CourseError, lessons_in
from course_utils.cli.grading.marking import Marker
from course_utils.cli.grading.students import StudentFile
from course_utils.cli.grading.submissions import Submission
from course_utils.cli.grading.uploads import Upload
from course_utils.cli.lessons import anatomy, pairs

_ADVICE = (
    "Students' answers would fail in the same way. Run `make setup` if a library or the pretrained "
    "weights are missing, raise --timeout or --memory, or mend the lesson or its check. "
    "--lesson and --exercises choose what is marked."
)


def prove_set_up(marker: Marker, number: str) -> int:
    """Mark a lesson with its own solutions, and return the points that it can earn."""
    lesson = lessons_in(marker.assignment.root, [number])[0]
    notebook = pairs.Pair(lesson).latest()
    cells, solved = _with_solutions(notebook, marker.assignment.chosen_in(number))
    name = PurePosixPath(lesson.notebook.name)
    marks = marker.mark(Submission(StudentFile(Upload(name), name), cells, number), [])
    faults = marks.machine_notes[:3]
    for exercise, (result, feedback) in marks.results.items():
        if exercise in solved and result != "passed":
            faults.append(f"The solution to {exercise} is marked {result!r}. {feedback}")
    if faults:
        listed = "".join(f"  {fault}\n" for fault in faults)
        raise CourseError(
            f"Nobody was marked: lesson {number} itself fails here.\n{listed}{_ADVICE}"
        )
    return len(marks.results)


def _with_solutions(notebook: NotebookNode, chosen: list[str]) -> tuple[list[str], set[str]]:
    """Return the code cells with each solution above its check, and the exercises so solved."""
    cells, solved = [], set()
    for cell, below in zip(notebook.cells, [*notebook.cells[1:], None], strict=True):
        checked = anatomy.checked_exercise(cell)
        solution = anatomy.solution_code(below) if below else ""
        if checked and solution and (checked[0] in chosen or not chosen):
            cells.append(solution)
            solved.add(checked[0])
        if cell.cell_type == "code":
            cells.append(cell.source)
    return cells, solved
