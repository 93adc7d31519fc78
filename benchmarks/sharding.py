"""What shards and view sampling cost the model, in true CTR on a simulated site.

    python -m benchmarks.sharding [--views 1000000] [--seeds 3] [--only shards|sampling]

shards: a worker with 8 shards drains the log from Kafka as a backlog. Its learner is a function of
its inbox, so the inbox is read again with a judge attached, and compared with a replay of the log.
sampling: replays with each `view_sample`, judged on the views that all of them keep.
"""

import argparse
import asyncio
import json
import time

import numpy as np

from benchmarks.quality import Scorer
from benchmarks.quality_worlds import case
from clicktide.kafka.cluster import Cluster
from clicktide.kafka.stages.learner import learner_replica
from clicktide.logs.encode import encode
from clicktide.settings import Settings
from clicktide_core.arrays.table import Table
from clicktide_core.events import VIEW
from clicktide_core.stream.messages import LearnerBatch
from clicktide_core.stream.pipeline import Pipeline
from tests.kafka.rig import KafkaApp, app_on_own_broker

SHARES = 0.1, 0.25, 0.5, 1.0
SCORED_VIEWS = 30_000


def replayed(log, scorer, **settings):
    """The learner's CPU seconds, and the views that reached it."""
    pipeline, seconds, kept = Pipeline(Settings(**settings)), [], []
    pipeline.learner.audience.judge, learn = scorer, pipeline.learner.step

    def step(batch):
        kept.append(batch.events.rows["origin"][batch.events.rows["kind"] == VIEW])
        started = time.thread_time()
        learn(batch)
        seconds.append(time.thread_time() - started)

    pipeline.learner.step = step
    for events in log:
        pipeline.feed(events)
    pipeline.flush()
    return sum(seconds), np.concatenate(kept)


def scored_among(views):
    views = np.sort(views)[len(views) // 3 :]
    return views[:: max(len(views) // SCORED_VIEWS, 1)]


def sampling(world, log):
    views = scored_among(replayed(log, None, view_sample=SHARES[0])[1])
    earned, seconds = {}, {}
    for share in SHARES:
        replayed(log, scorer := Scorer(views, *world.truth(views)), view_sample=share)
        earned[share] = scorer.totals["tensor"]
        seconds[share] = replayed(log, None, view_sample=share)[0]
    return {
        share: {"ctr": round(earned[share] / earned[1], 4), "cpu": round(each / seconds[1], 2)}
        for share, each in seconds.items()
    }


async def judge_inbox(app, scorer, ids):
    async def step(learner, message):
        batch = LearnerBatch.from_bytes(message)
        batch.events.rows["origin"] = ids.find(batch.events.rows["id"])  # the judge's numbers
        learner.step(batch)

    async with Cluster(Settings(broker=app.address, app=app.name, shards=8)) as cluster:
        replica = learner_replica(cluster)
        replica.machine.audience.judge = scorer
        await replica.follow((await cluster.span(replica.inbox)).stop, step)


def shards(world, log, app):
    rows = np.concatenate([events.rows[events.rows["kind"] == VIEW] for events in log])
    ids, views = Table(), scored_among(rows["origin"])
    ids.intern(rows["id"][np.argsort(rows["origin"])])
    in_replay, in_worker = (Scorer(views, *world.truth(views)) for _ in range(2))
    replayed(log, in_replay)

    app.create_topic("events", 4)
    app.send_many(record for events in log for record in encode(events))
    # With no snapshots, the inbox is never trimmed.
    worker = app.start_worker(shards=8, kafka_snapshot_after="1d", kafka_snapshot_every="1d")
    app.wait_until_learned(sum(map(len, log)))
    app.stop(worker)
    asyncio.run(judge_inbox(app, in_worker, ids))
    return {name: round(in_worker.totals[name] / ctr, 4) for name, ctr in in_replay.totals.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--views", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=["shards", "sampling"])
    options = parser.parse_args()
    with app_on_own_broker() as first:
        for seed in range(options.seeds):
            world, _ = case("default", seed, views=options.views)
            log, result = list(world.log()), {"seed": seed}
            if options.only != "shards":
                result["sampling"] = sampling(world, log)
            if options.only != "sampling":
                with KafkaApp(first.address, f"seed-{seed}", first.folder) as app:
                    result["shards"] = shards(world, log, app)
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
