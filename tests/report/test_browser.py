"""The HTML report in Chromium and Firefox: as an isolated file, in print and on a phone."""

import base64
import io
import shutil
import unicodedata

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from pypdf import PdfReader
from report.firefox import launch_firefox, wait_until
from report.programs import require_program
from report.studies import DATASETS

pytestmark = pytest.mark.slow
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP_WIDTH, PHONE_WIDTH, A4_WIDTH = 1280, 390, 680  # A4 is within its margins
DOWNLOADS = ["leaderboard.csv", "leaderboard.tex", "references.bib"]
AUDIT_TABLE = "Published scores and ours"


@pytest.fixture(scope="module", name="shared_page")
def launch_browser():
    """Yield a page and the list of its errors. All tests share it, since a new context takes a CPU second."""
    path, errors = require_program("chromium", "chromium"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS).new_page(has_touch=True)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda error: errors.append(error))
        page.on("request", lambda request: request.is_navigation_request() or errors.append(request.url))
        yield page, errors


@pytest.fixture(name="open_report")
def make_report_opener(shared_page, tmp_path):
    """Yield a function that opens an isolated copy of report.html, which must log no error and make no request."""
    page, errors = shared_page

    def open_copy(reports, width=DESKTOP_WIDTH, color_scheme="light"):
        errors.clear()
        page.goto(shutil.copy(reports / "report.html", tmp_path / "copy.html").as_uri())
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media="null", color_scheme=color_scheme)
        return page

    yield open_copy
    assert [error for error in errors if not str(error).startswith("data:")] == []


def find_table(page, name):
    return page.locator(f'table[aria-label="{name}"]').first


def read_table(page, name):
    rows = find_table(page, name).locator("tr")
    head, *body = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
    return pd.DataFrame(body, columns=head).set_index(head[0])


def read_pdf_pages(content):
    texts = (" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(content)).pages)
    return [unicodedata.normalize("NFKC", text) for text in texts]  # it expands ligatures


def follow_contents(page, title):
    page.locator("nav button").click()
    page.locator("[popover]").get_by_role("link", name=title, exact=True).click()


def filter_audit_table(page, text):
    page.locator("#all-published-scores input").fill(text)
    return find_table(page, AUDIT_TABLE).locator("tbody tr:not([hidden])").count()


def test_special_characters_and_sorting_on_phone(open_report, edge_case_report):
    page = open_report(edge_case_report, PHONE_WIDTH)
    assert page.inner_text("h1") == "<i>50% & more"
    assert page.locator("#datasets h3").all_inner_texts() == DATASETS
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
    heading = find_table(page, "Leaderboard").get_by_role("button", name="Mean accuracy")
    for descending, trigger_sort in ((False, heading.tap), (True, lambda: heading.press("Enter"))):
        trigger_sort()
        *numbers, last, _ = read_table(page, "Leaderboard")["Mean accuracy (%)"]
        assert numbers == sorted(numbers, key=float, reverse=descending)
        assert last == "–"


def test_isolated_copy_downloads_embedded_files(open_report, clinical_report):
    page = open_report(clinical_report)
    assert page.evaluate("[...document.links].every(link => link.hash || link.href.startsWith('data:'))")
    for name in [*DOWNLOADS, "intervals.pdf", "intervals.svg", "auc-by-budget.svg"]:
        with page.expect_download() as download:
            page.locator(f"a[download='{name}']").click()
        assert download.value.suggested_filename == name
        assert download.value.path().read_bytes() == next(clinical_report.rglob(name)).read_bytes()


def test_overview_and_details_of_single_dataset(open_report, clinical_report):
    page = open_report(clinical_report)
    assert page.locator("#ranking dt").all_inner_texts() == [
        "Best classifier",
        "Statistical evidence",
        "Data and validation",
        "Warnings",
    ]
    assert "Dropped 'id'" in page.inner_text("#ranking dl")
    leaderboard = find_table(page, "Leaderboard").bounding_box()
    assert leaderboard["y"] + leaderboard["height"] < 800
    assert read_table(page, "Leaderboard").loc["forest", "Method"] == "Random forest"
    chosen = read_table(page, "Selected hyperparameters").loc["forest", "Hyperparameters"]
    assert chosen == "mtry = 3 (5 folds); mtry = 2 (4 folds)"
    assert page.locator("#tuning .panels table").first.locator("td").count() == 3  # not three for each fold
    assert page.locator("#confusion-matrices .panels b").all_inner_texts() == ["forest", "booster", "linear"]
    assert "`" not in page.inner_text("main")
    assert {"Ranking", "Sites", "Sensitivity and specificity", "Calibration"} <= set(
        page.locator("nav .sections a").all_inner_texts()
    )


def test_contents_fit_phone_and_list_datasets(open_report, audit_report):
    page = open_report(audit_report, PHONE_WIDTH)
    page.locator("nav button").tap()
    links = page.locator("nav a:visible")
    titles = links.all_inner_texts()
    assert [titles.count(title) for title in ("Basis sizes", "wine", "yeast", "phoneme")] == [1] * 4
    assert links.evaluate_all("links => links.every(link => link.getBoundingClientRect().right <= innerWidth)")
    links.filter(has_text="phoneme").first.tap()
    assert page.locator("nav a:visible").count() == 0
    assert list(read_table(page, "Best test scores").index) == ["lda", "rf"]
    page.locator("#datasets p a").tap()
    chart = page.locator("#basis-sizes .chart")
    assert 0 < chart.bounding_box()["y"] < 400
    point = chart.locator("[id$='.points-1'] use").last.bounding_box()
    page.touchscreen.tap(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
    assert "B-splines: 33, accuracy" in chart.locator("output").inner_text()


def test_size_chart_highlights_line_and_shows_tooltip(open_report, audit_report):
    page = open_report(audit_report)
    scores = pd.read_parquet(audit_report.parent / "results" / "scores.parquet").query(
        "dataset == 'phoneme' and classifier == 'lda'"
    )
    best = scores.loc[scores["accuracy"].idxmax()]
    chart, name = page.locator("#basis-sizes .chart"), "Accuracy (%) by number of B-splines"
    assert read_table(page, name).loc["Best size", "lda"] == f"{best['size']:.0f}"
    assert find_table(page, name).bounding_box()["x"] > chart.bounding_box()["x"] + 400
    assert "lower" in chart.inner_text()  # the strip for one outlier

    chart.locator("[id$='.name-0']").click(force=True)
    page.mouse.move(0, 0)
    assert chart.locator("[id$='.line-1'].faded").count() == 1
    chart.locator("[id$='.points-0'] use").nth(int(best["size"]) - 4).hover(force=True)
    assert (
        chart.locator("output").inner_text()
        == f"lda, number of B-splines: {best['size']:.0f}, accuracy {best['accuracy']:.1%}"
    )
    assert chart.locator("[id$='.line-0'].faded").count() == 0


def test_times_are_consistent_and_rows_can_be_filtered(open_report, audit_report):
    page = open_report(audit_report)
    times = read_table(page, "CPU seconds")
    assert (
        read_table(page, "Leaderboard").loc["rf", "CPU seconds"] == times.loc["Total, ranked datasets", "rf"] == "4.00"
    )
    assert times.loc["Total", "rf"] == "64.0"

    follow_contents(page, "All published scores")
    table = find_table(page, AUDIT_TABLE)
    table.locator("tbody tr").nth(300).scroll_into_view_if_needed()
    assert 0 < table.locator("thead").bounding_box()["y"] < 800
    audit = pd.read_parquet(audit_report.parent / "results" / "replication.parquet")
    score = audit.query("dataset == 'wine' and classifier == 'rf'")["ours"].item()
    expected_counts = {
        "phoneme bspline 20 RF": 1,
        "B-spline": (audit["representation"] == "bspline").sum(),
        "not reproduced": audit["verdict"].isin(["differs", "explained"]).sum(),
        f"wine rf {100 * score:.1f}": 1,
        "": len(audit),
    }
    assert {text: filter_audit_table(page, text) for text in expected_counts} == expected_counts


def test_printed_pages_repeat_table_header_and_state_filter(open_report, audit_report):
    page = open_report(audit_report)
    follow_contents(page, "All published scores")
    filter_audit_table(page, "medflies")
    page.add_style_tag(
        content="main > section:not(#replication), #replication > :not(#all-published-scores) { display: none }"
    )
    pages = read_pdf_pages(page.pdf(format="A4"))
    assert "140 of 483 rows match “medflies”" in pages[0]
    assert len(table_pages := [text for text in pages if text.count("not run") > 20]) > 1
    assert all("Published" in text and "Outcome" in text for text in table_pages)


def test_printed_score_tables_are_legible(open_report, audit_report):
    page = open_report(audit_report)
    page.emulate_media(media="print")
    pixels = page.locator("#wine table[aria-label^='Test '] td:nth-child(2)").evaluate_all(
        "cells => cells.map(cell => parseFloat(getComputedStyle(cell).fontSize)"
        " * getComputedStyle(cell.closest('table')).zoom)"
    )
    assert 0.75 * min(pixels) >= 7  # points


def test_links_expand_sections_and_back_restores_position(open_report, audit_report):
    page = open_report(audit_report)
    section = page.locator("details#wine")
    for _ in range(2):  # the second time, the URL does not change
        section.locator("summary").first.click()
        assert not section.evaluate("section => section.open")
        follow_contents(page, "wine")
        assert section.evaluate("section => section.open")
        assert 0 < section.bounding_box()["y"] < 100
    heading = page.locator("#yeast h3")
    heading.evaluate("heading => heading.scrollIntoView({block: 'center'})")
    expected_y = heading.bounding_box()["y"]
    follow_contents(page, "All published scores")  # it expands above the heading
    page.go_back()
    page.evaluate("new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
    assert heading.bounding_box()["y"] == pytest.approx(expected_y, abs=1)


def test_scrolled_table_keeps_classifier_on_phone(open_report, audit_report):
    page = open_report(audit_report, PHONE_WIDTH)
    follow_contents(page, "All published scores")
    filter_audit_table(page, "phoneme bspline 20 rf")
    for name in (AUDIT_TABLE, "Leaderboard"):
        table = find_table(page, name)
        assert table.evaluate("table => (table.parentElement.scrollLeft = 999, table.parentElement.scrollLeft)") > 0
        cell = table.locator("tbody tr:not([hidden]) th").first
        assert cell.bounding_box()["x"] >= 0
        assert "rf" in cell.evaluate("cell => cell.textContent + getComputedStyle(cell, '::after').content")


def test_dark_theme_covers_figures_but_not_print(open_report, clinical_report):
    page = open_report(clinical_report, color_scheme="dark")

    def measure_brightness(selector):
        pixels = np.array(Image.open(io.BytesIO(page.locator(selector).first.screenshot())).convert("L"))
        return np.median(pixels), pixels.max()

    backgrounds, foregrounds = zip(*map(measure_brightness, ("header", "img", ".chart")), strict=True)
    assert max(backgrounds) < 30 and np.ptp(backgrounds) <= 1 and min(foregrounds) > 170
    page.emulate_media(media="print")
    assert [measure_brightness(selector)[0] for selector in ("header", "img")] == [255, 255]


def test_firefox_downloads_and_prints_isolated_copy(ranking_report, tmp_path_factory):
    directory, profile, downloads = map(tmp_path_factory.mktemp, ("page", "profile", "downloads"))
    with launch_firefox(profile, downloads) as send_command:
        send_command("Navigate", url=shutil.copy(ranking_report / "report.html", directory / "copy.html").as_uri())
        for name in [*DOWNLOADS, "critical-difference.pdf", "critical-difference.svg"]:
            (element_id,) = send_command("FindElement", using="css selector", value=f"a[download='{name}']").values()
            send_command("ElementClick", id=element_id)
            wait_until(lambda path=downloads / name: path.exists() and path.stat().st_size)
            assert (downloads / name).read_bytes() == next(ranking_report.rglob(name)).read_bytes()
        text = " ".join(read_pdf_pages(base64.b64decode(send_command("Print"))))
    assert "Leaderboard" in text and "@article" in text  # the BibTeX is in a collapsed section
    assert "Contents" not in text


def test_printed_tables_fit_page_width(open_report, ranking_report):
    page = open_report(ranking_report, A4_WIDTH)
    page.emulate_media(media="print")
    assert (
        page.locator("table").evaluate_all(
            "all => all.map(table => table.getBoundingClientRect().right).filter(x => x > 681)"
        )
        == []
    )


def test_wide_paired_table_does_not_overflow(open_report, clinical_report):
    page = open_report(clinical_report, 800)
    assert (
        page.locator(".pair .scroll").evaluate_all("all => all.filter(box => box.scrollWidth > box.clientWidth).length")
        == 0
    )
