"""Workers on a real broker, checked against the naive counter and read with librdkafka."""

import base64
import json
import re
import subprocess
import time
from pathlib import Path

from confluent_kafka import TopicPartition

from deploy.kafka.broker import free_port
from tests.kafka.faults import FaultRun
from tests.kafka.rig import CLICKTIDE, KafkaApp
from tests.kafka.traffic import DAY, START, closing, traffic
from tests.naive import naive_outcome

QUICK = {"quiet_after": "2s", "kafka_session_timeout": "3s"}
RULES = Path(__file__).parents[2] / "deploy" / "prometheus" / "alerts.yaml"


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
    # The next owner has a setting under which the same inbox would have settled less.
    app.wait_until_learned(sent)
    app.kill(worker)
    worker = app.start_worker("--port", 0, **QUICK | {"quiet_after": "1h"})
    app.wait_for(lambda: app.get(worker, "/readyz")[0] == 200)
    assert app.triplets() == expected.triplets

    late = json.dumps({"type": "view", "ts": START, "item": "a1", "note": "é"}).encode()
    app.send([late, b"\xff\xfe", None])
    app.wait_for_counts(late=1, rejected=3)
    app.wait_for(lambda: app.metric(worker, "clicktide_lag_records", stage="intake") == [0] * 4)
    assert app.metric(worker, "clicktide_counts_total", count="rejected") == [3]
    assert app.metric(worker, "clicktide_records_total", stage="intake") == [3]
    assert app.metric(worker, "clicktide_watermark_seconds", stage="learner")[0] > START / 1000
    for name in set(re.findall(r"clicktide_\w+", RULES.read_text())):
        assert app.metric(worker, name), f"an alert rule uses {name}"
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


def test_faults_lose_and_double_nothing(kafka_app, broker):
    faults = ["abort", "pause", "kill_in_snapshot", "kill_broker", "kill_and_kill_in_restore"]
    run = FaultRun(kafka_app, broker, views=20_000, seed=0)
    assert run.run([*faults, "join_and_leave"]) == {}

    consumer = kafka_app.consumer()
    inbox = TopicPartition(kafka_app.topic("shard-inbox"), 0)
    assert consumer.get_watermark_offsets(inbox, timeout=30)[0] > 0, "the inbox was never trimmed"
    consumer.close()


def test_a_warm_start_has_no_gap_and_no_overlap(kafka_app, tmp_path):
    """The topic holds the replayed events too, and the log ends among events of one time."""
    app, events = kafka_app, traffic(3000)
    ts = events[2000]["ts"]
    events[2001:2001] = [{"type": "view", "ts": ts, "user": f"t{n}", "item": "a1"} for n in (0, 1)]
    log, saved = tmp_path / "log.jsonl", tmp_path / "saved"
    log.write_text("\n".join(map(json.dumps, events[:2002])))
    subprocess.run([*CLICKTIDE, "replay", log, "--save", saved, "--set", "shards=2"], check=True)
    app.create_topic("events", 3)
    app.send(events + closing(events))

    worker = app.start_worker("--warm-start", saved, shards=2, **QUICK)
    expected = naive_outcome(events)
    app.wait_for_counts(**expected.counts)
    app.wait_until_learned(len(events) + 400)
    app.stop(worker)
    settled_later = app.triplets()
    assert settled_later == [each for each in expected.triplets if each >= settled_later[0]]
    assert settled_later[0][0] < ts - DAY, "the triplets that were open in the snapshot are missing"
    assert json.loads(app.run("status", "--json").stdout)["lag"] == 0


def test_a_worker_waits_for_its_broker_and_stops_meanwhile(tmp_path):
    with KafkaApp(f"127.0.0.1:{free_port()}", "alone", tmp_path) as app:
        worker = app.start_worker("--port", 0)
        app.wait_for(lambda: sum("cannot reach" in x["message"] for x in app.log_of(worker)) > 1)
        assert app.get(worker, "/healthz")[0] == 200
        status, text = app.get(worker, "/readyz")
        assert (status, text.split(": ")[-1]) == (503, "nothing listens there\n")
        app.stop(worker)


def test_a_new_app_can_skip_history(kafka_app):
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


def test_status_of_an_unknown_app_is_one_clear_line(kafka_app):
    result = kafka_app.run("status")
    assert result.returncode == 1
    assert result.stderr.startswith("error: Kafka has no app named")
    assert result.stderr.count("\n") == 1
