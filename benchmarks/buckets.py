"""Bucket tests in closed loop: a simulated site, served by the API's ranking code.

    python -m benchmarks.buckets [--views N] [--seeds N] [--deals N]

The true lift comes from the true click rates of what each bucket was shown. For A/A, one run serves
everyone alike, so bucket names change nothing that is served. Its users are dealt into buckets
many times over, and each deal is looked at throughout.
"""

import argparse
import json
from dataclasses import replace

import numpy as np

from clicktide.serve.ranking import Ranker
from clicktide.settings import Settings
from clicktide_core.arrays.keys import key_of
from clicktide_core.buckets.policy import Policy
from clicktide_core.buckets.results import BucketResults
from clicktide_core.buckets.settings import BucketSettings
from clicktide_core.events import VIEW, Events
from clicktide_core.simulation.batches import numbered
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Choices, Site
from clicktide_core.simulation.world import World
from clicktide_core.stream.pipeline import Pipeline

VISITS_AT_ONCE = 500  # so the model is up to this many visits behind
LOOKS = 500
A_A_SPLITS = {  # the control is first
    "50/50": ("a:tensor=1", "b:tensor=1"),
    "15/80/5": ("a:tensor=15", "b:tensor=80", "c:tensor=5"),
}


def closed_loop(simulator, pipeline, settings, seed=0, spoil=None):
    """Yields each batch's buckets and true click rates. `spoil` may change its events."""
    site, ranker = Site(simulator), Ranker(pipeline.learner, settings, seed)
    while visits := site.next_visits(VISITS_AT_ONCE):
        pool, users = simulator.pool(visits.ts[:1])[0], numbered("u", visits.user).keys
        places, buckets, propensities = ranker.rank_many(users, simulator.stories.keys[pool], 1)
        stories = pool[places[:, 0]]
        events = site.serve(visits, Choices(stories, ranker.bucket_names, buckets, propensities))
        pipeline.feed(spoil(events) if spoil else events)
        yield buckets, simulator.true_ctr(visits, stories)
    pipeline.flush()


def lift_run(world, seed):
    settings = Settings()
    pipeline = Pipeline(settings)
    served = zip(*closed_loop(Simulator(world, seed), pipeline, settings, seed), strict=True)
    buckets, rates = map(np.concatenate, served)
    true = np.bincount(buckets, rates) / np.bincount(buckets)
    results = pipeline.learner.buckets.report()["results"]
    control = true[[each["verdict"] for each in results].index("control")]
    return {
        each["bucket"]: {**each["lift"], "true": ctr / control - 1, "verdict": each["verdict"]}
        for each, ctr in zip(results, true.tolist(), strict=False)
        if each["lift"]
    }


def rows_served_alike(world):
    settings = Settings(buckets=BucketSettings(("tensor=1",)))
    pipeline, parts = Pipeline(settings), []
    learn = pipeline.learner.buckets.learn
    pipeline.learner.buckets.learn = lambda events: (
        parts.append(events.rows.copy()) or learn(events)
    )
    for _ in closed_loop(Simulator(world), pipeline, settings):
        pass
    return np.concatenate(parts)


def a_a_runs(rows, deals, split):
    """The shares of deals in which any look showed a winner, or a split that is off."""
    winners = off = naive = 0
    for deal in range(deals):
        settings = BucketSettings(split, salt=str(deal))
        names = np.array([key_of(bucket.name) for bucket in settings.buckets])
        rows["bucket"] = names[Policy(settings, 0, deal).buckets_of(rows["user"].copy())]
        results, reports = BucketResults(settings), []
        for part in np.array_split(rows, LOOKS):
            results.learn(Events(part))
            reports.append(results.report())
        looks = [each["results"] for each in reports]
        winners += any(each["verdict"] != "undecided" for look in looks for each in look[1:])
        off += any(not each["split"]["ok"] for each in reports)
        naive += any(z_test_rejects(look[0], each) for look in looks for each in look[1:])
    return {"winner": winners / deals, "split_off": off / deals, "by_z_test": naive / deals}


def z_test_rejects(first, second):
    """The usual fixed-sample test on views, for comparison."""
    if min(first["clicks"], second["clicks"]) < 20:
        return False
    variance = sum(each["ctr"] * (1 - each["ctr"]) / each["views"] for each in (first, second))
    return abs(first["ctr"] - second["ctr"]) > 1.96 * variance**0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--views", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--deals", type=int, default=300)
    options = parser.parse_args()
    world = replace(World(pages=0), views=options.views)
    results = {"lifts": [lift_run(world, seed) for seed in range(options.seeds)]}
    if options.deals:
        rows = rows_served_alike(world)
        rows = rows[rows["kind"] >= VIEW]
        results["a_a"] = {
            name: a_a_runs(rows, options.deals, split) for name, split in A_A_SPLITS.items()
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
