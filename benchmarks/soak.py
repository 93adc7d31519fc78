"""One worker's memory and internal topics over a long stream, and where its CPU goes.

    python -m benchmarks.soak [--events 20000000] [--per-day 500000] [--users 200000]

The stream covers many dedup windows. The sender stays up to a million events ahead.
"""

import argparse
import json
import time
from dataclasses import replace

import psutil
from confluent_kafka import TopicPartition

from clicktide.logs.encode import encode
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import WORLDS
from tests.kafka.rig import app_on_own_broker

AHEAD, REPORTS = 1_000_000, 10
INTERNAL = "shard-inbox", "learner-inbox", "shard-snapshots", "learner-snapshots"


def records_kept(app):
    consumer = app.consumer()
    spans = [consumer.get_watermark_offsets(TopicPartition(app.topic(x), 0)) for x in INTERNAL]
    consumer.close()
    return sum(high - low for low, high in spans)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--per-day", type=int, default=500_000)
    parser.add_argument("--users", type=int, default=200_000)
    options = parser.parse_args()
    size = {"views": options.events, "days": options.events / options.per_day}
    site = Site(Simulator(replace(WORLDS["default"], users=options.users, **size)))
    with app_on_own_broker() as app:
        worker = app.start_worker("--port", 0)
        app.wait_for(lambda: len(app.working_on(worker)) == 6)
        process, sent, reported, memory = psutil.Process(worker.pid), 0, 0, []
        before = sum(process.cpu_times()[:2])
        for events in site.log(100_000):
            app.send_many(records := encode(events)[: options.events - sent])
            sent += len(records)
            memory.append(process.memory_info().rss >> 20)
            while sum(app.stats().get("progress", {}).get("offsets", {}).values()) < sent - AHEAD:
                assert worker.poll() is None, app.workers[worker].read_text()
                time.sleep(0.3)
                memory.append(process.memory_info().rss >> 20)
            if sent * REPORTS // options.events > reported:
                reported += 1
                line = {"sent": sent, "median_mb": sorted(memory)[len(memory) // 2]}
                line |= {"highest_mb": max(memory), "internal_records": records_kept(app)}
                print(json.dumps(line), flush=True)
                memory = []
            if sent == options.events:
                break
        app.wait_until_learned(sent)
        seconds = {"all": sum(process.cpu_times()[:2]) - before}
        snapshots = {}
        for stage in ("intake", "shard", "learner"):
            seconds[stage] = app.metric(worker, "clicktide_step_cpu_seconds_total", stage=stage)[0]
            snapshots[stage] = sum(app.metric(worker, "clicktide_snapshot_bytes", stage=stage))
        costs = {name: round(spent / sent * 1e6, 2) for name, spent in seconds.items()}
        stats = {name: app.stats()[name] for name in ("counts", "sizes")}
        print(json.dumps({"microseconds_an_event": costs, "snapshot_bytes": snapshots, **stats}))
        app.stop(worker)


if __name__ == "__main__":
    main()
