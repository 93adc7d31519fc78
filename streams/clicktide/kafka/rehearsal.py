"""A few made-up events through throwaway stages, which compiles or loads the kernels.

A worker does it before it joins, so that it never holds a partition while it waits for a compiler.
Run as a module, it fills the kernel cache of a container image.
"""

import importlib
from dataclasses import replace

import msgspec
import numpy as np

from clicktide.logs.decode import Decoder
from clicktide.logs.settings import InputSettings
from clicktide.outputs.topics import Publisher, triplet_records
from clicktide.snapshots import stage_settings
from clicktide_core.stream.intake import Intake
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.settings import PipelineSettings

_START, _HOUR = 1_700_000_000_000, 3_600_000


def _records(buckets: list[str | None]) -> list[bytes]:
    events: list[dict[str, object]] = []
    for n in range(480):  # enough for a round of segmentation
        now = {"ts": _START + n * _HOUR // 8, "user": n % 161, "item": n % 4}
        page = {"ts": now["ts"], "id": -n - 1, "query": "q", "items": ["a", "b"]}
        events += [
            {"type": "user", **now, "features": {"age": 18 + n % 50, "likes": ["x"]}},
            {"type": "item", **now, "features": {"topic": "x"}},
            {"type": "view", **now, "id": n, "bucket": buckets[n % len(buckets)]},
            {"type": "view", **page},
            {"type": "click", **now},
            {"type": "click", "ts": now["ts"], "view": page["id"], "item": "b"},
        ]
    return [msgspec.json.encode(event) for event in events]


def rehearse(settings: PipelineSettings) -> Learner:
    """Returns the learner, which knows the users "0" to "160" and the items "0" to "3"."""
    settings = replace(stage_settings(settings), shards=min(settings.shards, 2))
    buckets = [None, *(each.name for each in settings.buckets.buckets)]
    records, now = _records(buckets), _START + 100 * _HOUR
    events = Decoder(InputSettings()).decode(records, np.arange(len(records)), now).events
    Intake(settings, "").step(events, rejected=0, roster=("",), offset=0, caught_up=True, wall=now)
    importlib.import_module("river.drift")  # or the first test for drift would stall the learner
    first = Pipeline(settings)
    first.feed(events[: len(events) // 2])
    published: list[bytes] = []
    second = Pipeline(settings, lambda *triplets: published.extend(triplet_records(*triplets)))
    second.restore(first.snapshot())
    second.feed(events[len(events) // 2 :])
    Publisher(second.learner).updates(now)
    return second.learner


if __name__ == "__main__":
    rehearse(PipelineSettings(shards=2))
