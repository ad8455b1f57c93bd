"""The Sphinx extension behind the book: offline maths, lesson pages and the generated tables."""

import fnmatch
import re
from collections.abc import Iterator
from pathlib import Path

import nbformat
from docutils import nodes
from latex2mathml.converter import convert
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

import course_utils
from course_utils.cli.course import Lesson, lessons_in
from course_utils.cli.lessons import anatomy
from course_utils.cli.lessons.navigation import link_lessons

# In each, the first group is the link's words and the second is the lesson's number.
_LESSON_LINKS = [
    re.compile(r"\{doc\}`([^`<]+?) <notebooks/(\d\d)_[^>]+>`"),
    re.compile(r"\[([^][]+)\]\((?:notebooks/)?(\d\d)_[^)]+\.ipynb[^)]*\)"),
]
_ENTRY = re.compile(r"^notebooks/\S+$", re.MULTILINE)
_WHOLE_COURSE = re.compile(r"(?s)<!-- whole course -->.*<!-- end of whole course -->")
_HANDOUT_CONTENTS = """This copy has the lessons below. [Getting started](start.md) says
how to run them, and the [index of pitfalls](pitfalls.md) helps with an error.

<!-- lesson map -->"""


def setup(app: Sphinx) -> dict[str, bool]:
    course_utils.setup()  # the API pages import TensorFlow, which would otherwise chatter
    app.add_html_math_renderer("mathml", (_inline_maths, None), (_block_maths, None))
    app.connect("source-read", _prepare_source)
    app.connect("doctree-resolved", _mark_pitfalls)
    return {"parallel_read_safe": True}


def _inline_maths(writer: HTML5Translator, node: nodes.Element) -> None:
    writer.body.append(_mathml(node.astext(), "inline"))
    raise nodes.SkipNode


def _block_maths(writer: HTML5Translator, node: nodes.Element) -> None:
    # Formulas that stand side by side are set apart, so that a narrow screen can stack them.
    latex = node.astext()
    formulas = [latex] if r"\begin{aligned}" in latex else latex.split(r"\qquad")
    mathml = "".join(_mathml(formula, "block") for formula in formulas)
    writer.body.append(f'<div class="maths">{mathml}</div>')
    raise nodes.SkipNode


def _mathml(latex: str, display: str) -> str:
    # Without the space, the converter reads the product 2ex as a length.
    mathml = convert(re.sub(r"(?<=\d)(?=[a-z]{2})", " ", latex), display=display)
    # It writes log or tanh as a variable, which would touch its neighbours.
    return re.sub(r"<mi>([a-z]{2,})</mi>", r'<mo lspace=".17em" rspace=".17em">\1</mo>', mathml)


def _prepare_source(app: Sphinx, page: str, source: list[str]) -> None:
    course = lessons_in(Path(app.srcdir))
    if page.startswith("notebooks/"):
        lesson = Lesson(Path(app.srcdir, "notebooks"), Path(page).name)
        source[0] = _lesson_page(lesson, nbformat.reads(source[0], as_version=4), course)
        return
    whole_text, source[0] = source[0], _unlink_absent(source[0], course)
    if page == "index":
        if source[0] != whole_text:  # it names lessons that this copy lacks
            source[0] = _WHOLE_COURSE.sub(_HANDOUT_CONTENTS, source[0])
        source[0] = _fit_contents(source[0], sorted(app.env.found_docs - {page}))
    for marker, rows in [("<!-- lesson map -->", _map_rows), ("<!-- pitfalls -->", _pitfall_rows)]:
        if marker in source[0]:
            source[0] = source[0].replace(marker, "\n".join(rows(course)))


def _unlink_absent(text: str, course: list[Lesson]) -> str:
    """Turn each link to a lesson that this copy lacks into its words."""
    numbers = {lesson.number for lesson in course}
    for link in _LESSON_LINKS:
        text = link.sub(lambda found: found[0] if found[2] in numbers else found[1], text)
    return text


def _fit_contents(index: str, pages: list[str]) -> str:
    """Drop the contents' entries that match no lesson, and list the pages that match no entry."""
    listed = {page for line in index.splitlines() for page in fnmatch.filter(pages, line.strip())}
    lessons = [page for page in pages if page not in listed and page.startswith("notebooks/")]
    others = [page for page in pages if page not in listed and "/" not in page]
    end = index.find("\n\n", index.rfind("\nnotebooks/"))  # of the last list of lessons
    index = index[:end] + _tree("More lessons", lessons) + index[end:] + _tree("More", others)
    return _ENTRY.sub(lambda entry: entry[0] if fnmatch.filter(pages, entry[0]) else "", index)


def _tree(caption: str, pages: list[str]) -> str:
    lines = ["", "", "```{toctree}", f":caption: {caption}", ":hidden:", "", *pages, "```"]
    return "\n".join(lines) if pages else ""


def _lesson_page(lesson: Lesson, notebook: NotebookNode, course: list[Lesson]) -> str:
    link_lessons(notebook, lesson, course, footer=False)  # the theme has a footer of its own
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _unlink_absent(cell.source, course).replace("](../book/", "](../")
    opening = notebook.cells[0]
    links = [f"{{download}}`Download this notebook <{lesson.notebook.name}>`"]
    if badge := anatomy.BADGE.search(opening.source):
        links.append(f"[Open in Colab]({badge[1]})")  # the badge's image is on another site
    title, _, rest = anatomy.BADGE.sub("", opening.source).partition("\n")
    opening.source = f"{title}\n\n{' · '.join(links)}\n{rest}"
    for label, cell in _pitfalls(lesson.name, notebook):
        cell.source = re.sub(r"(?m)^(?=> \*\*Pitfall)", f"({label})=\n", cell.source, count=1)
    for cell in anatomy.code_cells(notebook):
        if "setup" in anatomy.tags(cell):
            anatomy.add_tag(cell, "hide-cell")
            cell.metadata["mystnb"] = {"code_prompt_show": "Show the set-up cell"}
    return nbformat.writes(notebook)


def _pitfalls(name: str, notebook: NotebookNode) -> Iterator[tuple[str, NotebookNode]]:
    cells = [cell for cell in notebook.cells if "symptom" in cell.metadata]
    return ((f"pitfall-{name[:2]}-{count}", cell) for count, cell in enumerate(cells, 1))


def _map_rows(lessons: list[Lesson]) -> Iterator[str]:
    yield "| Lesson | The question it answers | Read | Run |\n|---|---|--:|--:|"
    for lesson in lessons:
        opening = nbformat.read(lesson.notebook, as_version=4).cells[0].source
        question, times = anatomy.QUESTION.search(opening), anatomy.TIMES.search(opening)
        text = " ".join(question[1].split()) if question else ""
        read, run = (f"{times[1]}&nbsp;min", f"{times[2]}&nbsp;s") if times else ("", "")
        yield f"| {{doc}}`notebooks/{lesson.name}` | {text} | {read} | {run} |"


def _pitfall_rows(lessons: list[Lesson]) -> Iterator[str]:
    rows: dict[str, list[str]] = {}
    for lesson in lessons:
        for label, cell in _pitfalls(lesson.name, nbformat.read(lesson.notebook, as_version=4)):
            symptom = cell.metadata["symptom"].replace("|", r"\|")
            row = f"| [{symptom}](#{label}) | {lesson.number} |"
            rows.setdefault(cell.metadata.get("kind", "wrong"), []).append(row)
    for kind, heading in anatomy.PITFALL_KINDS.items():
        if kind in rows:
            yield f"\n## {heading}\n\n| What you see | Lesson |\n|---|---|"
            yield from rows[kind]


def _mark_pitfalls(app: Sphinx, tree: nodes.document, page: str) -> None:
    """Set each pitfall apart, and give it its symptom, by which the search finds it."""
    if page.startswith("notebooks/"):
        notebook = nbformat.read(app.env.doc2path(page), as_version=4)
        cells = dict(_pitfalls(Path(page).name, notebook))
        for quote in tree.findall(nodes.block_quote):
            for label in cells.keys() & quote["ids"]:
                quote["classes"].append("pitfall")
                quote["symptom"] = cells[label].metadata["symptom"]
