import shutil

import pytest
from playwright.sync_api import sync_playwright

from clicktide.reports.segment_figures import segment_figures
from tests.streams.history.rig import run, tastes_frame

MARKUP = "<i>x</i>&amp;%{y}", "</script><img src=x>"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_draws_offline_and_markup_stays_text(tmp_path):
    log, report = tmp_path / "<u>log.parquet", tmp_path / "report.html"
    tastes_frame(12_000, MARKUP).write_parquet(log)
    run("replay", log, "--report", report)
    requests, errors = [], []
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(report.as_uri())
        page.wait_for_selector(".hm image")
        assert "more clicks" in page.inner_text(".callout h2")
        assert "<u>log.parquet" in page.inner_text("header")
        assert page.locator("img, i, u").count() == 0
        assert set(MARKUP) <= set(page.locator(".xtick text").all_text_contents())
        assert page.locator(".js-plotly-plot").count() == page.locator("[data-figure]").count() >= 4
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert not errors


def test_the_week_shows_shares_and_leaves_thin_hours_out():
    segments = [{"id": n, "name": f"s{n}", "description": "", "share": 0.5} for n in (0, 2)]
    quiet = [0] * 163
    traffic = [
        {"segment": 0, "views_by_hour": [30, 30, 30, 0, 1, *quiet]},
        {"segment": 1, "views_by_hour": [0] * 168},
        {"segment": 2, "views_by_hour": [90, 90, 90, 0, 0, *quiet]},
    ]
    figures = segment_figures({"segments": segments}, {"traffic": traffic})
    assert [line["y"] for line in figures["week"]["data"]] == [[0.25] * 3, [0.75] * 3]
    assert figures["tastes"] is figures["demographics"] is None
    assert not any(segment_figures(None, None).values())
