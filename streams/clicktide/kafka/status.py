"""An app's counts and lag, from its topics alone, so that no worker need be alive."""

import asyncio
import time
from typing import Any

import msgspec

from clicktide.errors import UserError
from clicktide.kafka.charter import inputs_of, read_charter
from clicktide.kafka.cluster import Cluster, name_of
from clicktide.outputs.topics import SEGMENTS_KEY, STATS_KEY
from clicktide_core.stream.tally import COUNTS


async def read_stats(cluster: Cluster) -> dict[str, Any] | None:
    value = await cluster.latest(cluster.topics.stats, STATS_KEY)
    return msgspec.json.decode(value, type=dict[str, Any]) if value else None


class RecentStats:
    """One look at the stats for all of a worker's paused partitions: each takes new connections."""

    FRESH_FOR = 0.5  # seconds

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._turn = asyncio.Lock()
        self._stats: dict[str, Any] | None = None
        self._stale_at = 0.0

    async def read(self) -> dict[str, Any] | None:
        async with self._turn:
            if time.monotonic() >= self._stale_at:
                self._stats = await read_stats(self._cluster)
                self._stale_at = time.monotonic() + self.FRESH_FOR
        return self._stats


async def read_status(cluster: Cluster) -> dict[str, Any]:
    topics = cluster.topics
    existing = {each.topic for each in await cluster.partitions([*topics.own, *topics.inputs])}
    if not existing:
        raise UserError(f"Kafka has no app named {cluster.settings.app!r}; name it with --app")
    charter = await read_charter(cluster)
    inputs = inputs_of(cluster, charter)
    stats = await read_stats(cluster) if topics.stats in existing else None
    segments = await cluster.latest(topics.segments, SEGMENTS_KEY) if stats else None
    stats = stats or {"counts": dict.fromkeys(COUNTS, 0), "as_of": None, "published_at": None}
    progress = stats.pop("progress", {"offsets": {}, "pending": 0})

    spans = await cluster.spans(await cluster.partitions(inputs))
    read = (charter.starts if charter else {}) | progress["offsets"]
    unread = {
        name_of(each): max(span.stop - max(read.get(name_of(each), 0), span.start), 0)
        for each, span in spans.items()
    }
    return {
        "app": cluster.settings.app,
        "alerts": [],
        **stats,
        "lag": sum(unread.values()) + progress["pending"],
        "unread": unread,
        "segments": msgspec.json.decode(segments or "{}").get("segments", []),
    }
