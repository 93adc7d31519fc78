"""Workers on a real broker, checked against the naive counter and read with librdkafka."""

import base64
import json
import random
import time

from confluent_kafka import Producer, TopicPartition

from tests.naive import HOUR, MINUTE, naive_outcome

START = 1_700_000_000_000
DAY = 24 * HOUR
QUICK = {"quiet_after": "2s"}


def traffic(views, start=START, span=3 * DAY, seed=0):
    """Views in time order, with clicks, orphans, redeliveries and search pages."""
    rng, events = random.Random(seed), []
    for n in range(views):
        ts, user, item = start + n * span // views, f"u{rng.randrange(300)}", rng.randrange(8)
        view = {"type": "view", "ts": ts, "id": f"v{seed}-{n}", "user": user, "item": f"a{item}"}
        click = {"type": "click", "ts": ts + rng.randrange(MINUTE), "item": view["item"]}
        click |= rng.choice([{"user": user}, {"view": view["id"]}, {"user": "stranger"}])
        if n % 10 == 0:
            view |= {"query": "shoes", "items": [view.pop("item"), "b"]}
        events += [view] * (2 if n % 97 == 0 else 1) + [click] * (rng.random() < 0.05 * item)
    return sorted(events, key=lambda event: event["ts"])


def closing(after):
    """Enough later events, in every partition, to close every window."""
    later = after[-1]["ts"] + 2 * DAY
    return [{"type": "user", "ts": later + n, "user": "z", "features": {}} for n in range(400)]


def triplets_of(app):
    rows = [json.loads(line) for _, value in app.read("triplets") for line in value.splitlines()]
    return sorted((row["ts"], row["user"], row["item"], bool(row["clicked"])) for row in rows)


def test_published_history_reaches_every_topic(kafka_app, tmp_path):
    app, events = kafka_app, traffic(4000)
    expected = naive_outcome(events)
    log = tmp_path / "log.jsonl"
    log.write_text("\n".join([*map(json.dumps, events + closing(events)), "not json"]))
    sent = json.loads(app.run("publish", log, "--json").stdout)["records"]
    assert sent == len(events) + 401
    assert json.loads(app.run("status", "--json").stdout)["lag"] == sent

    worker = app.start_worker(**QUICK)
    app.wait_for_counts(**expected.counts | {"rejected": 1})
    assert triplets_of(app) == expected.triplets

    late = json.dumps({"type": "view", "ts": START, "item": "a1", "note": "é"}).encode()
    app.send([late, b"\xff\xfe", None])
    app.wait_for_counts(late=1, rejected=3)
    app.stop(worker)

    rejected = [json.loads(value) for _, value in app.read("rejected")]
    assert {each["source"]["topic"] for each in rejected} == {app.topic("events")}
    assert sorted(each["value"] for each in rejected if each["value"]) == [
        "not json",
        late.decode(),
    ]
    assert [base64.b64decode(each.get("value_base64", "")) for each in rejected].count(b"\xff\xfe")
    assert len(rejected) == 4

    status = json.loads(app.run("status", "--json").stdout)
    assert (status["lag"], status["counts"]["views"]) == (0, 4000)
    assert all(each["as_of"] > START for each in app.table("ctr").values())
    assert "as_of" in app.table("segments")["segments"]
    assert app.table("relevance").keys() == {"examination", "query:shoes"}


def test_kills_and_rebalances_lose_and_repeat_nothing(kafka_app):
    """Views and clicks come on topics of their own, and back-pressure is at work throughout."""
    app, events = kafka_app, traffic(12_000)
    expected = naive_outcome(events)
    app.create_topic("views", 3)
    app.create_topic("clicks", 2)
    arguments = "--topic", app.topic("views"), "--topic", app.topic("clicks")
    # No partition may count as quiet while this history comes in parts.
    settings = {"shards": 2, "quiet_after": "1h", "kafka_max_ahead": 500}
    settings |= {"kafka_snapshot_after": "1ms"}
    views = [event for event in events if event["type"] == "view"]
    app.send([event for event in events if event["type"] == "click"] + closing(events), "clicks")

    def send_views(part):
        app.send(views[part * 3100 : (part + 1) * 3100], "views")
        app.wait_for(lambda: app.stats()["counts"].get("views", 0) > part * 3100 + 500)

    first = app.start_worker(*arguments, **settings)
    send_views(0)
    second = app.start_worker(*arguments, **settings)
    app.wait_for(lambda: "is at offset" in app.workers[second].read_text())
    send_views(1)

    aborted = Producer({**app.config, "transactional.id": app.name})
    aborted.init_transactions(30)
    aborted.begin_transaction()
    app.send([{**views[7000], "id": f"never-{n}"} for n in range(50)], "views", aborted)
    aborted.abort_transaction(30)

    app.kill(first)
    send_views(2)
    app.stop(second)
    app.start_worker(*arguments, **settings)
    send_views(3)
    app.send(closing(events), "views")
    app.wait_for_counts(**expected.counts)
    assert triplets_of(app) == expected.triplets

    consumer = app.consumer()
    inbox = TopicPartition(app.topic("shard-inbox"), 0)
    assert consumer.get_watermark_offsets(inbox, timeout=30)[0] > 0, "the inbox was never trimmed"
    consumer.close()


def test_a_new_app_can_skip_history_and_then_keeps_its_settings(kafka_app):
    app = kafka_app
    app.create_topic("events", 2)
    app.send(traffic(100))
    worker = app.start_worker("--from", "latest", **QUICK)
    app.wait_for(lambda: "learner-inbox:0 is at" in app.workers[worker].read_text())
    now = time.time_ns() // 1_000_000
    app.send([{"type": "view", "ts": now, "user": "u", "item": "only"}])
    app.wait_for(lambda: any(each["as_of"] == now for each in app.table("ctr").values()))
    app.wait_for_counts(views=1, late=0)
    app.stop(worker)

    for change, message in [("shards=3", "shards = 1, not 3"), ("lateness=2h", "lateness = 3600s")]:
        result = app.run("worker", "--set", change)
        assert result.returncode == 1
        assert message in result.stderr.splitlines()[-1]
        assert "Traceback" not in result.stderr


def test_status_of_an_unknown_app_is_one_clear_line(kafka_app):
    result = kafka_app.run("status")
    assert result.returncode == 1
    assert result.stderr.startswith("error: Kafka has no app named")
    assert result.stderr.count("\n") == 1
