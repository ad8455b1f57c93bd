"""What marking writes: the gradebook, the totals for an LMS, and each student's feedback."""

import csv
import io
import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from course_utils.cli.course import CourseError
from course_utils.cli.grading.marks import Marks
from course_utils.cli.grading.students import Student
from course_utils.cli.grading.submissions import Submission
from course_utils.cli.lessons.pairs import write_together

COLUMNS = ["submission", "lesson", "exercise", "result", "points", "feedback", "notes"]
_MOST_NOTES = 3

Work = list[tuple[Submission, Marks]]


def check_report_paths(gradebook: Path, totals: Path | None, feedback: Path | None) -> list[Path]:
    """Return the reports that were asked for, or stop if one would replace a file."""
    paths = [path for path in (gradebook, totals, feedback) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise CourseError("--output, --totals and --feedback need different names.")
    for path in paths:
        if path.exists() and not (path is feedback and not any(path.iterdir())):
            raise CourseError(f"{path} exists. Move it away, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
    return paths


@dataclass
class Reports:
    """Brings every report up to date as each student is finished, so that a stop loses none."""

    gradebook: Path
    totals: Path | None
    feedback: Path | None
    #: The class, in the order of the reports, each with the Moodle participants who get its marks.
    students: dict[Student, list[Student]]
    #: The points that each lesson can earn.
    possible: dict[str, int]
    finished: dict[Student, Work] = field(default_factory=dict)

    def add(self, student: Student, work: Work) -> str:
        """Report one more student, and return a line that sums up their marks."""
        if not self.finished:
            for path in filter(None, [self.gradebook, self.totals]):
                path.touch(exist_ok=False)  # another run may have taken the name meanwhile
        self.finished[student] = work
        in_order = [one for one in self.students if one in self.finished]
        rows = [row for one in in_order for done in self.finished[one] for row in _rows(*done)]
        tables = {self.gradebook: _table(COLUMNS, rows)}
        if self.totals:
            [(lms, _)] = Counter(one.lms for one in self.students).most_common(1)
            totals = [row for one in in_order for row in self._totals(one, lms)]
            tables[self.totals] = _table(totals[0], [row.values() for row in totals])
        write_together(tables)
        if self.feedback:
            text = self._feedback(student)
            for name in _feedback_names(student, self.students[student]):
                _write_under_a_new_name(self.feedback, name, text)
        scores = [f"{m.points} of {len(m.results)} passed." for _, m in work if m.results]
        return _printable(" ".join([f"{student.name}:", *scores, *self._remarks(student)]))

    def _absent(self, student: Student) -> list[str]:
        marked = {found.lesson for found, marks in self.finished[student] if marks.results}
        return [lesson for lesson in sorted(self.possible) if lesson not in marked]

    def _remarks(self, student: Student) -> list[str]:
        work = self.finished[student]
        remarks = [text for found, _ in work for text in (found.reason, *found.flags) if text]
        return remarks + [f"No notebook for lesson {lesson}." for lesson in self._absent(student)]

    def _totals(self, student: Student, lms: str) -> list[dict[str, object]]:
        """Return a student's rows, in the form that their LMS imports. A group has several."""
        points = Counter({found.lesson: marks.points for found, marks in self.finished[student]})
        by_lesson = {f"Lesson {lesson}": points[lesson] for lesson in sorted(self.possible)}
        total, possible = points.total(), sum(self.possible.values())
        who = {"Student": student.name, "ID": student.id}
        notes = " ".join(self._remarks(student))
        if lms == "Canvas":  # it would take any further column for an assignment
            unknown = dict.fromkeys(["SIS User ID", "SIS Login ID", "Section"], "")
            return [{**who, **unknown, **by_lesson}]
        if lms == "Moodle":
            grade = {"Grade": total, "Maximum Grade": possible, "Last modified (grade)": ""}
            names = {f"Participant {one.id}": one.name for one in self.students[student]}
            return [
                {"Identifier": identifier, "Full name": name, **grade, "Notes": notes}
                for identifier, name in (names or {"": student.name}).items()
            ]
        return [{**who, **by_lesson, "Total": total, "Out of": possible, "Notes": notes}]

    def _feedback(self, student: Student) -> str:
        """Return plain text, in which nothing that a student typed can act as markup."""
        lines = [f"Feedback for {student.name}"]
        for submission, marks in self.finished[student]:
            lines += ["", *_feedback_lines(submission, marks)]
        for lesson in self._absent(student):
            score = f"Lesson {lesson}: 0 of {self.possible[lesson]} passed"
            lines += ["", score, "You handed in no notebook for it that could be read."]
        return "".join(_wrapped(line) + "\n" for line in lines)


def _notes(marks: Marks, most: int) -> list[str]:
    more = len(marks.notes) - most
    return marks.notes[:most] + ([f"{more} more failed."] if more > 0 else [])


def _rows(submission: Submission, marks: Marks) -> list[list[object]]:
    name, lesson = submission.name, submission.lesson
    notes = " ".join(submission.flags + _notes(marks, _MOST_NOTES))
    if submission.refusal:
        return [[name, lesson, "", submission.refusal, 0, submission.reason, notes]]
    return [
        [name, lesson, number, result, int(result == "passed"), feedback, notes]
        for number, (result, feedback) in marks.results.items()
    ]


def _table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO(newline="")
    # Excel needs the byte-order mark to read UTF-8. A quote right after it trips other readers.
    csv.writer(text).writerow(columns)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _feedback_lines(submission: Submission, marks: Marks) -> list[str]:
    score = f"Lesson {submission.lesson}: {marks.points} of {len(marks.results)} passed"
    lines = [score if marks.results else f"Not marked. {submission.reason}"]
    lines += [f"File: {submission.name}", *submission.flags]
    for number, (result, feedback) in marks.results.items():
        lines += ["", f"Exercise {number}: {result}"]
        lines += [f"    {feedback[0].upper()}{feedback[1:]}"] if feedback else []
    if marks.notes:
        lines += ["", "This code did not run. An answer that is in it, or needs it, fails with it:"]
        lines += [f"  - {note}" for note in _notes(marks, 20)]
    return lines


def _wrapped(line: str) -> str:
    indent = "    " if line.startswith(" ") else ""
    return textwrap.fill(_printable(line), 88, subsequent_indent=indent, break_long_words=False)


def _feedback_names(student: Student, participants: list[Student]) -> list[str]:
    """Moodle hands a file to whoever has its number, so only a participant's has Moodle's form."""
    if participants:
        return [f"{_file_name(one)}_assignsubmission_file_feedback" for one in participants]
    return [_file_name(student)]


def _file_name(student: Student) -> str:
    name = re.sub(r"[^\w .]+", "-", student.name[:50]).strip(" .-") or "student"
    if student.lms == "Moodle":  # it takes what follows the first underscore for the number
        name = name.replace("_", " ")
    return f"{name}_{student.id[:20]}" if student.id else name


def _write_under_a_new_name(folder: Path, name: str, text: str) -> None:
    folder.mkdir(exist_ok=True)
    paths = (folder / f"{name}{f' ({n})' if n > 1 else ''}.txt" for n in itertools.count(1))
    next(path for path in paths if not path.exists()).write_text(text, encoding="utf-8-sig")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _as_text(value: object) -> str:
    """Keep a spreadsheet from taking a name or a message for a formula."""
    text = _printable(str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
