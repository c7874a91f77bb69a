"""The reports in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright
from support.bag import bag

import tokenproof
from tokenproof._report.pages import run_page

STORED = Path(__file__).parents[1] / "stored" / "format-1"
PHONE = {"width": 360, "height": 640}
A4_TEXT = {"width": 690, "height": 1000}


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("TOKENPROOF_NEEDS_BROWSER") else pytest.skip)(
            "Chromium is not installed"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, failed):
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.goto((failed.out / "report.html").as_uri())
    yield page
    assert all(isinstance(event, str) and event.startswith("file:") for event in events), events
    page.close()


def subjects(page):
    return page.locator("#findings article:visible h3 code").all_inner_texts()


def violations(page):
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    found = Axe().run(page).response["violations"]
    return [(violation["id"], violation["nodes"][0]["html"]) for violation in found]


@pytest.mark.parametrize(("theme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(17, 24, 39)")])
def test_axe_finds_nothing_in_either_theme(page, theme, paper):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size(PHONE)
    assert page.evaluate("getComputedStyle(document.querySelector('.tokenproof')).backgroundColor") == paper
    assert violations(page) == []


@pytest.mark.parametrize("kind", ["train", "manipulate", "repair", "demo", "perturb", "study/out", "explain"])
def test_every_other_page_passes_axe_and_fits_a_phone(page, tmp_path, kind):
    file = tmp_path / "page.html"
    if kind == "explain":
        tokenproof.explain(bag(), text="a good film", method="saliency", out=file)
    else:
        stored = STORED / kind if (STORED / kind).is_dir() else STORED / f"{kind}.json"
        file.write_text(run_page(tokenproof.load_result(stored)), "utf-8")
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    page.goto(file.as_uri())
    assert violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_on_a_phone_the_verdict_comes_first_and_a_tables_words_stay_in_view(page):
    page.set_viewport_size(PHONE)
    verdict = page.locator(".summary")
    assert verdict.inner_text().startswith("fail")
    assert verdict.bounding_box()["y"] < 200
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    table = page.locator(".sortable .scroll").first
    assert table.evaluate("(table) => { table.scrollLeft = 999; return table.scrollLeft }") > 0
    assert table.locator("tbody th").first.bounding_box()["x"] == table.bounding_box()["x"]


def test_the_first_screen_has_the_harm_the_strongest_word_and_the_next_command(page, failed):
    page.set_viewport_size({"width": 1280, "height": 720})
    strongest = page.get_by_text(f"relies most on “{failed.reliance[0].word}”")
    for part in (page.get_by_text("would not learn"), strongest, page.locator("blockquote, pre").first):
        assert part.bounding_box()["y"] < 720
    assert page.locator("pre").first.bounding_box()["y"] < 720


def test_users_text_stays_text(page):
    assert page.locator("img, b").count() == 0
    assert "<img src=x" in page.locator("#findings").text_content()


def test_a_search_matches_words_alone_says_so_and_outlasts_back(page):
    assert {"good", "dull", "film"} <= set(subjects(page))
    for absent in ("concealed", "grad-x"):
        page.fill("#search", absent)
        assert (subjects(page), page.inner_text("#matches")) == ([], f"No word matches “{absent}”.")
    page.fill("#search", "GOO")
    assert page.locator(".sortable tbody tr:visible th").all_inner_texts() == ["good", "good"]
    assert page.locator(".found").get_attribute("data-word") == "good"
    page.goto((STORED / "targets.json").as_uri())
    page.go_back()
    page.locator("#matches").get_by_text("Matching findings: 1.").wait_for(timeout=5000)
    assert subjects(page) == ["good"]


def test_findings_and_tables_sort_by_keyboard(page):
    page.select_option("#order", "subject")
    assert subjects(page) == sorted(subjects(page))
    table = page.locator(".sortable").last
    for descending in (False, True):
        table.get_by_role("button", name="Graded texts").press("Enter")
        counts = list(map(int, table.locator("tbody td:nth-child(2)").all_inner_texts()))
        assert counts == sorted(counts, reverse=descending)
        assert counts[0] != counts[-1]


def test_points_have_names_that_cover_no_point_and_scores_need_no_pointer(page):
    def edges(selector, side):
        return page.eval_on_selector_all(
            selector, f"(all) => all.map((one) => one.getBoundingClientRect().{side})"
        )

    assert max(edges("[data-word]", "right")) < min(edges(".plots g text", "left"))
    page.locator("[data-word=film]").hover()
    assert page.inner_text("figcaption").startswith("“film”")

    weak, written = (
        page.locator("[data-score]:not([data-strong])").first,
        "getComputedStyle(e, '::after').content",
    )
    assert page.locator(".target[data-score]").first.evaluate(f"(e) => {written}") != "none"
    assert weak.evaluate(f"(e) => {written}") == "none"
    page.get_by_label("Show every word's score").press("Space")
    assert weak.evaluate(f"(e) => {written}") == f'"{weak.get_attribute("data-score")}"'


def test_print_keeps_every_row_column_example_and_colour(page):
    page.fill("#search", "good")
    page.set_viewport_size(A4_TEXT)
    page.emulate_media(media="print", color_scheme="dark")
    assert page.locator("details:not([open]) blockquote").count()
    assert page.eval_on_selector_all("blockquote, tr", "(all) => all.every((one) => one.checkVisibility())")
    uncut = (
        "(all) => all.every((e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight + 1)"
    )
    assert page.eval_on_selector_all(".scroll", uncut)
    style = "(e) => [getComputedStyle(e).printColorAdjust, getComputedStyle(e).backgroundColor]"
    assert page.locator(".swatch").first.evaluate(style) == ["exact", "rgb(245, 150, 40)"]
