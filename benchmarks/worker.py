"""One worker with all its stages, against a plain Faust agent that only decodes.

    python -m benchmarks.worker [--views N] [--world paper] [--broker HOST:PORT]

Both read the same topic on a real broker, one JSON event to a record. The figure is events per CPU
second over all of a process's threads, start-up and the first compile left out. The broker's own
CPU is not counted for either.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
from confluent_kafka import Producer

from deploy.kafka.broker import Broker
from tests.kafka.rig import KafkaApp

PARTITIONS = 4
WARM_UP = 0.05  # the share of events that each reads before it is timed
PLAIN_EVENTS = 60_000  # the plain agent is timed on fewer, as its cost per event is constant


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def simulated(world, views):
    from clicktide.logs.encode import encode
    from clicktide_core.simulation.simulator import Simulator
    from clicktide_core.simulation.site import Site
    from clicktide_core.simulation.world import WORLDS

    site = Site(Simulator(replace(WORLDS[world], views=views)))
    return [record for events in site.log() for record in encode(events)]


def send(app, records):
    producer = Producer({**app.config, "linger.ms": 50})
    for number, record in enumerate(records):
        producer.produce(app.topic("events"), record, partition=number % PARTITIONS)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


def wait_until_learned(app, count):
    def is_done():
        progress = app.stats().get("progress")
        return progress and sum(progress["offsets"].values()) == count and not progress["pending"]

    app.wait_for(is_done, timeout=900)


def time_worker(app, records):
    """The timed events wait in Kafka as a backlog, sent while the worker is suspended."""
    first = int(len(records) * WARM_UP)
    send(app, records[:first])
    worker = app.start_worker(kafka_session_timeout="5m")
    wait_until_learned(app, first)
    psutil.Process(worker.pid).suspend()
    send(app, records[first:])
    before = cpu_seconds(worker)
    psutil.Process(worker.pid).resume()
    wait_until_learned(app, len(records))
    spent = cpu_seconds(worker) - before
    counts = app.stats()["counts"]
    app.stop(worker)
    if counts["late"] or counts["rejected"]:
        sys.exit(f"the worker left events out: {counts}")
    return (len(records) - first) / spent


def time_plain_agent(app, count):
    arguments = "--plain", app.config["bootstrap.servers"], app.topic("events"), str(count)
    with tempfile.TemporaryDirectory() as folder:
        agent = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.worker", *arguments, folder], stdout=subprocess.PIPE
        )
        try:
            return float(agent.stdout.readline())
        finally:
            agent.kill()
            agent.wait()


async def plain_agent(broker, topic, count, folder):
    import faust

    app = faust.App(f"{topic}-plain", broker=f"kafka://{broker}", datadir=folder, web_enabled=False)
    first, last = int(int(count) * WARM_UP), int(count)

    @app.agent(app.topic(topic, value_serializer="json"))
    async def decode(events):
        async for number, _ in events.enumerate(1):
            if number == first:
                started = time.process_time()
            elif number == last:
                print((last - first) / (time.process_time() - started), flush=True)

    await app.start()
    await asyncio.sleep(900)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--views", type=int, default=1_000_000)
    parser.add_argument("--world", default="default", help="a simulated world, such as paper")
    parser.add_argument("--broker", help="by default, one is started")
    parser.add_argument("--plain", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.plain:
        asyncio.run(plain_agent(*options.plain))
        return

    records = simulated(options.world, options.views)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = options.broker or stack.enter_context(Broker(folder)).address
        app = stack.enter_context(KafkaApp(address, f"bench-{uuid.uuid4().hex[:8]}", folder))
        app.create_topic("events", PARTITIONS)
        worker = time_worker(app, records)
        plain = time_plain_agent(app, min(len(records), PLAIN_EVENTS))
    rates = {
        "worker": round(worker),
        "plain_faust": round(plain),
        "ratio": round(worker / plain, 1),
    }
    print(json.dumps({"world": options.world, "events": len(records), **rates}))


if __name__ == "__main__":
    main()
