"""The learner: learns from the shards' rows, and publishes its estimates."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from aiokafka import TopicPartition

from clicktide.kafka.charter import Charter
from clicktide.kafka.checkpoints import Checkpoint
from clicktide.kafka.cluster import Cluster
from clicktide.kafka.feed import Batch
from clicktide.kafka.replica import Replica
from clicktide.kafka.stage import Reading, Record, compute
from clicktide.kafka.stages.stateful import StatefulStage
from clicktide.outputs.topics import Publisher
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.messages import UNKNOWN, LearnerBatch

# A metric, the table in the stats that it is read from, and what that table's keys are.
_LABELLED = (
    ("counts_total", "counts", "count"),
    ("state_entries", "sizes", "part"),
    ("evictions_total", "evictions", "part"),
    ("log_loss", "log_loss", "scheme"),
)


def learner_replica(cluster: Cluster) -> Replica[Learner]:
    return Replica(cluster, TopicPartition(cluster.topics.learner_inbox, 0), Learner, _learn)


def _learn(learner: Learner, message: bytes) -> None:
    learner.step(LearnerBatch.from_bytes(message))


class LearnerStage(StatefulStage[Learner]):
    name = "learner"

    def __init__(self, cluster: Cluster, charter: Charter) -> None:
        super().__init__(cluster, charter, learner_replica(cluster))
        self._stats: bytes | None = None  # as last published

    async def recover(self, checkpoint: Checkpoint | None) -> int:
        offset = await super().recover(checkpoint)
        self._publisher = Publisher(self._replica.machine)
        if checkpoint:
            self._publisher.restore(checkpoint.note)
        return offset

    def readings(self) -> Iterator[Reading]:
        yield from super().readings()
        if not self._stats:
            return
        stats = msgspec.json.decode(self._stats)
        if (clock := stats["progress"]["clock"]) != UNKNOWN:
            yield Reading("watermark_seconds", clock / 1000)
        yield Reading("pending_records", stats["progress"]["pending"])
        yield Reading("alerts", len(stats["alerts"]))
        for metric, key, label in _LABELLED:
            for name, value in stats[key].items():
                if value is not None:
                    yield Reading(metric, value, {label: name})

    async def step(self, batch: Batch) -> list[Record]:
        await super().step(batch)
        if not batch.values and not self._publisher.is_behind:
            return []
        return await self._publish(everything=False)

    async def finish(self) -> list[Record]:
        await super().finish()
        return await self._publish(everything=True)

    async def _publish(self, *, everything: bool) -> list[Record]:
        now = time.time_ns() // 1_000_000
        updates = await compute(lambda: self._publisher.updates(now, everything=everything))
        self._stats = next((each.value for each in updates if each.topic == "stats"), self._stats)
        topics = self._cluster.topics
        return [
            Record(getattr(topics, each.topic), each.value, each.key.encode()) for each in updates
        ]

    def _outputs(self, messages: Iterable[bytes]) -> list[Record]:
        for message in messages:
            _learn(self._replica.machine, message)
        return []

    def _note(self) -> dict[str, Any]:
        return self._publisher.snapshot()
