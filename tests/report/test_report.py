"""The page that a fit writes, in a real browser."""

import shutil

import pytest

import ctxdet
from ctxdet import InputError

CHROMIUM = shutil.which("chromium")


@pytest.fixture(scope="module")
def report(rescorer, train, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ctxdet.report.write_fit_report(path, rescorer, train.dataset, precision=0.9)
    return path


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM or pytest.skip("no Chromium"))


def test_the_page_and_the_summary_open_with_one_verdict(report, rescorer):
    opening = rescorer.summary().splitlines()[:3]
    assert opening[0].startswith("Context helps: AP50 goes from")
    assert ("false alarms fall" in opening[1], "objects found rise" in opening[2]) == (True, True)
    text = report.read_text("utf-8")
    assert all(line in text.partition("<h2>")[0] for line in opening)
    for heading in ("False alarms removed", "Likely labelling mistakes", "A threshold for each"):
        assert f"<h2>{heading}" in text


def test_it_needs_the_fit_and_its_dataset(rescorer, train, val, tmp_path):
    with pytest.raises(InputError, match="the dataset that the rescorer was fitted on"):
        ctxdet.report.write_fit_report(tmp_path / "page.html", rescorer, val.dataset)
    rescorer.save(tmp_path / "model")
    with pytest.raises(InputError, match="right after the fit"):
        ctxdet.report.write_fit_report(
            tmp_path / "page.html", ctxdet.load(tmp_path / "model"), train.dataset
        )


@pytest.mark.parametrize("width", [360, 1280])
def test_in_a_browser_it_fits_and_the_counts_follow_the_slider(report, rescorer, browser, width):
    page, problems = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", problems.append)
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url == report.as_uri() or problems.append(request))
    page.goto(report.as_uri())
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    curve, markers = rescorer.held_out_.pooled_curves()[1], set()
    for keys in ([], ["Home"], ["End", "ArrowLeft", "ArrowLeft"]):
        for key in keys:
            page.press("#threshold", key)
        cells = page.locator("#counts td:last-child").all_inner_texts()
        found, missed, false = (int(cell.replace(",", "")) for cell in cells[1:4])
        assert curve.hits[: found + false].sum() == found == curve.objects.sum() - missed
        assert curve.scores[found + false - 1] == pytest.approx(float(cells[0]), rel=1e-3)
        markers.add(page.locator("#pooled circle").last.get_attribute("cx") + cells[0])
    assert (len(markers), problems) == (3, [])
