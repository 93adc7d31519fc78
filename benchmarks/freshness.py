"""How far the `as_of` on APP.ctr trails live events, as a read-committed consumer sees it.

    python -m benchmarks.freshness [--rate EVENTS_A_SECOND] [--seconds N] [--broker HOST:PORT]

By default the rate is half of what `benchmarks.worker` first measures here. Events are stamped as
they are sent. The trail is the wall time less the newest `as_of` received, sampled every 10 ms, so
the wait between two records counts too.
"""

import argparse
import gc
import json
import multiprocessing
import re
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from confluent_kafka import OFFSET_END, Producer, TopicPartition

from benchmarks.worker import PARTITIONS, simulated, time_workers
from deploy.kafka.broker import Broker
from tests.kafka.rig import KafkaApp

BEAT = 0.01  # seconds
SETTLE = 5  # seconds of load before the measure
TOP_RATE_VIEWS = 500_000


def unstamped(world, count):
    """Each event's key, and its JSON before and after the time. Cut in place, to spare memory."""
    records, stamp = simulated(world, count)[:count], re.compile(rb'(?<="ts":)\d+')
    for number, (key, value) in enumerate(records):
        records[number] = key, *stamp.split(value, maxsplit=1)
    gc.freeze()  # or a collection over them would stall the sender, which counts as trailing
    return records


def send_live(config, topic, records, rate):
    producer, started = Producer({**config, "linger.ms": 50}), time.time()
    burst = max(round(rate * BEAT), 1)
    for first in range(0, len(records), burst):
        time.sleep(max(started + first / rate - time.time(), 0))
        now = b"%d" % (time.time() * 1000)
        for key, before, after in records[first : first + burst]:
            while len(producer) > 90_000:
                producer.poll(BEAT)
            producer.produce(topic, before + now + after, key)
        producer.poll(0)
    producer.flush()


def trails(app, records, rate):
    """In seconds, and the rate that the sender really kept."""
    app.create_topic("events", PARTITIONS)
    app.start_worker()
    app.wait_for(lambda: all("is at offset" in log.read_text() for log in app.workers.values()))
    consumer = app.consumer()  # librdkafka reads committed records by default
    consumer.assign([TopicPartition(app.topic("ctr"), 0, OFFSET_END)])
    arguments = app.config, app.topic("events"), records, rate
    sender, started = multiprocessing.Process(target=send_live, args=arguments), time.time()
    sender.start()
    received = [(started, started)]
    while sender.is_alive():
        if (message := consumer.poll(0.1)) and not message.error() and message.value():
            received.append((time.time(), (json.loads(message.value())["as_of"] or 0) / 1000))
    ended = time.time()
    consumer.close()
    times, as_of = np.array(received).T
    samples = np.arange(started + SETTLE, ended - 0.2, BEAT)
    newest = np.maximum.accumulate(as_of)[np.searchsorted(times, samples) - 1]
    return samples - newest, len(records) / (ended - started)


def measure(rate, seconds, world, broker):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = broker or stack.enter_context(Broker(folder)).address

        def new_app():
            return stack.enter_context(KafkaApp(address, f"bench-{uuid.uuid4().hex[:8]}", folder))

        rate = rate or time_workers(new_app(), simulated(world, TOP_RATE_VIEWS)) / 2
        count = round(rate * (SETTLE + seconds))
        trail, kept = trails(new_app(), unstamped(world, count), rate)
    median, p99, most = np.percentile(trail, [50, 99, 100]).round(3).tolist()
    return {"rate": round(rate), "sent_rate": round(kept), "p50": median, "p99": p99, "max": most}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rate", type=float, help="by default, half of the worker's top rate")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--world", default="paper")
    parser.add_argument("--broker", help="by default, one is started")
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
