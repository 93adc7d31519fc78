"""Drives an app as its users do: by the command line, and with another client (librdkafka)."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from clicktide.kafka.cluster import with_cluster
from clicktide.kafka.founding import prepare
from clicktide.settings import load_settings
from deploy.kafka.broker import Broker

CLICKTIDE = [sys.executable, "-m", "clicktide"]
_BULK = {"linger.ms": 50, "sticky.partitioning.linger.ms": 0, "compression.type": "lz4"}


def _environment(settings):
    return os.environ | {f"CLICKTIDE_{name.upper()}": str(each) for name, each in settings.items()}


@contextmanager
def app_on_own_broker():
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder)) as broker,
        KafkaApp(broker.address, "bench", Path(folder)) as app,
    ):
        app.create_topic("events", 4)
        yield app


class KafkaApp:
    def __init__(self, address, name, folder):
        self.address, self.name = address, name
        self.config = {"bootstrap.servers": address, "log_level": 2}
        self.workers = {}  # the log of each process that should be running
        self.folder = folder
        self._flags = ["--broker", address, "--app", name]
        self._started = 0
        self._lines = defaultdict(list)  # by worker, its log so far
        self._read_to = defaultdict(int)
        self._stats, self._stats_reader = {"counts": {}}, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker, log in list(self.workers.items()):
            self.kill(worker)
            print(log.read_text()[-3000:], file=sys.stderr)
        if self._stats_reader:
            self._stats_reader.close()

    def run(self, *arguments, **settings):
        """A setting `kafka.partitions` is written `kafka_partitions`."""
        command = [*CLICKTIDE, *map(str, arguments), *self._flags]
        environment = _environment(settings)
        return subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)

    def call(self, job, *changes):
        """Run an async function of a `Cluster` in this process. `changes` are NAME=VALUE."""
        flags = {"broker": self.address, "app": self.name}
        return with_cluster(load_settings(None, changes, flags), job)

    def join(self, *changes, warm_start=None):
        """Do what a worker does before it joins the group. Returns the charter."""
        return self.call(lambda cluster: prepare(cluster, "earliest", warm_start), *changes)

    def start_worker(self, *arguments, **settings):
        self._started += 1
        log = self.folder / f"{self.name}-worker-{self._started}.log"
        with log.open("w") as output:
            worker = subprocess.Popen(
                [*CLICKTIDE, "worker", *self._flags, *map(str, arguments)],
                env=_environment(settings),
                stderr=output,
            )
        self.workers[worker] = log
        return worker

    def log_of(self, worker):
        """Its JSON lines so far. Those of a worker that has ended can still be read."""
        if worker in self.workers:
            with self.workers[worker].open("rb") as file:
                file.seek(self._read_to[worker])
                whole = file.read().rpartition(b"\n")[0]
            self._read_to[worker] += len(whole) + bool(whole)
            self._lines[worker] += [json.loads(x) for x in whole.splitlines() if x.startswith(b"{")]
        return self._lines[worker]

    def working_on(self, worker):
        """The partitions that it was last assigned and has recovered."""
        working = set()
        for line in self.log_of(worker):
            if "partitions" in line:
                working &= set(line["partitions"])
            elif "is at offset" in line["message"]:
                working.add(line["partition"])
            elif line["message"].startswith("giving up"):
                working.discard(line["partition"])
        return working

    def get(self, worker, path):
        """The status and text of a route of a worker that was started with --port 0."""
        lines = self.wait_for(lambda: self.log_of(worker))
        try:
            response = urllib.request.urlopen(lines[0]["message"].split()[-1] + path, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def metric(self, worker, name, **labels):
        """The values of the samples that have these labels."""
        return [
            sample.value
            for family in text_string_to_metric_families(self.get(worker, "/metrics")[1])
            for sample in family.samples
            if sample.name == name and sample.labels.items() >= labels.items()
        ]

    def kill(self, worker):
        worker.kill()
        worker.wait()
        self.log_of(worker)
        del self.workers[worker]

    def stop(self, worker):
        worker.terminate()
        assert worker.wait(30) == 0, self.workers[worker].read_text()
        self.log_of(worker)
        del self.workers[worker]

    def create_topic(self, suffix, partitions, config=None):
        admin, topic = AdminClient(self.config), self.topic(suffix)
        request = NewTopic(topic, partitions, config=config or {})
        for created in admin.create_topics([request]).values():
            created.result()

    def topic(self, suffix):
        return f"{self.name}.{suffix}"

    def send(self, records, suffix="events", producer=None):
        """Unkeyed, and dealt over the partitions at random. A dict is sent as JSON."""
        producer = producer or Producer({**self.config, "sticky.partitioning.linger.ms": 0})
        for record in records:
            value = json.dumps(record).encode() if isinstance(record, dict) else record
            producer.produce(self.topic(suffix), value)
        assert producer.flush(30) == 0

    def send_many(self, values):
        """Bytes, dealt over the partitions of the events topic as fast as librdkafka can."""
        producer, topic = Producer({**self.config, **_BULK}), self.topic("events")
        for number, value in enumerate(values):
            producer.produce(topic, value)
            if number % 50_000 == 0:
                producer.flush()
        assert producer.flush(60) == 0

    def consumer(self):
        options = {"group.id": "reader", "enable.auto.commit": False, "fetch.wait.max.ms": 100}
        return Consumer({**self.config, **options, "enable.partition.eof": True})

    def read(self, suffix):
        """Every committed record of a topic, as (key, value)."""
        consumer, topic = self.consumer(), self.topic(suffix)
        unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in unread])
        records = []
        while unread:
            message = consumer.poll(30)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unread.discard(message.partition())
            else:
                records.append((message.key() and message.key().decode(), message.value()))
        consumer.close()
        return records

    def table(self, suffix):
        """A compacted topic's current values."""
        return {key: json.loads(value) for key, value in dict(self.read(suffix)).items() if value}

    def stats(self):
        """The latest record of the stats topic."""
        if not self._stats_reader:
            topic, reader = self.topic("stats"), self.consumer()
            if topic not in reader.list_topics(timeout=30).topics:
                reader.close()
                return self._stats
            reader.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
            self._stats_reader = reader
        messages = self._stats_reader.consume(10_000, 0.1)
        if values := [each.value() for each in messages if not each.error()]:
            self._stats = json.loads(values[-1])
        return self._stats

    def triplets(self):
        """In the naive counter's form."""
        lines = (line for _, value in self.read("triplets") for line in value.splitlines())
        rows = map(json.loads, lines)
        return sorted((r["ts"], r["user"] or "", r["item"], bool(r["clicked"])) for r in rows)

    def wait_for(self, condition, timeout=240, every=0.2):
        """The timeout leaves room for a first compile of the kernels."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            for worker, log in self.workers.items():
                assert worker.poll() is None, log.read_text()
            assert time.monotonic() < deadline, [
                self.stats().get(x) for x in ("counts", "progress")
            ]
            time.sleep(every)
        return result

    def wait_for_counts(self, timeout=240, **expected):
        self.wait_for(lambda: self.stats()["counts"].items() >= expected.items(), timeout)

    def wait_until_learned(self, records, timeout=900):
        """Until so many records, none of them in transactions, have been through every stage."""

        def is_done():
            progress = self.stats().get("progress", {"offsets": {}})
            return sum(progress["offsets"].values()) == records and not progress["pending"]

        self.wait_for(is_done, timeout)
