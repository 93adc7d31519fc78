"""The learner: learns from the shards' rows, and publishes its estimates."""

import time
from collections.abc import Iterable
from typing import Any

from aiokafka import TopicPartition

from clicktide.kafka.checkpoints import Checkpoint
from clicktide.kafka.cluster import Cluster
from clicktide.kafka.feed import Batch
from clicktide.kafka.replica import Replica
from clicktide.kafka.stage import Record, compute
from clicktide.kafka.stages.stateful import StatefulStage
from clicktide.outputs.topics import Publisher
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.messages import LearnerBatch


def learner_replica(cluster: Cluster) -> Replica[Learner]:
    learner = Learner(cluster.settings)
    inbox = TopicPartition(cluster.topics.learner_inbox, 0)
    return Replica(
        cluster, inbox, learner, lambda data: learner.step(LearnerBatch.from_bytes(data))
    )


class LearnerStage(StatefulStage[Learner]):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, learner_replica(cluster))
        self._publisher = Publisher(self._replica.machine)

    async def recover(self, checkpoint: Checkpoint | None) -> int:
        if checkpoint:
            self._publisher.restore(checkpoint.note)
        return await super().recover(checkpoint)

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
        topics = self._cluster.topics
        return [
            Record(getattr(topics, each.topic), each.value, each.key.encode()) for each in updates
        ]

    def _outputs(self, messages: Iterable[bytes]) -> list[Record]:
        for message in messages:
            self._replica.machine.step(LearnerBatch.from_bytes(message))
        return []

    def _note(self) -> dict[str, Any]:
        return self._publisher.snapshot()
