"""The reports in a real browser."""

import os
import re
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright
from support.bag import bag

import tokenproof
from tokenproof._document.html import as_page

STORED = Path(__file__).parents[1] / "stored"
FIRST, LATER = STORED / "format-1", STORED / "3452278"
RESULTS = [
    *(FIRST / f"{kind}.json" for kind in ("train", "manipulate", "audit", "repair", "demo")),
    *(FIRST / "perturb", FIRST / "study" / "out"),
    *(LATER / kind for kind in ("audit", "repair", "perturb", "demo")),
]
PHONE = {"width": 360, "height": 640}
MARGIN = 15 / 25.4 * 72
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
    return page.locator("#findings tbody th:visible").all_inner_texts()


def show(page, result, folder):
    (file := folder / "page.html").write_text(as_page(result._document()), "utf-8")
    page.goto(file.as_uri())


def printed(page):
    """How many pages there are, and each heading's page and its height above the margin, in points."""
    pdf = page.pdf(format="A4", outline=True, tagged=True).decode("latin-1")
    pages = re.findall(r"(\d+) 0 obj\n<</Type /Page\n", pdf)
    headings = re.findall(r"/Title \((.*)\)\n/Dest \[(\d+) 0 R /XYZ \S+ (\S+)", pdf)
    return len(pages), [(title, pages.index(on) + 1, float(y) - MARGIN) for title, on, y in headings]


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


@pytest.mark.parametrize("stored", [*RESULTS, None], ids=lambda path: path and str(path.relative_to(STORED)))
def test_every_other_page_passes_axe_and_fits_a_phone(page, tmp_path, stored):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    result = (
        tokenproof.load_result(stored)
        if stored
        else tokenproof.explain(bag(), text="good", method="saliency")
    )
    show(page, result, tmp_path)
    assert violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_on_a_phone_the_verdict_comes_first_and_a_tables_words_stay_in_view(page):
    page.set_viewport_size(PHONE)
    verdict = page.locator(".decision")
    assert verdict.inner_text().startswith("✗ Do not sign off")
    assert verdict.bounding_box()["y"] < 200
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    table = page.locator("#what-the-model-relies-on .words").first
    assert table.evaluate("(table) => { table.scrollLeft = 999; return table.scrollLeft }") > 0
    assert table.locator("tbody th").first.bounding_box()["x"] == table.bounding_box()["x"]


def test_the_first_screen_has_the_harm_the_strongest_word_and_the_next_command(page, failed):
    page.set_viewport_size({"width": 1280, "height": 720})
    strongest = page.get_by_text(f"relies most on “{failed.reliance[0].word}”")
    for part in (page.get_by_text("It does not show"), strongest, page.locator("blockquote, pre").first):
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
    assert set(page.locator(".words tbody th:visible").all_inner_texts()) == {"good"}
    assert page.locator("#findings h4:visible").all_inner_texts() == ["“good” · concealed under grad-x-input"]
    assert page.locator(".found").get_attribute("data-word") == "good"
    page.goto((FIRST / "targets.json").as_uri())
    page.go_back()
    page.locator("#matches").get_by_text("Found in: Findings;").wait_for(timeout=5000)
    assert subjects(page) == ["good"]


def test_a_search_covers_swaps_pairs_and_triggers(page, tmp_path):
    show(page, audit := tokenproof.load_result(LATER / "audit"), tmp_path)
    for title, word in {
        "Terms that ought to be interchangeable": audit.swaps[0].word,
        "Words that act together": audit.interactions[0].words[1],
        "Words that force an answer": audit.triggers[-1].word,
    }.items():
        rows = page.get_by_role("group", name=title).locator("tbody th:visible")
        page.fill("#search", "no such word")
        assert rows.count() == 0
        page.fill("#search", word)
        assert word in rows.first.inner_text()
        assert title in page.inner_text("#matches")


def test_findings_and_tables_sort_by_keyboard(page):
    assert subjects(page) != sorted(subjects(page))
    page.locator("#findings").get_by_role("button", name="Word").press("Enter")
    assert subjects(page) == sorted(subjects(page))
    page.get_by_text("The ranks as a table").press("Enter")
    table = page.locator(".words").last
    for descending in (False, True):
        table.get_by_role("button", name="Graded texts").press("Enter")
        counts = list(map(int, table.locator("tbody td:nth-child(2)").all_inner_texts()))
        assert counts == sorted(counts, reverse=descending)
        assert counts[0] != counts[-1]


def test_the_plot_has_every_word_and_names_the_one_at_the_pointer_however_crowded(page, failed, tmp_path):
    places = [(50, 50), (51, 50), (50, 51.5), (52, 52), (52, 52)]
    crowd = [
        word.model_copy(update={"relied": x, "shown": {"grad-x-input": y}})
        for word, (x, y) in zip(failed.words, places, strict=False)
    ]
    words = [*crowd, *failed.words[len(crowd) :]]
    show(page, failed.model_copy(update={"words": words}), tmp_path)
    assert page.locator("[data-word]").count() == len(words)
    page.locator(".plot").scroll_into_view_if_needed()
    centre = "(e) => [e.getScreenCTM().e, e.getScreenCTM().f]"
    for word, place in zip(crowd, places, strict=True):
        page.mouse.move(*page.locator(f"[data-word='{word.word}']").evaluate(centre))
        there = {other.word for other, at in zip(crowd, places, strict=True) if at == place}
        assert set(re.findall("“(.*?)”", page.inner_text("figcaption"))) == there


def test_the_keyboard_reaches_every_point(page, failed):
    page.get_by_text("The ranks as a table").press("Shift+Tab")
    assert page.locator(".plot svg:focus").count() == 1
    named = set()
    for _ in failed.words:
        page.keyboard.press("ArrowLeft")
        named.add(page.inner_text("figcaption").rpartition(": ")[0])
    assert named == {f"“{word.word}”" for word in failed.words}


def test_points_have_names_that_cover_no_point_and_scores_need_no_pointer(page):
    def edges(selector, side):
        return page.eval_on_selector_all(
            selector, f"(all) => all.map((one) => one.getBoundingClientRect().{side})"
        )

    assert max(edges("[data-word]", "right")) < min(edges(".plot g text", "left"))
    weak, written = (
        page.locator("[data-score]:not([data-strong])").first,
        "getComputedStyle(e, '::after').content",
    )
    assert page.locator(".target[data-score]").first.evaluate(f"(e) => {written}") != "none"
    assert weak.evaluate(f"(e) => {written}") == "none"
    page.get_by_label("Show every word's score").press("Space")
    assert weak.evaluate(f"(e) => {written}") == f'"{weak.get_attribute("data-score")}"'


def test_a_repair_that_failed_opens_with_that_and_with_what_was_not_held(page, tmp_path):
    repair = tokenproof.load_result(LATER / "repair")
    assert not repair.held
    show(page, repair, tmp_path)
    assert page.inner_text(".decision").startswith("✗ Do not sign off")
    missed = page.locator("#why p:has(.badge.fail)").all_inner_texts()
    assert missed == [f"✗ not held {check.text}" for check in repair.checks if not check.held] != []
    assert "Do not ship" in page.inner_text("#what-to-do-next")
    assert page.locator("pre").count() == 0


@pytest.mark.parametrize("kind", ["failed", "audit", "repair", "perturb"])
def test_in_print_the_decision_takes_two_pages_and_no_heading_ends_a_page(page, tmp_path, kind):
    if kind != "failed":
        show(page, tokenproof.load_result(LATER / kind), tmp_path)
    pages, headings = printed(page)
    on_page = {title: number for title, number, _ in headings}
    appendix = [on_page[title] for title in page.locator("nav a").all_inner_texts()]
    assert on_page["What was tested"] < min(appendix, default=pages + 1) <= 3
    assert pages <= 9
    assert min(room for *_, room in headings) > 30  # a heading and a line


def test_print_keeps_every_row_column_and_colour_and_the_examples_that_were_opened(page):
    page.get_by_text("More examples").last.click()
    page.fill("#search", "good")
    page.set_viewport_size(A4_TEXT)
    page.emulate_media(media="print", color_scheme="dark")
    assert page.locator("details[open] blockquote").count()
    unfolded = ":is(blockquote, tr):not(details:not([open]) *)"
    assert page.eval_on_selector_all(unfolded, "(all) => all.every((one) => one.checkVisibility())")
    assert page.locator("thead button:visible").count() == 0  # Chromium would repeat the header blank
    uncut = (
        "(all) => all.every((e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight + 1)"
    )
    assert page.eval_on_selector_all(".scroll", uncut)
    style = "(e) => [getComputedStyle(e).printColorAdjust, getComputedStyle(e).backgroundColor]"
    assert page.locator(".swatch").first.evaluate(style) == ["exact", "rgb(245, 150, 40)"]


@pytest.mark.parametrize(("words", "paper"), [(12, "A4"), (600, "Letter"), (600, "A4")])
def test_the_page_for_one_decision_prints_on_one_sheet(browser, tmp_path, words, paper):
    def model(texts):
        return [[0.9, 0.1] if "<b>awful</b>" in text else [0.2, 0.8] for text in texts]

    text = " ".join(["reviews", "of", "ordinary", "length."] * (words // 4)).replace("of", "<b>awful</b>", 1)
    file, page = tmp_path / "decision.html", browser.new_page()
    (row,) = tokenproof.explain(model, text=text, classes=["no", "yes"], prove=True, out=file)
    page.goto(file.as_uri())
    assert page.pdf(format=paper).count(b"/Type /Page\n") == 1
    page.emulate_media(media="print")
    shown = page.inner_text("main")
    assert all(part in shown for part in (text, "no (90%)", "becomes yes (80%)", row.model.sha256))
    if words == 12:
        page.emulate_media(media="screen")
        assert violations(page) == []
    page.close()
