"""An app's counts and lag, from its topics alone, so that no worker need be alive."""

from typing import Any

import msgspec

from clicktide.errors import UserError
from clicktide.kafka.charter import read_charter
from clicktide.kafka.cluster import Cluster, name_of
from clicktide.outputs.topics import SEGMENTS_KEY, STATS_KEY
from clicktide_core.stream.tally import COUNTS


async def read_stats(cluster: Cluster) -> dict[str, Any] | None:
    value = await cluster.latest(cluster.topics.stats, STATS_KEY)
    return msgspec.json.decode(value, type=dict[str, Any]) if value else None


async def read_status(cluster: Cluster) -> dict[str, Any]:
    topics = cluster.topics
    existing = {each.topic for each in await cluster.partitions([*topics.own, *topics.inputs])}
    if not existing:
        raise UserError(f"Kafka has no app named {cluster.settings.app!r}; name it with --app")
    charter = await read_charter(cluster)
    inputs = charter.inputs if charter else topics.inputs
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
