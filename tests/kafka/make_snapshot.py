"""Writes the small saved state that the tests keep for each released snapshot format.

    python -m tests.kafka.make_snapshot

Once a format is released, its archive is never written again: a change that breaks its test needs
a new `snapshots.VERSION`.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from clicktide import snapshots
from clicktide.logs.decode import Decoder
from clicktide.settings import load_settings
from clicktide_core.stream.pipeline import Pipeline
from tests.kafka.traffic import START, traffic

HERE = Path(__file__).parent
SMALL = [
    "shards=2",
    "features.max_user_features=16",
    "features.max_item_features=8",
    "segments.sample=100",
]
PROFILES = [
    {"type": kind, "ts": START - 1, kind: f"{prefix}{n}", "features": {"sort": f"s{n % 3}"}}
    for kind, prefix, count in [("user", "u", 40), ("item", "a", 8)]
    for n in range(count)
]
EVENTS = traffic(600)
SAVED, REST = PROFILES + EVENTS[:400], EVENTS[400:]


def decoded(dicts):
    records = [json.dumps(each).encode() for each in dicts]
    decoder = Decoder(load_settings().input)
    return decoder.decode(records, np.arange(len(records)), 2 * START).events.sorted()


def write(folder):
    settings = load_settings(changes=SMALL)
    pipeline = Pipeline(settings)
    pipeline.feed(decoded(SAVED))
    pipeline.flush()
    snapshots.save(folder, pipeline.snapshot(), settings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        shutil.make_archive(str(HERE / f"snapshot-v{snapshots.VERSION}"), "zip", folder)
