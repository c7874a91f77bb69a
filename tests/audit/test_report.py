"""The report in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.bag import WEIGHTS, audit, bag, rows

HOSTILE = "<img src=x onerror=alert(1)></script>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out = tmp_path_factory.mktemp("audit")
    data = [f"{row['text']} $ {HOSTILE} 好" for row in rows()]
    model = bag(
        {"good": -9, "dull": -9, "film": 9}, weights=WEIGHTS | {"film": 0}, id2label={0: "<b>no", 1: "yes"}
    )
    audit(model, data, words=["<img"], out=out)
    return out / "report.html"


@pytest.fixture
def page(report):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        events = []
        page.on("request", lambda request: events.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.goto(report.as_uri())
        yield page
        assert events == [report.as_uri()]


def subjects(page):
    return page.locator("#findings article:visible h3 code").all_inner_texts()


def test_the_verdict_is_on_a_phones_first_screen_and_nothing_scrolls_sideways(page):
    page.set_viewport_size({"width": 360, "height": 640})
    verdict = page.locator(".summary")
    assert verdict.inner_text().startswith("fail")
    assert verdict.bounding_box()["y"] < 200
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_users_text_stays_text(page):
    assert page.locator("img, b").count() == 0
    assert HOSTILE[:10] in page.locator("#findings").text_content()


def test_searching_filters_findings_and_words(page):
    assert {"good", "dull", "film"} <= set(subjects(page))
    page.fill("#search", "GOO")
    assert subjects(page) == ["good"]
    assert page.locator(".sortable tbody tr:visible td:first-child").all_inner_texts() == ["good", "good"]


def test_findings_and_tables_sort(page):
    page.select_option("#order", "subject")
    assert subjects(page) == sorted(subjects(page))
    table = page.locator(".sortable").last
    for descending in (False, True):
        table.get_by_role("button", name="Rows").click()
        counts = list(map(int, table.locator("tbody td:nth-child(2)").all_inner_texts()))
        assert counts == sorted(counts, reverse=descending)
        assert counts[0] != counts[-1]
