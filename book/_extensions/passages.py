"""Cuts each page into passages with anchors, which _static/search.js ranks."""

import json
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

# These only point to passages elsewhere.
_INDEXES = ("map", "pitfalls", "search")
_BLOCKS = (nodes.paragraph, nodes.literal_block, nodes.row, nodes.definition_list_item)


def setup(app: Sphinx) -> dict[str, bool]:
    found: list[dict[str, str]] = []
    app.connect("doctree-resolved", lambda *page: found.extend(_passages(*page)), priority=900)
    app.connect("html-page-context", _add_scripts)
    app.connect("build-finished", lambda app, _: _write(app, found))
    return {"parallel_read_safe": True}


def _add_scripts(app: Sphinx, page: str, *_: object) -> None:
    if page == "search":
        app.add_js_file("vendor/minisearch-7.3.0.js")
        app.add_js_file("passages.js")
        app.add_js_file("search.js")


def _write(app: Sphinx, passages: list[dict[str, str]]) -> None:
    # A script, because a page that is opened from disk may not fetch data.
    path = Path(app.outdir, "_static", "passages.js")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"const PASSAGES = {json.dumps(passages)};\n", encoding="ascii")


def _passages(app: Sphinx, tree: nodes.document, page: str) -> Iterator[dict[str, str]]:
    if page in _INDEXES:
        return
    for count, block in enumerate(_blocks(tree), 1):
        name, anchored = _name(block), block
        if isinstance(block, nodes.definition_list_item):
            anchored = block[0]
        elif isinstance(block.parent, nodes.list_item):  # a short item is written with no <p>
            anchored = block.parent
        anchored["ids"] = anchored["ids"] or [f"passage-{count}"]
        yield {
            "link": f"{app.builder.get_target_uri(page)}#{anchored['ids'][0]}",
            "place": " › ".join(_headings(block)),
            "name": name,
            "text": " ".join(block.astext().split()),
        }


def _blocks(parent: nodes.Element) -> Iterator[nodes.Element]:
    """Yield what a reader would take in at once. Hints, solutions and set-up cells stay out."""
    folded = False
    for node in parent.children:
        if isinstance(node, nodes.raw):
            folded = folded or "<details" in node.astext()
            folded &= node.astext().rfind("</details") <= node.astext().rfind("<details")
        elif folded or not isinstance(node, nodes.Element) or "tag_setup" in node["classes"]:
            continue
        elif isinstance(node, (*_BLOCKS, addnodes.desc_signature)) or (
            {"cell", "pitfall"} & set(node["classes"])
        ):
            yield node
        else:
            yield from _blocks(node)


def _name(block: nodes.Element) -> str:
    """Return what a passage is the entry for: a symptom, a term, a function or a parameter."""
    if isinstance(block, nodes.definition_list_item):
        return block[0].astext()
    if block.children and isinstance(block[0], addnodes.literal_strong):
        return block[0].astext()
    return block.get("symptom") or block.get("fullname", "").rpartition(".")[2]


def _headings(node: nodes.Element) -> list[str]:
    """Return the page's title, and the nearest heading or signature above the node."""
    headings = []
    while node := node.parent:
        if isinstance(node, nodes.section):
            headings.append(node[0].astext())
        elif isinstance(node, addnodes.desc):
            headings.append(node[0].get("fullname") or node[0].astext())
    return list(dict.fromkeys(headings[-1:] + headings[:1]))
