"""``course progress``: what is passed, wrong and untried, from the saved notebooks alone."""

import json
import re
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field

from course_utils.cli.course import CourseError, Lesson, lessons_in, working_root

_CHECK_CALL = re.compile(r"""(?m)^[^#\n]*\bcheck\(\s*["'](\d\d\.\d+)["']""")
_VERDICT = re.compile(r"(?m)^Exercise (\d\d\.\d+): (passed|not right yet)")
_STATUSES = {"passed": "passed", "not right yet": "wrong"}


@dataclass
class _Progress:
    """Each exercise of a lesson, as "passed", "wrong" or "untried"."""

    lesson: Lesson
    statuses: dict[str, str] = field(default_factory=dict)
    is_readable: bool = True

    def numbers(self, status: str) -> list[str]:
        return [number for number, found in self.statuses.items() if found == status]

    @property
    def is_begun(self) -> bool:
        return any(status != "untried" for status in self.statuses.values())

    @property
    def is_unfinished(self) -> bool:
        return any(status != "passed" for status in self.statuses.values())


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--next", action="store_true", help="print only the next lesson's path")


def execute(options: Namespace) -> None:
    root = working_root()
    if lessons_in(root / "my-course"):  # where `make lab` and a handout's README put the work
        root /= "my-course"
    course = [_read(lesson) for lesson in lessons_in(root) if lesson.notebook.exists()]
    if not course:
        raise CourseError(f"{root} has no notebooks. Restore them with `course copy {root}`.")
    following = _next_lesson(course)
    if options.next:
        print((following or course[0]).lesson.notebook)
        return
    print(f"Progress in {root}, as last saved")
    width = max(len(progress.lesson.name) for progress in course)
    for progress in course:
        if progress.is_begun or not progress.is_readable:
            print(f"  {progress.lesson.name:{width}}  {_summary(progress)}")
    if not_begun := [p.lesson.number for p in course if p.statuses and not p.is_begun]:
        print(f"  Untried: {', '.join(not_begun)}")
    n_passed = sum(len(progress.numbers("passed")) for progress in course)
    n_exercises = sum(len(progress.statuses) for progress in course)
    ending = f" Next: {following.lesson.name}" if following else ""
    print(f"{n_passed} of {n_exercises} exercises passed.{ending}")


def _read(lesson: Lesson) -> _Progress:
    try:
        cells = json.loads(lesson.notebook.read_bytes())["cells"]
        code_cells = [cell for cell in cells if cell["cell_type"] == "code"]
        code = "\n".join("".join(cell["source"]) for cell in code_cells)
        outputs = [output for cell in code_cells for output in cell.get("outputs", [])]
        printed = "\n".join("".join(output.get("text", "")) for output in outputs)
    except (ValueError, LookupError, TypeError):
        return _Progress(lesson, is_readable=False)
    statuses = dict.fromkeys(_CHECK_CALL.findall(code), "untried")
    for number, verdict in _VERDICT.findall(printed):
        if statuses.get(number) != "passed":  # as in marking, any check that passes counts
            statuses[number] = _STATUSES[verdict]
    return _Progress(lesson, statuses)


def _next_lesson(course: list[_Progress]) -> _Progress | None:
    """Go on from the lesson last worked on, since a reader may skip lessons or exercises."""
    begun = [progress for progress in course if progress.is_begun]
    start = 0
    if begun:
        start = course.index(max(begun, key=lambda p: p.lesson.notebook.stat().st_mtime))
    in_turn = course[start:] + course[:start]
    return next((progress for progress in in_turn if progress.is_unfinished), None)


def _summary(progress: _Progress) -> str:
    if not progress.is_readable:
        return "cannot be read"
    parts = [f"{len(progress.numbers('passed'))} of {len(progress.statuses)} passed"]
    for status in ("wrong", "untried"):
        if numbers := progress.numbers(status):
            parts.append(f"{status}: {', '.join(numbers)}")
    return "; ".join(parts)
