"""Reports as Chromium lays them out."""

import pytest

from .browser import CHROMIUM, DESKTOP, PHONE, chromium, visit

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH"),
]
PAPER = 680  # an A4 page between its margins


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize("folder", ["demo", "trapped"])
def test_no_text_overlaps_or_is_clipped_and_nothing_is_fetched(request, browser, folder, width):
    page, faults = visit(browser, request.getfixturevalue(folder) / "report.html", width)
    assert page.locator("svg text").count() > 300
    assert faults == []


def test_on_paper_no_table_runs_off_the_page(browser, demo):
    page, _ = visit(browser, demo / "report.html", PAPER)
    page.emulate_media(media="print")
    edges = page.locator("table").evaluate_all(
        "all => all.map(t => t.getBoundingClientRect().right)"
    )
    assert max(edges) <= PAPER + 1


def test_the_check_sees_each_kind_of_fault(browser, tmp_path):
    (tmp_path / "bad.html").write_text(
        '<img src="absent.png"><svg viewBox="0 0 100 50" width="2000"><text x="5" y="20">one</text>'
        '<text x="9" y="22">two</text><text x="90" y="45">three</text></svg>'
    )
    _, faults = visit(browser, tmp_path / "bad.html", PHONE)
    assert {"overlap: two / one", "clipped: three", "the page scrolls sideways"} <= set(faults)
    assert any(fault.startswith("request") for fault in faults)
