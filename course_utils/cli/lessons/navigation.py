"""A lesson's links to its neighbours, and to the lessons that it builds on."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from course_utils.cli.course import Lesson
from course_utils.cli.lessons import anatomy

_BUILDS_ON = re.compile(r"(?<=Builds on )lessons? (?:\[\d\d\]\(\S+\)|\d\d|,? (?:and |to )?)+(?=\.)")
_NEIGHBOURS = re.compile(r"\n\n(?:Previous|Next): \[.*\)$")


def link_lessons(
    notebook: NotebookNode, lesson: Lesson, course: Sequence[Lesson], *, footer: bool = True
) -> None:
    """Write the links afresh, in place. Only the lessons of ``course`` are linked."""
    opening = notebook.cells[0]
    # A reader's renamed lesson keeps its number. Of the two, the one that is linked stays so.
    by_preference = sorted(course, key=lambda other: f"({_address(other)})" in opening.source)
    by_number = {other.number: other for other in by_preference}
    others = [by_number[number] for number in sorted(by_number) if number != lesson.number]
    before = [other for other in others if other.name < lesson.name][-1:]
    after = [other for other in others if other.name > lesson.name][:1]
    line = " | ".join(
        f"{word}: [{_title(other)}]({_address(other)})"
        for word, side in [("Previous", before), ("Next", after)]
        for other in side
    )
    text = _BUILDS_ON.sub(lambda found: _listed(found[0], others), opening.source)
    opening.source = f"{_NEIGHBOURS.sub('', text)}\n\n{line}".rstrip()
    footers = [cell for cell in notebook.cells if "navigation" in anatomy.tags(cell)]
    notebook.cells = [cell for cell in notebook.cells if cell not in footers]
    if line and footer:
        cell = footers[0] if footers else new_markdown_cell(metadata={"tags": ["navigation"]})
        cell.source = line
        notebook.cells.append(cell)


def _listed(words: str, others: list[Lesson]) -> str:
    """Turn ``lessons 01 to 03`` into ``lessons 01, 02 and 03``, with each number a link."""
    plain = re.sub(r"\[(\d\d)\]\(\S+?\)", r"\1", words)
    numbers = [
        f"{number:02}"
        for first, last in re.findall(r"(\d\d)(?: to (\d\d))?", plain)
        for number in range(int(first), int(last or first) + 1)
    ]
    links = {other.number: f"[{other.number}]({_address(other)})" for other in others}
    *rest, last = [links.get(number, number) for number in numbers]
    return f"lessons {', '.join(rest)} and {last}" if rest else f"lesson {last}"


def _address(lesson: Lesson) -> str:
    return quote(lesson.notebook.name)


def _title(lesson: Lesson) -> str:
    # Searched, not parsed: either file will do, and a damaged one must not stop its neighbour.
    path = lesson.markdown if lesson.markdown.exists() else lesson.notebook
    heading = re.search(r'# (\d\d · [^][\\"\n]+)', path.read_text("utf-8", "replace"))
    return heading[1] if heading else f"lesson {lesson.number}"
