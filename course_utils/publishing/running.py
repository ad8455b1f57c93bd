"""``course run`` and ``course sync``: refresh a lesson's two files."""

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_notebook
from tqdm import tqdm

from course_utils.publishing.course import CourseError, Lesson
from course_utils.publishing.kernels import fresh_kernel
from course_utils.publishing.pairs import Pair, carry_outputs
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
    stored = pair.stored or new_notebook()
    # Whichever file was edited, the other shows what the code was.
    if not all(carry_outputs(stored, version) for version in (notebook, pair.text or notebook)):
        raise CourseError(
            f"The code of {pair.lesson.name} changed, so its stored outputs no longer belong to "
            f"it. Use `course run {pair.lesson.number}`."
        )
    return notebook


def _run(lesson: Lesson, label: str) -> None:
    pair = Pair(lesson)
    notebook = pair.latest()
    apply_template(notebook, lesson)
    cells = [(i, cell) for i, cell in enumerate(notebook.cells) if cell.cell_type == "code"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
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
