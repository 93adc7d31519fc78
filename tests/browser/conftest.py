"""A real Chromium. Where there is none, the tests fail."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = "chromium", "chromium-browser", "google-chrome", "chrome"
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]

expect.set_options(timeout=60_000)


# Not for the session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser():
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else NAMES
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.fail(
            f"no browser found as {', '.join(names)}: install Chromium, "
            "or put the path of its program in the variable CHROMIUM",
            pytrace=False,
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A script's error, a breach of the page's policy or a request to another site fails a test."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error.stack or str(error)))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda sent: _is_foreign(sent.url) and faults.append(sent.url))
    yield page
    page.close()
    assert not faults


def _is_foreign(url):
    return urlsplit(url).hostname not in ("127.0.0.1", None)  # data and blobs have no host
