"""``course run`` and ``course sync``: refresh a lesson's two files."""

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from tqdm import tqdm

from course_utils.publishing import anatomy
from course_utils.publishing.course import CourseError, Lesson
from course_utils.publishing.kernels import fresh_kernel
from course_utils.publishing.pairs import Pair
from course_utils.publishing.template import apply_template


def run_lessons(lessons: Sequence[Lesson]) -> None:
    """Execute each lesson and store its outputs. One that fails does not stop the others."""
    for lesson in lessons:
        Pair(lesson).latest()  # a conflict is reported now, not minutes into the run
    failed, started = [], time.perf_counter()
    for position, lesson in enumerate(lessons, 1):
        label = f"[{position}/{len(lessons)}] {lesson.name}"
        lesson_started = time.perf_counter()
        try:
            _run(lesson, label)
        except CourseError as error:
            failed.append(lesson.name)
            print(f"{label}: FAILED\n{error}", flush=True)
        else:
            print(f"{label}: {time.perf_counter() - lesson_started:.1f} s", flush=True)
    if failed:
        raise CourseError(f"Failed, and left as they were: {', '.join(failed)}.")
    if len(lessons) > 1:
        print(f"{len(lessons)} lessons in {time.perf_counter() - started:.0f} s")


def sync_lessons(lessons: Sequence[Lesson]) -> None:
    """Carry edits of prose to the other file of each pair, keeping the stored outputs."""
    pairs = [Pair(lesson) for lesson in lessons]
    for pair, notebook in [(pair, with_stored_outputs(pair)) for pair in pairs]:
        apply_template(notebook, pair.lesson)
        pair.save(notebook)


def with_stored_outputs(pair: Pair) -> NotebookNode:
    """Return a lesson's latest text with its stored outputs, if both files hold the same code."""
    notebook = pair.latest()
    stored = anatomy.code_cells(pair.stored) if pair.stored else []
    if pair.text and _code(anatomy.code_cells(pair.text)) != _code(stored):
        raise CourseError(
            f"The code of {pair.lesson.name} changed, so its stored outputs no longer belong to "
            f"it. Use `course run {pair.lesson.number}`."
        )
    for cell, executed in zip(anatomy.code_cells(notebook), stored, strict=True):
        cell.outputs, cell.execution_count = executed.outputs, executed.execution_count
    return notebook


def _code(cells: list[NotebookNode]) -> list[str]:
    return [cell.source.strip() for cell in cells]


def _run(lesson: Lesson, label: str) -> None:
    pair = Pair(lesson)
    notebook = pair.latest()
    apply_template(notebook, lesson)
    cells = [(i, cell) for i, cell in enumerate(notebook.cells) if cell.cell_type == "code"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        tqdm(cells, label, unit="cell", leave=False, disable=None) as progress,
        fresh_kernel(notebook, Path(scratch)) as kernel,
    ):
        for count, (index, cell) in enumerate(progress, 1):
            try:
                kernel.execute_cell(cell, index, execution_count=count)
            except CellExecutionError as error:
                raise CourseError(re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip()) from None
            except DeadKernelError:
                raise CourseError(f"The kernel died in this cell:\n{cell.source}") from None
    pair.save(notebook)
