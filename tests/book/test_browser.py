"""The book in a real browser. Use `make test-browser`."""

import re
import zipfile
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

from course_utils.locations import bundled_root

pytestmark = pytest.mark.browser
FIRST = "notebooks/01_tensors_and_variables.html"


def pages_of(book):
    return [*book.glob("*.html"), *book.glob("notebooks/*.html")]


def test_every_page_shows_its_figures_and_fits_a_phone(page, book):
    page.set_viewport_size({"width": 390, "height": 800})
    for path in pages_of(book):
        page.goto(path.relative_to(book).as_posix())
        images = page.eval_on_selector_all(
            "article img", "all => all.map(i => [i.naturalWidth, i.alt])"
        )
        assert all(width and not alt.endswith(".png") for width, alt in images), path.name
        assert images or path.parent == book, path.name
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name


def test_navigation_and_download(page):
    page.goto("index.html")
    page.locator(".bd-sidebar-primary").get_by_text("01 · Tensors").click()
    with page.expect_download() as download:
        page.get_by_text("Download this notebook").click()
    stored = bundled_root() / FIRST.replace(".html", ".ipynb")
    assert download.value.path().read_bytes() == stored.read_bytes()
    page.locator("a.right-next").click()
    expect(page.locator("article h1")).to_contain_text("02 ·")


def test_a_lesson_links_to_its_neighbours_and_to_what_it_builds_on(page):
    for words, title in [("02", "02 ·"), ("07 · Metrics", "07 ·"), ("09 · Custom", "09 ·")]:
        page.goto("notebooks/08_training_loops.html")
        page.locator("article").get_by_role("link", name=words).first.click()
        expect(page.locator("article h1")).to_contain_text(title)


def test_a_symptom_leads_to_its_pitfall(page):
    page.goto("pitfalls.html")
    page.get_by_role("link", name="predicts nearly the same value").click()
    expect(page.locator("blockquote.pitfall:target")).to_contain_text("broadcasts to")


def test_hints_open_and_code_copies(page):
    page.goto(FIRST)
    hint = page.get_by_text("Cast first.")
    expect(hint).to_be_hidden()
    page.locator("summary", has_text="Hint").first.click()
    expect(hint).to_be_visible()
    cell = page.locator("div.highlight", has_text="three_birds = tf.constant").last
    cell.hover()
    cell.locator("button.copybtn").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("three_birds = tf.constant")


def test_maths_is_typeset(page):
    page.goto("notebooks/03_gradient_tape.html")
    power = page.locator("math msup").first
    base, exponent = (part.bounding_box() for part in power.locator("> *").all())
    assert exponent["y"] + exponent["height"] < base["y"] + base["height"]
    assert "$" not in "".join(page.locator("article p").all_inner_texts())


def test_every_formula_is_converted_and_has_its_font(page, book):
    for path in pages_of(book):
        formulas = re.findall(r"<math.*?</math>", path.read_text("utf-8"))
        assert [f for f in formulas if re.search(r"\\|<mi>[a-z]{2}", f)] == [], path.name
    page.goto("notebooks/03_gradient_tape.html")
    assert page.evaluate("document.fonts.load('1em \"Course Maths\"').then(all => all.length)")


def test_figures_keep_their_colours_in_the_dark_theme(page):
    page.emulate_media(color_scheme="dark")
    page.goto(FIRST)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator(".cell_output img").first).to_have_css("filter", "none")


def test_no_code_or_table_scrolls_sideways_on_a_laptop(page, book):
    page.set_viewport_size({"width": 1280, "height": 800})
    wide = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)"
    found = {}
    for path in pages_of(book):
        page.goto(path.relative_to(book).as_posix())
        boxes = "article :is(.cell_input pre, .pst-scrollable-table-container)"
        found |= {text[:60]: path.name for text in page.eval_on_selector_all(boxes, wide)}
    assert not found


def test_on_a_phone_a_figure_enlarges_and_the_contents_close(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(FIRST)
    page.locator(".bd-header-article .secondary-toggle").click()
    page.locator("dialog[open]").get_by_text("Broadcasting").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#broadcasting h2")).to_be_in_viewport()
    page.locator(".cell_output img").first.click()
    expect(page).to_have_url(re.compile(r"\.png$"))


class Anchors(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links = {""}, set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.ids.add(attributes.get("id"))
        self.links |= {attributes.get("href", "")} if tag == "a" else set()


def test_every_internal_link_leads_to_its_place(book):
    pages, broken = {path: Anchors(path) for path in pages_of(book)}, []
    for path, anchors in pages.items():
        for link in (link for link in map(urlsplit, anchors.links) if not link.scheme):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            if not target.exists() or (target in pages and link.fragment not in pages[target].ids):
                broken.append((path.name, link.geturl()))
    assert not broken


def test_every_mention_of_another_lesson_or_a_guide_is_a_link(page, book):
    unlinked = """all => all.map(p => {
        const copy = p.cloneNode(true);
        copy.querySelectorAll("a, code").forEach(part => part.replaceWith("link"));
        return copy.textContent;
    })"""
    for path in pages_of(book):
        page.goto(path.relative_to(book).as_posix())
        text = " ".join(page.eval_on_selector_all("article p", unlinked))
        others = {other.name[:2] for other in pages_of(book) if other != path}
        assert not others.intersection(re.findall(r"[Ll]essons?\s(\d\d)\b", text)), path.name
        assert not re.search(r"\bbook’s (guide|page)\b", text), path.name


def test_the_glossary_has_a_letter_bar_and_leads_to_sections(page):
    page.goto("glossary.html")
    links = page.eval_on_selector_all("article dd a", "all => all.map(a => a.href)")
    assert [link for link in links if "#" not in link] == []
    page.locator(".letters").get_by_text("B", exact=True).click()
    expect(page.locator("dt:target")).to_have_text("backward pass")
    page.locator("#term-broadcasting + dd a").click()
    expect(page.locator("section:target h2")).to_contain_text("Broadcasting")


def test_the_front_page_leads_to_each_part_and_to_the_course_itself(page):
    page.goto("index.html")
    parts = page.locator(".part").count()
    assert parts >= 5 and page.locator(".part img").count() == parts
    page.get_by_role("link", name="Run the course").click()
    if (bundled_root() / "notebooks" / "repository.json").exists():
        expect(page.locator("article")).to_contain_text("git clone")
        return
    with page.expect_download() as download:
        page.get_by_text("Download the course").click()
    assert "course/Makefile" in zipfile.ZipFile(download.value.path()).namelist()
