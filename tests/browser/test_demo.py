"""The demo, as a new user meets it."""

import re
import signal
import time

import pytest
from confluent_kafka.admin import AdminClient
from playwright.sync_api import expect

from tests.browser.rig import COMPILING, Server


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("demo"), "demo") as server:
        server.wait_for("A week has been played")
        yield server
        assert server.stop(signal.SIGINT) == 0


def test_every_panel_is_alive(page, demo):
    page.goto(demo.url)
    expect(page.get_by_role("status")).to_have_text("Live demo")
    expect(page.locator("#stories article")).to_have_count(6)
    expect(page.locator("#stories .band").first).to_have_attribute("d", re.compile("(L.+){4}"))
    expect(page.locator(".bucket", has_text="tensor")).to_contain_text("Better")
    expect(page.locator(".bucket", has_text="random")).to_contain_text("Worse")
    expect(page.locator("#alerts")).to_contain_text("fewer clicks")
    expect(page.locator("#figures .js-plotly-plot")).to_have_count(4)
    expect(page.locator("#positions li")).to_have_count(14)

    page.get_by_label("Find a query").fill("red sho")
    expect(page.locator("#queries [aria-pressed=true]")).to_have_text("red shoes")
    expect(page.locator("#results li")).to_have_count(10)
    with page.expect_response("**/v1/rank"):
        page.get_by_label("Find a query").fill("never asked")
    clock = page.locator("#as-of")
    expect(clock).not_to_have_text(clock.text_content())  # and so the answer has been drawn
    expect(page.locator("#results")).to_contain_text("No such query")

    page.get_by_label("Other features").fill("jazz")
    page.keyboard.press("Enter")
    expect(page.locator("#visitor-result")).to_contain_text("as name=value")
    page.get_by_label("Other features").fill("behavior=jazz, behavior=golf")
    page.keyboard.press("Enter")
    expect(page.locator("#visitor-result .reason", has_text="behavior: jazz")).to_be_visible()
    expect(page.locator("#visitor-result .story")).to_have_count(5)


def test_fits_a_phone_and_keeps_focus_and_choices_as_it_updates(page, demo):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(demo.url)
    card, clock = page.locator("#stories article").first, page.locator("#as-of")
    card.get_by_text(re.compile(r"Show \d+ more")).click()
    title = card.locator(".title").nth(1)
    title.click()
    picked = card.locator("[aria-pressed=true]").get_attribute("data-story")
    card.get_by_text("Show fewer").focus()
    expect(clock).not_to_have_text(clock.text_content())
    expect(card.get_by_text("Show fewer")).to_be_focused()
    expect(card.locator("[aria-pressed=true]")).to_have_attribute("data-story", picked)

    expect(page.locator("#figures .js-plotly-plot")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_posted_event_joins_the_simulated_time(demo):
    before = demo.post("/v1/rank", {})["as_of"]
    demo.post("/v1/events", {"type": "item", "ts": time.time(), "item": "mine"})
    deadline = time.monotonic() + 30
    while "mine" not in [each["item"] for each in demo.post("/v1/rank", {"k": 99})["items"]]:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert demo.post("/v1/rank", {})["as_of"] - before < 86_400_000


def test_over_kafka_it_keeps_to_an_app_of_its_own(page, broker, kafka_app, tmp_path):
    kafka_app.create_topic("events", 1)
    refused = kafka_app.run("demo")
    assert refused.returncode and "already has an app" in refused.stderr

    with Server(tmp_path, "demo", "--broker", broker.address) as server:
        app = server.wait_for(r"topics are (\S+)\.\*")[1]
        page.goto(server.url)
        control = page.locator(".bucket", has_text="Control")
        expect(control).to_contain_text(re.compile(r"\dK views"), timeout=1000 * COMPILING)
        expect(page.locator(".tile", has_text="Late").locator("strong")).to_have_text("0")
        assert server.stop() == 0
    admin = AdminClient(kafka_app.config)
    kafka_app.wait_for(lambda: not any(app in name for name in admin.list_topics().topics), 30)
