"""Who gets the marks of each folder from Moodle, according to its grading worksheet.

A folder's number is a participant's, or in a group assignment the group's, and its name does not
say which. Moodle would give a group's marks to whichever participant has the same number.
"""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from course_utils.cli.course import CourseError
from course_utils.cli.grading.students import Student

_ADVICE = "Use the file from this assignment's Download grading worksheet, in an English interface."


def find_participants(
    students: Iterable[Student], worksheet: Path | None
) -> dict[Student, list[Student]]:
    """Return the participants behind each student's folder. Without a worksheet, none is known."""
    if not worksheet:
        return {student: [] for student in students}
    rows = _read_rows(worksheet)
    participants = {}
    owners: dict[str, Student] = {}
    for student in students:
        matches = [row for row in rows if student.lms == "Moodle" and _is_row_of(student, row)]
        if not matches:
            raise CourseError(f"{worksheet} has no row for {student.name!r}. {_ADVICE}")
        for row in matches:
            if (other := owners.setdefault(_number(row), student)) != student:
                raise CourseError(
                    f"The names {other.name!r} and {student.name!r} are too alike to tell the two "
                    "groups apart. Rename one in Moodle, and download both files again."
                )
        participants[student] = [
            Student(row.get("Full name") or "Participant", _number(row), "Moodle")
            for row in matches
        ]
    return participants


def _read_rows(worksheet: Path) -> list[dict[str, str]]:
    try:
        text = worksheet.read_bytes().decode("utf-8-sig")
        rows = list(csv.DictReader(io.StringIO(text, newline=""), restval=""))
    except (UnicodeError, csv.Error) as error:
        raise CourseError(f"{worksheet} is not CSV in UTF-8 ({error}). {_ADVICE}") from None
    if not rows or "Identifier" not in rows[0]:
        raise CourseError(f"{worksheet} has no rows under a column Identifier. {_ADVICE}")
    return [row for row in rows if _number(row)]


def _number(row: dict[str, str]) -> str:
    return re.sub(r"\D", "", row["Identifier"])


def _is_row_of(student: Student, row: dict[str, str]) -> bool:
    if "Group" in row:  # only a group assignment has this column
        return _letters(row["Group"]) == _letters(student.name)
    # Anonymous marking leaves the names out.
    same_name = _letters(row.get("Full name", "")) in _letters(student.name)
    return _number(row) == student.id and same_name


def _letters(name: str) -> str:
    """Return what a name has in common with its folder, where & is amp; and some signs are gone."""
    return re.sub(r"amp;|[\W_]", "", name)
