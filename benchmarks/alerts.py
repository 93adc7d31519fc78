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


def alerts_of(world, seed, serving, spoil=None):
    """Yields the time and all alerts so far, after each batch. `spoil` may change a batch."""
    settings, simulator = Settings(), Simulator(world, seed)
    pipeline = Pipeline(settings)

    def changed(events):
        return spoil(events, pipeline.learner) if spoil else events

    if serving == "ranked":
        steps = closed_loop(simulator, pipeline, settings, seed, changed)
    else:
        steps = (pipeline.feed(changed(events)) for events in Site(simulator).log(20_000))
    for _ in steps:
        alerts = pipeline.learner.alerts.recent
        yield pipeline.last_event, [each for each in alerts if each["state"] == "firing"]


class LostClicks:
    """From `start`, half of the clicks go missing: everyone's, or the largest segment's."""

    def __init__(self, start, one_segment):
        self.segment = None
        self._start, self._one_segment, self._rng = start, one_segment, np.random.default_rng(0)

    def __call__(self, events, learner):
        rows, audience = events.rows, learner.audience
        lost = (rows["kind"] == CLICK) & (rows["ts"] >= self._start)
        lost &= self._rng.random(len(rows)) < 0.5
        if self._one_segment and lost.any():
            if self.segment is None:
                segments = audience.segments_report()["segments"]
                self.segment = max(segments, key=lambda each: each["share"])["id"]
            users = rows["user"][lost].tolist()
            lost[lost] = [audience.rank("tensor", user).segment == self.segment for user in users]
        return events[~lost]


def delays(daily_views, seed, serving):
    """Hours from each change to its alert, or None."""
    world = World(views=daily_views * CHANGE_DAYS, days=CHANGE_DAYS, pages=0)
    world = replace(world, start=world.begins + (9 + 5 * seed) * HOUR)
    start = world.begins + CHANGE_DAYS * DAY // 2

    def hours_to(kind, changed, spoil=None):
        for now, alerts in alerts_of(changed, seed, serving, spoil):
            subject = kind, spoil and spoil.segment
            for each in alerts:
                if (each["kind"], each["segment"]) == subject and each["since"] > start:
                    return (each["since"] - start) / HOUR
            if now > start + WATCHED_HOURS * HOUR:
                break
        return None

    return {
        "segment_halves": hours_to("low_ctr", world, LostClicks(start, one_segment=True)),
        "all_clicks_halve": hours_to("drift", world, LostClicks(start, one_segment=False)),
        "tastes_shift": hours_to("drift", replace(world, tastes_shift=True)),
    }


def false_alarms(world, seed, serving):
    *_, (_, alerts) = alerts_of(world, seed, serving)
    return [each["kind"] for each in alerts]


def measure(daily_views, days, seeds, serving):
    world = World(views=daily_views * days, days=days, pages=0)
    kinds = [kind for seed in range(seeds) for kind in false_alarms(world, seed, serving)]
    return {
        "steady_days": days * seeds,
        "false_alarms": {kind: kinds.count(kind) for kind in ("low_ctr", "drift", "split")},
        "hours_to_alert": [delays(daily_views, seed, serving) for seed in range(seeds)],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--daily-views", type=int, default=200_000)
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--serving", nargs="+", default=["random", "ranked"])
    options = vars(parser.parse_args())
    print(json.dumps({each: measure(**options | {"serving": each}) for each in options["serving"]}))


if __name__ == "__main__":
    main()
