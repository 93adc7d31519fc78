"""The server's replica and producer, on a real broker that goes away and comes back."""

import json
import time

from clicktide.serve.replica import KafkaBackend
from clicktide.settings import Settings
from deploy.kafka.broker import Broker
from tests.kafka.rig import KafkaApp
from tests.streams.serve.rig import START, history, serving, wait_for


def lines(events):
    return "\n".join(map(json.dumps, events))


def test_the_loop_closes_over_kafka_and_outlives_it(tmp_path):
    with (
        Broker(tmp_path) as broker,
        KafkaApp(broker.address, "loop", tmp_path) as app,
        serving(KafkaBackend(Settings(broker=broker.address, app=app.name))) as client,
    ):

        def stories():
            ranking = client.rank(user="u0", bucket="tensor", k=3, explain=True)
            return {each["item"] for each in ranking["items"]}

        def published(topic, key):
            return json.loads(client.service.feed.current(topic).get(key, "{}"))

        backend = client.service.backend
        wait_for(lambda: backend.connected)
        assert client.ask("GET", "/readyz") == (503, "waiting for the app's first worker\n")
        events = history()
        assert client.ask("POST", "/v1/events", lines(events)) == (202, {"accepted": len(events)})

        worker = app.start_worker(buckets_split="mine:emp=1,tensor=1", quiet_after="1s")
        app.wait_for(lambda: backend.lag == 0 and published("stats", "stats"))
        app.wait_for_counts(views=12_000)
        assert stories() == {"a0", "a2", "a4"}
        assert {client.rank()["bucket"] for _ in range(40)} == {"mine", "tensor"}
        wait_for(lambda: published("segments", "segments") == app.table("segments")["segments"], 20)

        retire = {"type": "item", "ts": START + 7_000_000, "item": "a2", "active": False}
        assert client.ask("POST", "/v1/events", retire)[0] == 202
        wait_for(lambda: "a2" not in stories(), 20)
        best = stories()

        app.kill(worker)
        broker.stop()
        stopped = time.time()
        wait_for(lambda: not backend.connected, 30)
        assert client.ask("POST", "/v1/events", retire)[0] == 503
        assert time.time() - stopped - 0.1 <= client.rank()["stale_seconds"]
        assert stories() == best
        assert client.ask("GET", "/readyz")[0] == 200

        broker.start()
        app.start_worker(buckets_split="mine:emp=1,tensor=1", quiet_after="1s")
        wait_for(lambda: client.ask("POST", "/v1/events", retire | {"item": "a4"})[0] == 202, 60)
        app.wait_for(lambda: "a4" not in stories())
        assert client.rank()["stale_seconds"] < 10
