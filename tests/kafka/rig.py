"""Drives an app as its users do: by the command line, and with another client (librdkafka)."""

import json
import os
import subprocess
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

CLICKTIDE = [sys.executable, "-m", "clicktide"]


class KafkaApp:
    def __init__(self, address, name, folder):
        self.name = name
        self.config = {"bootstrap.servers": address, "log_level": 2}
        self.workers = {}  # the log of each process that should be running
        self._folder = folder
        self._flags = ["--broker", address, "--app", name]
        self._started = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker, log in list(self.workers.items()):
            self.kill(worker)
            print(log.read_text())

    def run(self, *arguments):
        command = [*CLICKTIDE, *map(str, arguments), *self._flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    def start_worker(self, *arguments, **settings):
        """A setting `kafka.partitions` is written `kafka_partitions`."""
        variables = {f"CLICKTIDE_{name.upper()}": str(value) for name, value in settings.items()}
        self._started += 1
        log = self._folder / f"{self.name}-worker-{self._started}.log"
        with log.open("w") as output:
            worker = subprocess.Popen(
                [*CLICKTIDE, "worker", *self._flags, *arguments],
                env=os.environ | variables,
                stderr=output,
            )
        self.workers[worker] = log
        return worker

    def kill(self, worker):
        worker.kill()
        worker.wait()
        del self.workers[worker]

    def stop(self, worker):
        worker.terminate()
        assert worker.wait(30) == 0, self.workers[worker].read_text()
        del self.workers[worker]

    def create_topic(self, suffix, partitions):
        admin = AdminClient(self.config)
        for created in admin.create_topics([NewTopic(self.topic(suffix), partitions)]).values():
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

    def consumer(self):
        options = {"group.id": "reader", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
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
        return self.table("stats").get("stats", {"counts": {}})

    def wait_for(self, condition, timeout=240):
        """The timeout leaves room for a first compile of the kernels."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            for worker, log in self.workers.items():
                assert worker.poll() is None, log.read_text()
            assert time.monotonic() < deadline, self.stats()
            time.sleep(0.3)
        return result

    def wait_for_counts(self, timeout=240, **expected):
        self.wait_for(lambda: self.stats()["counts"].items() >= expected.items(), timeout)
