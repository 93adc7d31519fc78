"""The dashboard of a real app: a broker, a worker, a server and a browser."""

import csv
import random
import signal
import time

from playwright.sync_api import expect

from tests.browser.rig import COMPILING, Server

TOKEN = "a-token-for-the-test"
TITLE = """<img src=x onerror="document.title='run'"><b>Rates</b> &amp; <script>1</script>"""
FORMULA = '=HYPERLINK("/x","Football")'
QUERY = "<i>red</i> shoes"
TOPIC = '<a href="/x">t</a>'  # reaches Plotly, which would make a link of it


def stories(ts):
    topics = TOPIC, "sports"
    titles = TITLE, FORMULA, "Third", "Fourth"
    return [
        {"type": "item", "ts": ts, "item": n, "title": title, "features": {"topic": topics[n % 2]}}
        for n, title in enumerate(titles)
    ]


def visits(numbers, start, ctr):
    """A new user every half second. `ctr(item, gender)` is the chance of a click."""
    luck, events = random.Random(numbers.start), []
    for n in numbers:
        gender, item = luck.choice(["female", "male"]), luck.randrange(4)
        common = {"ts": start + 500 * n, "user": n, "item": item}
        events.append({"type": "user", **common, "features": {"gender": gender}})
        events.append({"type": "view", **common})
        events += [{"type": "click", **common}] * (luck.random() < ctr(item, gender))
    return events


def by_gender(item, gender):
    return (0.5 if item == 0 else 0.25) if item % 2 == (gender == "male") else 0.02


def count(page, name):
    return page.locator("#counts div", has=page.get_by_text(name, exact=True)).locator("dd")


def test_follows_events_survives_a_restart_and_shows_markup_as_text(
    page, broker, kafka_app, tmp_path
):
    start = int(time.time() * 1000) - 3 * 3_600_000
    kafka_app.create_topic("events", 1)
    kafka_app.start_worker()
    where = "--broker", broker.address, "--app", kafka_app.name
    with Server(tmp_path, "serve", *where, CLICKTIDE_SERVE_TOKEN=TOKEN) as server:
        page.goto(server.url.replace("//", f"//editor:{TOKEN}@"))
        expect(page.locator("#stories")).to_contain_text("No stories yet", timeout=1000 * COMPILING)
        expect(page.locator("#alerts")).to_contain_text("No alerts")

        search = {"type": "view", "ts": start, "query": QUERY, "items": ["<u>ad</u>", "other"]}
        kafka_app.send([*stories(start), search, *visits(range(8000), start, by_gender), b"{"])
        expect(count(page, "Views")).to_have_text("8,001", timeout=1000 * COMPILING)
        expect(page.get_by_role("status")).to_have_text("Live")
        best = page.locator("article", has_text="Everyone").first.locator(".title").first
        expect(best).to_have_text(TITLE)
        expect(page.locator(".tile", has_text="Rejected").locator("strong")).to_have_text("1")
        expect(page.locator("#queries button")).to_have_text(QUERY)
        expect(page.locator("#results")).to_contain_text("<u>ad</u>")
        page.locator("#figures").scroll_into_view_if_needed()
        expect(page.locator("#figures .xtick", has_text=TOPIC)).to_have_count(1)

        page.get_by_label("Other features").fill("<b>name</b>=1, gender=female")
        page.keyboard.press("Enter")
        expect(page.locator("#visitor-result .title").first).to_have_text(TITLE)
        expect(page.locator("main :is(img, script, b, i, u), #figures a")).to_have_count(0)
        assert page.title() != "run"

        with page.expect_download() as download:
            page.get_by_text("Export CSV").click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            titles = {row["title"] for row in csv.DictReader(file)}
        assert titles == {TITLE, "'" + FORMULA, "Third", "Fourth"}

        server.stop(signal.SIGKILL)
        expect(page.get_by_role("status")).to_have_text("Disconnected")
        expect(page.get_by_role("alert")).to_contain_text("last figures received")
        expect(best).to_have_text(TITLE)

        kafka_app.send(visits(range(8000, 12_000), start, lambda item, _: 0.9 * (item == 3)))
        server.start()
        expect(count(page, "Views")).to_have_text("12,001")
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.get_by_role("alert")).to_be_empty()
        expect(best).to_have_text("Fourth")
        expect(page.get_by_label("Other features")).to_have_value("<b>name</b>=1, gender=female")

        kafka_app.send([{"type": "item", "ts": start + 6_000_000, "item": 3, "active": False}])
        expect(page.locator("#stories")).not_to_contain_text("Fourth")
