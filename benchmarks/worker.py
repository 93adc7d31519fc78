"""Workers with all their stages, against other stream processors that do far less.

    python -m benchmarks.worker [--views N] [--world NAME] [--broker HOST:PORT]

All read one topic on a real broker: one JSON event to a record, keyed by user. The figures are
events per CPU second over all of a process's threads, without start-up or the first compile. The
broker's own CPU is counted for nobody.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
from confluent_kafka import Producer

from benchmarks.peers import python_with
from clicktide.logs.encode import encode
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import WORLDS
from deploy.kafka.broker import Broker
from tests.kafka.rig import KafkaApp

PARTITIONS = 4
WARM_UP = 0.05  # the share of events that workers read before they are timed
JOBS = Path(__file__).parent / "jobs"
PEERS = {
    "plain_faust": (None, "plain_faust.py"),
    "pathway": ("pathway", "pathway_dedup.py"),
    "quix": ("quixstreams", "quix_dedup.py", "store"),
    "quix_without_state": ("quixstreams", "quix_dedup.py", "set"),
}


def simulated(world, views):
    """Each event's key and JSON."""
    site = Site(Simulator(replace(WORLDS[world], views=views)))
    return [
        (b"%x" % user, record)
        for events in site.log()
        for user, record in zip(events.rows["user"].tolist(), encode(events), strict=True)
    ]


def send(app, records):
    producer, topic = Producer({**app.config, "linger.ms": 50}), app.topic("events")
    for number, (key, value) in enumerate(records):
        producer.produce(topic, value, key)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


def wait_until_learned(app, count):
    def is_done():
        progress = app.stats().get("progress")
        return progress and sum(progress["offsets"].values()) == count and not progress["pending"]

    app.wait_for(is_done, timeout=900)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def time_workers(app, records, workers=1, shards=1):
    """The timed events wait in Kafka as a backlog, sent while the workers are suspended."""
    app.create_topic("events", PARTITIONS)
    first = int(len(records) * WARM_UP)
    settings = {"shards": shards, "kafka_session_timeout": "5m", "kafka_timeout": "5m"}
    started = [app.start_worker(**settings) for _ in range(workers)]
    app.wait_for(lambda: all("is at offset" in log.read_text() for log in app.workers.values()))
    send(app, records[:first])
    wait_until_learned(app, first)
    processes = [psutil.Process(worker.pid) for worker in started]
    for process in processes:
        process.suspend()
    send(app, records[first:])
    before = cpu_seconds(processes)
    for process in processes:
        process.resume()
    wait_until_learned(app, len(records))
    spent = cpu_seconds(processes) - before
    counts = app.stats()["counts"]
    for worker in started:
        app.kill(worker)
    if counts["late"] or counts["rejected"]:
        sys.exit(f"the workers left events out: {counts}")
    return (len(records) - first) / spent


def time_peer(name, app, events):
    environment, script, *mode = PEERS[name]
    python = python_with(environment) if environment else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        source = app.config["bootstrap.servers"], app.topic("events"), str(events), folder
        output = subprocess.check_output([python, JOBS / script, *mode, *source], timeout=1800)
    return float(output.split()[-1])


def measure(views, world="paper", broker=None, peers=tuple(PEERS), spread=True, repeats=2):
    records = simulated(world, views)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = broker or stack.enter_context(Broker(folder)).address

        def new_app():
            return stack.enter_context(KafkaApp(address, f"bench-{uuid.uuid4().hex[:8]}", folder))

        rounds = []
        for _ in range(repeats):
            app = new_app()
            rounds.append(rates := {"worker": time_workers(app, records)})
            if spread:
                rates["2_workers_8_shards"] = time_workers(new_app(), records, workers=2, shards=8)
            rates |= {name: time_peer(name, app, len(records)) for name in peers}
            print({name: round(rate) for name, rate in rates.items()}, file=sys.stderr)
    return {"events": len(records), **{name: round(max(r[name] for r in rounds)) for name in rates}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--views", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=2, help="each keeps its best")
    parser.add_argument("--world", default="paper", choices=WORLDS)
    parser.add_argument("--broker", help="by default, one is started")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--no-spread", dest="spread", action="store_false", help="one worker only")
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
