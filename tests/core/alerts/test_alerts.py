"""The detectors on made-up series, and the whole assistant on a small site."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from clicktide.outputs.topics import Publisher
from clicktide_core.alerts.drift import DriftWatch
from clicktide_core.alerts.settings import AlertSettings
from clicktide_core.alerts.ticks import TICK
from clicktide_core.alerts.usual import UsualLevels
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.events import CLICK
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import DAY, HOUR, World
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.settings import PipelineSettings

WORLD = World(views=400_000, days=2, ctr=0.1, pages=0, random_share=0.9)
TROUBLE = WORLD.begins + DAY + 12 * HOUR


def low_ticks(factors):
    """The ticks and segments judged low. CTR is three times as high by day as by night."""
    rng, usual, totals, low = np.random.default_rng(0), UsualLevels(AlertSettings(), 2), 0, []
    for tick, factor in enumerate(factors):
        ctr = (0.06 if 32 <= tick % 96 < 80 else 0.02) * np.array([1, factor])
        totals = totals + np.array([[2000, 2000], rng.binomial(2000, ctr)])
        low += [(tick, each.segment) for each in usual.tick(tick * TICK, totals) if each.is_low]
    return low


def test_the_night_is_not_low_but_a_day_as_poor_is():
    factors = np.ones(96 * 12)
    assert low_ticks(factors) == []
    noon = 96 * 3 + 48
    factors[noon : noon + 12] = 1 / 3
    ticks, segments = zip(*low_ticks(factors), strict=True)
    assert set(segments) == {1}
    assert noon <= min(ticks) <= noon + 2
    assert max(ticks) <= noon + 14


@pytest.mark.parametrize(
    ("mode", "shift", "found"), [("both", 3, 1), ("down", -3, 1), ("down", 3, 0)]
)
def test_drift_is_a_lasting_change_and_survives_snapshots(mode, shift, found):
    values = np.random.default_rng(0).normal(size=1100)
    values[1000:] += shift
    watch, changes = DriftWatch(AlertSettings().drift_threshold, mode), []
    for at, value in enumerate(values.tolist()):
        if at % 251 == 250:  # once just after the change
            state, watch = pack(watch.snapshot()), DriftWatch(AlertSettings().drift_threshold, mode)
            watch.restore(unpack(state))
        changes += [at] * watch.update(value)
    assert len(changes) == found
    assert all(1000 <= at < 1008 for at in changes)


@pytest.fixture(scope="module")
def troubled():
    """A site whose clicks mostly stop for six hours, with the pipeline that has seen it."""
    pipeline, batches, rng = Pipeline(PipelineSettings()), [], np.random.default_rng(0)
    for events in Site(Simulator(WORLD)).log(40_000):
        rows = events.rows
        is_bad = (rows["ts"] >= TROUBLE) & (rows["ts"] < TROUBLE + 6 * HOUR)
        batches.append(events[~(is_bad & (rows["kind"] == CLICK) & (rng.random(len(rows)) < 0.8))])
        pipeline.feed(batches[-1])
    return pipeline, batches


def test_alerts_start_with_the_trouble_and_end_after_it(troubled):
    log = troubled[0].learner.alerts
    starts = [each for each in log.recent if each["state"] == "firing"]
    assert {each["kind"] for each in starts} == {"low_ctr", "drift"}
    assert all(each["since"] > TROUBLE for each in starts)
    low = [each for each in starts if each["kind"] == "low_ctr"]
    assert len(low) == len({each["segment"] for each in low}) >= 4
    assert low[0]["since"] <= TROUBLE + HOUR
    assert low[0]["details"]["ctr"] < 0.7 * low[0]["details"]["usual"]
    assert [each for each in log.firing if each["kind"] == "low_ctr"] == []


def test_a_low_segment_is_told_what_the_pool_lacks(troubled):
    audience = troubled[0].learner.audience
    pool = audience.pool_features()
    low = [each for each in troubled[0].learner.alerts.recent if each["kind"] == "low_ctr"]
    lacking = [each for each in low if each["details"]["missing"]]
    assert lacking
    for alert in lacking:
        assert set(alert["details"]["missing"]) <= set(alert["details"]["likes"]) <= pool.keys()
        assert alert["details"]["missing"][0].removeprefix("topic=") in alert["message"]


def test_batches_and_snapshots_change_nothing(troubled):
    whole, batches = troubled
    pipeline = Pipeline(PipelineSettings())
    for number, events in enumerate(batches):
        for start in range(0, len(events), 9001):
            pipeline.feed(events[start : start + 9001])
        if number % 3 == 1:
            state, pipeline = pack(pipeline.snapshot()), Pipeline(PipelineSettings())
            pipeline.restore(unpack(state))
    for part in "assistant", "buckets":
        assert pack(pipeline.learner.snapshot()[part]) == pack(whole.learner.snapshot()[part])


def test_each_change_is_published_once(troubled):
    learner = troubled[0].learner
    first, successor = Publisher(learner), Publisher(learner)
    sent = [json.loads(each.value) for each in first.updates(1000) if each.topic == "alerts"]
    assert sent == learner.alerts.recent
    successor.restore(json.loads(json.dumps(first.snapshot())))
    assert "alerts" not in {each.topic for each in successor.updates(2000)}


def test_a_split_that_is_off_is_an_alert():
    pipeline, site = Pipeline(PipelineSettings()), Site(Simulator(replace(WORLD, views=3000)))
    visits = site.next_visits(3000)
    choices = replace(site.own_choices(visits), buckets=("tensor", "emp"), bucket=visits.user % 2)
    pipeline.feed(site.serve(visits, choices))
    (alert,) = pipeline.learner.alerts.firing
    assert alert["kind"] == "split"
    assert "for 15.0%" in alert["message"]


def test_river_is_not_imported_with_the_learner():
    code = "import sys, clicktide_core.stream.learner; sys.exit('river' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
