"""Compiles or loads the kernels that a server uses, so that no request waits for a compiler.

Run as a module, it fills the kernel cache of a container image.
"""

from typing import Any

import msgspec
import numpy as np

from clicktide.logs.decode import Decoder
from clicktide.logs.settings import InputSettings
from clicktide.outputs.topics import Publisher
from clicktide.serve.ranking import Ranker, RankRequest
from clicktide.settings import Settings
from clicktide_core.buckets.settings import RANDOM, BucketSettings
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.settings import PipelineSettings


def warm_up(settings: PipelineSettings) -> None:
    """Compile what learning, ranking and reporting use, on a small model of their own."""
    import river.drift  # noqa: F401  # the alerts would otherwise stop the server to import it

    records: list[dict[str, Any]] = []
    for n in range(1200):
        user, item, ts, features = (
            n % 300,
            n % 7,
            10**12 + 2000 * n,
            {"age": n % 70, "a": str(n % 3)},
        )
        search = {"query": "q", "items": [item, 7]} if n % 9 == 0 else {"item": item}
        records += [
            {"type": "user", "ts": ts, "user": user, "features": features},
            {"type": "item", "ts": ts, "item": item, "title": "t", "features": features},
            {"type": "view", "ts": ts, "id": n, "user": user, "bucket": "b", **search},
            *[{"type": "click", "ts": ts, "view": n, "item": item}] * (n % 4 == 0),
        ]
    lines = [msgspec.json.encode(record) for record in records]
    events = Decoder(InputSettings()).decode(lines, np.arange(len(lines)), 2 * 10**12).events
    schemes = settings.scheme_names
    split = BucketSettings(tuple(f"{name}=1" for name in (RANDOM, *schemes)))
    small = Settings(schemes=schemes, buckets=split)
    pipeline = Pipeline(small)
    pipeline.feed(events)
    Publisher(pipeline.learner).updates(0, everything=True)
    ranker = Ranker(pipeline.learner, small)
    for bucket in ranker.bucket_names:
        ranker.rank(RankRequest(user=1, items=[1, 2], bucket=bucket))
        ranker.rank(RankRequest(features={"age": 30}, bucket=bucket))
    ranker.rank(RankRequest(query="q", explain=True))


if __name__ == "__main__":
    warm_up(PipelineSettings())
