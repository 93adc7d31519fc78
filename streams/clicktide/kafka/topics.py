"""An app's topics: their names, and how each is kept."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from clicktide.errors import UserError
from clicktide.settings import Settings

LARGEST_RECORD = 8 << 20

_OUTPUT = {"cleanup.policy": "delete", "max.message.bytes": str(LARGEST_RECORD)}
# Rolled often, because the cleaner leaves the newest segment alone.
_COMPACTED = {**_OUTPUT, "cleanup.policy": "compact", "segment.ms": "600000"}
# Never expired. The stage that owns one trims it behind its snapshots.
_TRIMMED = {
    **_OUTPUT,
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "segment.bytes": str(128 << 20),
}


@dataclass(frozen=True, slots=True)
class Layout:
    partitions: int
    config: dict[str, str]

    def misfits(self, config: Mapping[str, str]) -> list[str]:
        """As NAME=VALUE, what an existing topic needs so as to neither lose nor refuse records."""
        exact = self.config.keys() & {"cleanup.policy", "retention.ms", "retention.bytes"}
        wrong = [name for name in sorted(exact) if config[name] != self.config[name]]
        if int(config["max.message.bytes"]) < int(self.config["max.message.bytes"]):
            wrong.append("max.message.bytes")
        return [f"{name}={self.config[name]}" for name in wrong]


class Topics:
    def __init__(self, settings: Settings) -> None:
        app = settings.app
        self.events = f"{app}.events"
        self.inputs = tuple(dict.fromkeys(settings.kafka.topics)) or (self.events,)
        self.triplets, self.rejected = f"{app}.triplets", f"{app}.rejected"
        self.ctr, self.segments, self.relevance = (
            f"{app}.ctr",
            f"{app}.segments",
            f"{app}.relevance",
        )
        self.stats, self.alerts = f"{app}.stats", f"{app}.alerts"
        self.shard_inbox, self.learner_inbox = f"{app}.shard-inbox", f"{app}.learner-inbox"
        self.charter, self.checkpoints = f"{app}.charter", f"{app}.checkpoints"
        self.snapshots_of = {
            self.shard_inbox: f"{app}.shard-snapshots",
            self.learner_inbox: f"{app}.learner-snapshots",
        }
        self.internal = {
            self.charter: Layout(1, _TRIMMED),
            self.checkpoints: Layout(1, _COMPACTED),
            self.shard_inbox: Layout(settings.shards, _TRIMMED),
            self.learner_inbox: Layout(1, _TRIMMED),
            self.snapshots_of[self.shard_inbox]: Layout(settings.shards, _TRIMMED),
            self.snapshots_of[self.learner_inbox]: Layout(1, _TRIMMED),
        }
        self.own = {
            self.triplets: Layout(settings.shards, {**_OUTPUT, "compression.type": "lz4"}),
            self.rejected: Layout(1, _OUTPUT),
            self.alerts: Layout(1, _OUTPUT),
            self.ctr: Layout(1, _COMPACTED),
            self.segments: Layout(1, _COMPACTED),
            self.relevance: Layout(1, _COMPACTED),
            # An hour of history, and the last record for ever, which `status` reads.
            self.stats: Layout(1, {**_COMPACTED, "min.compaction.lag.ms": "3600000"}),
            **self.internal,
        }
        for name in (*self.own, *self.inputs):
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
                raise UserError(f"{name!r} cannot name a topic: use letters, digits, ., _ and -")
        if clash := self.own.keys() & self.inputs:
            raise UserError(f"{clash.pop()} is one of the app's own topics, so cannot be its input")
