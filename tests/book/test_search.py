"""The search lands on passages. Use `make test-browser`."""

import json
import re
from urllib.parse import quote

import pytest
from mistakes import MISTAKES
from playwright.sync_api import expect

from course_utils.cli.course import lessons_in
from course_utils.cli.lessons import pairs
from course_utils.locations import bundled_root

pytestmark = pytest.mark.browser


def results(page, query):
    """Search without loading the page again, and return the links in order."""
    if "search.html" not in page.url:
        page.goto("search.html?q=tensor")
    script = """query => {
        Search.output.replaceChildren();
        Search.query(query);
        return [...Search.output.querySelectorAll("a")].map(a => a.getAttribute("href"));
    }"""
    return page.evaluate(script, query)


@pytest.fixture(scope="module")
def places(book):
    """Each passage's lesson and section, by its link."""
    script = (book / "_static" / "passages.js").read_text("ascii")
    return {p["link"]: p["place"] for p in json.loads(script[script.index("[") : -2])}


def pitfalls():
    """Yield each pitfall's link, its symptom, and the errors that the next code cell printed."""
    for lesson in lessons_in(bundled_root()):
        cells = pairs.read(lesson.notebook).cells
        found = [i for i, cell in enumerate(cells) if "symptom" in cell.metadata]
        for count, i in enumerate(found, 1):
            printed = "".join(out.get("text", "") for out in cells[i + 1].get("outputs", []))
            link = f"notebooks/{lesson.name}.html#pitfall-{lesson.number}-{count}"
            yield link, cells[i].metadata.symptom, re.findall(r"(?m)^\w+Error: .+", printed)


def test_each_symptom_and_each_stored_error_lands_on_its_pitfall(page, places):
    missed = []
    for link, symptom, errors in pitfalls():
        missed += [symptom] if results(page, symptom)[0] != link else []
        missed += [error for error in errors if places[results(page, error)[0]] != places[link]]
    assert not missed


def test_every_pitfall_that_is_an_error_has_its_mistake():
    cells = [c for lesson in lessons_in(bundled_root()) for c in pairs.read(lesson.notebook).cells]
    symptoms = [cell.metadata.symptom for cell in cells if cell.metadata.get("kind") == "error"]
    assert [s for s in symptoms if not any(words in s for words in MISTAKES)] == []


@pytest.mark.parametrize("words", MISTAKES)
def test_a_whole_pasted_error_lands_beside_its_pitfall(page, places, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Exception, match=re.escape(words)) as raised:
        MISTAKES[words]()
    wanted = next(link for link, symptom, _ in pitfalls() if words in symptom)
    found = results(page, f"{raised.typename}: {raised.value}")
    assert wanted in found[:3]
    if places[found[0]] != places[wanted]:  # another lesson may show the same error
        page.goto(found[0])
        expect(page.locator(":target")).to_contain_text(words)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("broadcasting", "broadcasting"),
        ("regularization", "regularisation"),
        ("class_weight", "Multiplies each row’s loss"),
        ("bucket_by_sequence_length", "bucket_by_sequence_length"),
        ("my model predicts the same value for every row", "broadcasts to"),
    ],
)
@pytest.mark.parametrize("served", [True, False], ids=["served", "from disk"])
def test_a_term_a_parameter_or_plain_words_land_on_their_passage(page, book, served, query, words):
    page.goto(f"{'.' if served else book.as_uri()}/search.html?q={quote(query)}")
    page.locator("#search-results li a").first.click()
    expect(page.locator(":target")).to_contain_text(words)
    expect(page.locator(":target")).to_be_in_viewport()


def test_a_query_stays_text_and_solutions_stay_hidden(page, book):
    page.goto("search.html?q=" + quote("<img src=x onerror=alert(1)> tensor"))
    expect(page.locator("#search-results li").first).to_be_visible()
    assert page.locator("#search-results img").count() == 0
    assert "Cast first." not in (book / "_static" / "passages.js").read_text("ascii")


def test_a_result_shows_its_symptom_and_a_typing_slip_is_forgiven(page):
    page.goto("search.html?q=" + quote("input ran out of data, interupting"))
    expect(page.locator("#search-results li .symptom").first).to_contain_text("ran out of data")
    assert results(page, "augmentaion") == results(page, "augmentation") != []


@pytest.mark.parametrize(
    ("query", "words"),
    [("zzyzx", "No passage has these words"), ("kubernetes helm chart", "Nothing matches well")],
)
def test_a_poor_match_is_said_to_be_one(page, query, words):
    page.goto("search.html?q=" + quote(query))
    expect(page.get_by_text(words)).to_be_visible()


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("loss is nan", "NaN"),
        ("my model does not learn", "does not learn"),
        ("my validation score is too good", "too good"),
    ],
)
def test_a_common_complaint_leads_to_the_appendix(page, query, words):
    page.goto("search.html?q=" + quote(query))
    first = page.locator("#search-results li").first
    expect(first).to_contain_text("32 ·")
    expect(first).to_contain_text(words)
