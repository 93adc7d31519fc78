"""A shard: sends the learner its rows, and publishes triplets and late records."""

from collections.abc import Iterable

from aiokafka import TopicPartition

from clicktide.kafka import inbox
from clicktide.kafka.cluster import Cluster, partition_named
from clicktide.kafka.feed import Batch
from clicktide.kafka.replica import Replica
from clicktide.kafka.stage import Record
from clicktide.kafka.stages.stateful import StatefulStage
from clicktide.outputs.topics import rejection, triplet_records
from clicktide_core.stream.messages import ShardBatch
from clicktide_core.stream.shard import Shard

LATE = "late: further behind the stream's clock than `lateness`"


class ShardStage(StatefulStage[Shard]):
    def __init__(self, cluster: Cluster, number: int) -> None:
        shard = Shard(cluster.settings, number)
        partition = TopicPartition(cluster.topics.shard_inbox, number)
        replica = Replica(
            cluster, partition, shard, lambda data: shard.step(ShardBatch.from_bytes(data))
        )
        super().__init__(cluster, replica)
        self._number = number
        self._late: dict[str, set[int]] = {}  # offsets, by source

    async def step(self, batch: Batch) -> list[Record]:
        records = await super().step(batch)
        while self._late:
            records += await self._late_records(*self._late.popitem())
        return records

    def _outputs(self, messages: Iterable[bytes]) -> list[Record]:
        topics, shard, records = self._cluster.topics, self._replica.machine, []
        for message in messages:
            batch = ShardBatch.from_bytes(message)
            output = shard.step(batch)
            values = inbox.split(str(self._number), output.learner.to_bytes())
            records += [Record(topics.learner_inbox, value) for value in values]
            if len(output.triplets):
                values = triplet_records(output.triplets, shard.names_in(output.triplets))
                records += [Record(topics.triplets, value, None, self._number) for value in values]
            if len(output.late):
                self._late.setdefault(batch.mark.source, set()).update(output.late.tolist())
        return records

    async def _late_records(self, source: str, offsets: set[int]) -> list[Record]:
        """Only a shard can tell late from redelivered, so it fetches the originals again."""
        partition = partition_named(source)
        kept = await self._cluster.span(partition)
        start, stop = max(min(offsets), kept.start), min(max(offsets) + 1, kept.stop)
        values = {
            record.offset: record.value
            async for records in self._cluster.read(partition, start, stop)
            for record in records
            if record.offset in offsets
        }
        return [
            Record(self._cluster.topics.rejected, rejection(LATE, partition, at, values.get(at)))
            for at in sorted(offsets)
        ]
