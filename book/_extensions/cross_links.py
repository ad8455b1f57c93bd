"""Makes a link of each mention of a lesson in the guides, and finishes the glossary."""

import re
from collections.abc import Iterator
from itertools import product

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

from course_utils.cli.lessons.navigation import MENTION

_NOT_PROSE = (nodes.reference, nodes.literal, nodes.FixedTextElement, nodes.title, nodes.math)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", _link_mentions)
    app.connect("doctree-resolved", _finish_glossary)
    return {"parallel_read_safe": True}


def _lesson_pages(app: Sphinx) -> dict[str, str]:
    pages = (re.match(r"notebooks/(\d\d)_.*", page) for page in app.env.found_docs)
    return {page[1]: page[0] for page in pages if page}


def _link_mentions(app: Sphinx, tree: nodes.document, page: str) -> None:
    lessons, others = _lesson_pages(app), app.env.found_docs - {page}
    for text in list(tree.findall(nodes.Text)):
        found = [(words, to) for words, to in _mentions(text, lessons) if to in others]
        if not found or any(isinstance(parent, _NOT_PROSE) for parent in _parents(text)):
            continue
        parts, done = list[nodes.Node](), 0
        for words, target in sorted(found, key=lambda pair: pair[0].start()):
            link = make_refnode(app.builder, page, target, None, nodes.Text(words[0]))
            parts += [nodes.Text(text[done : words.start()]), link]
            done = words.end()
        text.parent.replace(text, [*parts, nodes.Text(text[done:])])


def _mentions(text: str, lessons: dict[str, str]) -> Iterator[tuple[re.Match[str], str]]:
    """Yield the words of each mention, with the page that they name."""
    for mention in MENTION.finditer(text):
        for words in re.compile(r"(?:[Ll]esson\s+)?(\d\d)").finditer(text, *mention.span()):
            yield words, lessons.get(words[1], "")


def _parents(node: nodes.Node) -> list[nodes.Element]:
    return [node.parent, *_parents(node.parent)] if node.parent else []


def _finish_glossary(app: Sphinx, tree: nodes.document, page: str) -> None:
    if page != "glossary" or not (entries := tree.next_node(nodes.definition_list)):
        return
    lessons = {number: app.env.get_doctree(name) for number, name in _lesson_pages(app).items()}
    firsts: dict[str, str] = {}
    for term, definition in entries.children:
        anchor = nodes.make_id(f"term {term.astext()}")
        term["ids"] = [anchor]
        firsts.setdefault(anchor.removeprefix("term-")[0].upper(), anchor)
        for link in definition.findall(nodes.reference):
            if lesson := lessons.get(link.astext()):
                link["refuri"] += _section_about(term.astext(), lesson)
    bar = nodes.paragraph(classes=["letters"])
    bar += [nodes.reference("", letter, refid=anchor) for letter, anchor in firsts.items()]
    entries.parent.insert(entries.parent.index(entries), bar)


def _section_about(term: str, lesson: nodes.document) -> str:
    """Return the anchor of the section that sets a term in bold, or else first uses it."""
    words = re.findall(r"\w+", re.sub(r" \(.*|(ion|ing|e|s|y)$", "", term))
    for wanted, kind in product([words, words[:1]], [nodes.strong, nodes.paragraph]):
        word = re.compile(r"\b" + r"[\W_]".join(wanted), re.IGNORECASE)
        for node in lesson.findall(kind):
            sections = [parent for parent in _parents(node) if isinstance(parent, nodes.section)]
            if len(sections) > 1 and word.search(node.astext()):
                return f"#{sections[0]['ids'][0]}"
    return ""
