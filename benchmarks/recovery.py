"""How soon work resumes after kill -9 of the worker that holds all the state, under the defaults.

    python -m benchmarks.recovery [--users 1000000] [--kills 3] [--megabytes 500]

Each user has a profile, and a view in the open dedup window. The time runs from the kill until
the published counts include an event that was sent after it. It ends by timing a clean stop, and
by taking a snapshot of random bytes through Kafka and back.
"""

import argparse
import asyncio
import json
import time

import numpy as np
import psutil
from aiokafka import TopicPartition

from clicktide.kafka.checkpoints import SnapshotStore
from clicktide.kafka.cluster import Cluster
from clicktide.settings import Settings
from clicktide.snapshots import with_settings
from tests.kafka.rig import app_on_own_broker

PARTITIONS = 6  # of the input, the shard and the learner


def population(users, until):
    for n in range(users):
        common = f'"ts":{until - (users - n) * 72_000_000 // users},"user":"user-{n}"'
        likes = json.dumps([f"topic-{n * step % 47}" for step in (1, 3, 7, 11, 13, 17)])
        features = f'{{"age":{18 + n % 60},"geo":"place-{n % 53}","behavior":{likes}}}'
        yield f'{{"type":"user",{common},"features":{features}}}'
        yield f'{{"type":"view",{common},"id":"view-{n}","item":"story-{n % 20}"}}'
        if n % 25 == 0:
            yield f'{{"type":"click",{common},"item":"story-{n % 20}"}}'


def time_kill(app, victim):
    standby = app.start_worker("--port", 0)
    app.wait_for(lambda: app.working_on(standby))
    views, started = app.stats()["counts"]["views"], time.monotonic()
    (process := psutil.Process(standby.pid)).cpu_percent()
    app.kill(victim)
    app.send([{"type": "view", "ts": time.time_ns() // 1_000_000, "item": "story-0"}])
    app.wait_for_counts(views=views + 1)
    seconds = time.monotonic() - started
    return standby, {
        "wall": round(seconds, 1),
        "cpu": round(process.cpu_percent() * seconds / 100, 1),
    }


async def round_trip(app, megabytes):
    state = {"noise": np.random.default_rng(0).integers(1 << 63, size=megabytes * 125_000)}
    async with Cluster(Settings(broker=app.address, app=app.name)) as cluster:
        store = SnapshotStore(cluster, TopicPartition(cluster.topics.learner_inbox, 0))
        started = time.monotonic()
        manifest = await store.write(with_settings(state, cluster.settings), 0)
        written = time.monotonic()
        assert np.array_equal((await store.read(manifest))["noise"], state["noise"])
    seconds = {"write": written - started, "read": time.monotonic() - written}
    return {"bytes": manifest.size, **{name: round(each, 1) for name, each in seconds.items()}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--users", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=500)
    options = parser.parse_args()
    with app_on_own_broker() as app:
        worker = app.start_worker("--port", 0)
        app.wait_for(lambda: len(app.working_on(worker)) == PARTITIONS)
        result = {"empty_mb": psutil.Process(worker.pid).memory_info().rss >> 20}
        app.send_many(population(options.users, time.time_ns() // 1_000_000))
        app.wait_for_counts(900, views=options.users)
        result |= {"users": app.stats()["sizes"]["users"], "seconds_to_resume": []}
        for _ in range(options.kills):
            worker, seconds = time_kill(app, worker)
            result["seconds_to_resume"].append(seconds)
        result["full_mb"] = psutil.Process(worker.pid).memory_info().rss >> 20
        started = time.monotonic()
        app.stop(worker)
        result["seconds_to_stop"] = round(time.monotonic() - started, 1)
        result["snapshot_bytes"] = {
            name: checkpoint["snapshot"]["size"]
            for name, checkpoint in app.table("checkpoints").items()
            if checkpoint["snapshot"]
        }
        print(json.dumps(result), flush=True)
        print(json.dumps(asyncio.run(round_trip(app, options.megabytes))))


if __name__ == "__main__":
    main()
