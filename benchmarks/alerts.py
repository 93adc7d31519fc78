"""The alerts' false alarms on steady traffic, and how soon they notice a change.

    python -m benchmarks.alerts [--daily-views N] [--days N] [--seeds N] [--serving random ranked]

Steady traffic has stories that come and go, and segments with their own hours and weekends. Each
change comes half way through a run of 6 days, and each seed's at another time of day.
"""

import argparse
import json
from dataclasses import replace

import numpy as np

from benchmarks.buckets import closed_loop
from clicktide.settings import Settings
from clicktide_core.events import CLICK
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import DAY, HOUR, World
from clicktide_core.stream.pipeline import Pipeline

CHANGE_DAYS = 6
WATCHED_HOURS = 24  # after a change


def alerts_of(world, seed, serving, spoil=None, until=None):
    """The alerts that fired. `spoil(events, learner)` may change each batch."""
    settings, simulator = Settings(), Simulator(world, seed)
    pipeline = Pipeline(settings)

    def changed(events):
        return spoil(events, pipeline.learner) if spoil else events

    if serving == "ranked":
        steps = closed_loop(simulator, pipeline, settings, seed, changed)
    else:
        steps = (pipeline.feed(changed(events)) for events in Site(simulator).log(20_000))
    for _ in steps:
        if until and pipeline.last_event > until:
            break
    return [each for each in pipeline.learner.alerts.recent if each["state"] == "firing"]


def lose_clicks(start, share, one_segment):
    """From `start`, a share of the clicks go missing: everyone's, or the largest segment's."""
    rng, chosen = np.random.default_rng(0), []

    def spoil(events, learner):
        rows = events.rows
        lost = (rows["kind"] == CLICK) & (rows["ts"] >= start) & (rng.random(len(rows)) < share)
        if one_segment and lost.any():
            segments = learner.audience.segments_report()["segments"]
            chosen[:] = chosen or [max(segments, key=lambda each: each["share"])["id"]]
            lost[lost] = [
                learner.audience.rank("tensor", user).segment == chosen[0]
                for user in rows["user"][lost].tolist()
            ]
        return events[~lost]

    return spoil


def delays(daily_views, seed, serving):
    """Hours from each change to its alert, or None."""
    world = World(views=daily_views * CHANGE_DAYS, days=CHANGE_DAYS, pages=0)
    world = replace(world, start=world.begins + (9 + 5 * seed) * HOUR)
    start = world.begins + CHANGE_DAYS * DAY // 2
    changes = {
        "segment_halves": ("low_ctr", world, lose_clicks(start, 0.5, one_segment=True)),
        "all_clicks_halve": ("drift", world, lose_clicks(start, 0.5, one_segment=False)),
        "tastes_shift": ("drift", replace(world, tastes_shift=True), None),
    }
    hours = {}
    for name, (kind, changed, spoil) in changes.items():
        alerts = alerts_of(changed, seed, serving, spoil, until=start + WATCHED_HOURS * HOUR)
        times = [each["since"] for each in alerts if each["kind"] == kind and each["since"] > start]
        hours[name] = (times[0] - start) / HOUR if times else None
    return hours


def measure(daily_views, days, seeds, serving):
    world = World(views=daily_views * days, days=days, pages=0)
    kinds = [each["kind"] for seed in range(seeds) for each in alerts_of(world, seed, serving)]
    return {
        "steady_days": days * seeds,
        "false_alarms": {kind: kinds.count(kind) for kind in ("low_ctr", "drift", "split")},
        "hours_to_alert": [delays(daily_views, seed, serving) for seed in range(seeds)],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--daily-views", type=int, default=300_000)
    parser.add_argument("--days", type=int, default=14)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--serving", nargs="+", default=["random", "ranked"])
    options = vars(parser.parse_args())
    print(json.dumps({each: measure(**options | {"serving": each}) for each in options["serving"]}))


if __name__ == "__main__":
    main()
