"""A lesson's links: to its neighbours, to what it builds on, and to what it mentions."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from course_utils.cli.course import Lesson, own_or_packaged
from course_utils.cli.lessons import anatomy

_BUILDS_ON = re.compile(r"(?<=Builds on )lessons? (?:\d\d|,? (?:and |to )?)+(?=\.)")
#: "lesson 08", or "lessons 01, 02 and 05".
MENTION = re.compile(r"\b[Ll]essons?\s+\d\d\b(?:(?:,|,?\s(?:and|or|to))\s\d\d\b(?![%.,]\d|%))*")
_LINKED_MENTION = re.compile(
    r"\[?\b[Ll]essons?\s+(?:\[?\d\d(?:\]\(\S+?\.ipynb\))?,?\s?(?:(?:and|or|to)\s)?)+"
)
_LINK = re.compile(r"\[((?:[Ll]esson\s+)?\d\d)\]\(\d\d_[^)#]+\.ipynb\)")
_GUIDE = re.compile(r"(?<=book's )guide to (?:the )?(\w+)")
# Code, headings, links and tags, where a link would not show, or would break what is there.
_NOT_PROSE = re.compile(r"(?ms)(^```.*?^```|`[^`\n]+`|^#[^\n]*|\[[^]\n]*\]\([^)\n]*\)|<[^>\n]+>)")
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
    text = _unlink_mentions(_NEIGHBOURS.sub("", opening.source))
    opening.source = f"{_BUILDS_ON.sub(_spell_out, text)}\n\n{line}".rstrip()
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _link_mentions(cell.source, lesson, others)
    footers = [cell for cell in notebook.cells if "navigation" in anatomy.tags(cell)]
    notebook.cells = [cell for cell in notebook.cells if cell not in footers]
    if line and footer:
        cell = footers[0] if footers else new_markdown_cell(metadata={"tags": ["navigation"]})
        cell.source = line
        notebook.cells.append(cell)


def _link_mentions(text: str, lesson: Lesson, others: list[Lesson]) -> str:
    addresses = {other.number: _address(other) for other in others}

    def link_lesson(words: re.Match[str]) -> str:
        return f"[{words[0]}]({addresses[words[1]]})" if words[1] in addresses else words[0]

    def link_each(mention: re.Match[str]) -> str:
        return re.sub(r"(?:[Ll]esson\s+)?(\d\d)", link_lesson, mention[0])

    def link_guide(words: re.Match[str]) -> str:
        page = f"book/{words[1]}.md"
        exists = own_or_packaged(lesson.folder.parent, page).exists()
        return f"[{words[0]}](../{page})" if exists else words[0]

    pieces = _NOT_PROSE.split(_unlink_mentions(text))  # this copy may lack their lessons
    pieces[::2] = [_GUIDE.sub(link_guide, MENTION.sub(link_each, prose)) for prose in pieces[::2]]
    return "".join(pieces)


def _unlink_mentions(text: str) -> str:
    return _LINKED_MENTION.sub(lambda mention: _LINK.sub(r"\1", mention[0]), text)


def _spell_out(builds_on: re.Match[str]) -> str:
    """Turn ``lessons 01 to 03`` into ``lessons 01, 02 and 03``."""
    *rest, last = [
        f"{number:02}"
        for first, last in re.findall(r"(\d\d)(?: to (\d\d))?", builds_on[0])
        for number in range(int(first), int(last or first) + 1)
    ]
    return f"lessons {', '.join(rest)} and {last}" if rest else f"lesson {last}"


def _address(lesson: Lesson) -> str:
    return quote(lesson.notebook.name)


def _title(lesson: Lesson) -> str:
    # Searched, not parsed: either file will do, and a damaged one must not stop its neighbour.
    path = lesson.markdown if lesson.markdown.exists() else lesson.notebook
    heading = re.search(r'# (\d\d · [^][\\"\n]+)', path.read_text("utf-8", "replace"))
    return heading[1] if heading else f"lesson {lesson.number}"
