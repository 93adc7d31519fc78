"""A shard: sends the learner its rows, and publishes triplets and late records."""

from collections.abc import Iterable, Iterator
from typing import Any

from aiokafka import TopicPartition

from clicktide.errors import UserError
from clicktide.kafka import inbox
from clicktide.kafka.charter import Charter
from clicktide.kafka.cluster import Cluster, partition_named
from clicktide.kafka.feed import Batch
from clicktide.kafka.replica import Replica
from clicktide.kafka.stage import Reading, Record
from clicktide.kafka.stages.stateful import StatefulStage
from clicktide.outputs.topics import rejection, triplet_records
from clicktide_core.stream.messages import UNKNOWN, LearnerBatch, Progress, ShardBatch
from clicktide_core.stream.shard import Shard

LATE = "late: further behind the stream's clock than `lateness`"
MERGED_ROWS = 8192  # smaller batches for the learner are sent together


class ShardStage(StatefulStage[Shard]):
    name = "shard"

    def __init__(self, cluster: Cluster, charter: Charter, number: int) -> None:
        partition = TopicPartition(cluster.topics.shard_inbox, number)
        replica = Replica(cluster, partition, lambda settings: Shard(settings, number), self._redo)
        super().__init__(cluster, charter, replica)
        self._number = number
        self._late: dict[str, set[int]] = {}  # offsets, by source
        self._progress: Progress | None = None
        self._sizes: dict[str, int] = {}

    def _redo(self, shard: Shard, message: bytes) -> None:
        self._progress = shard.step(ShardBatch.from_bytes(message)).learner.progress

    def _note(self) -> dict[str, Any]:
        """Enough to tell which events have been counted, and which triplets published."""
        progress = self._progress
        return {"clock": progress.clock, "counts": progress.counts} if progress else {}

    def _check_recovered(self, note: dict[str, Any]) -> None:
        if self._progress and note and note != self._note():
            raise UserError(
                f"reading {self._name} again gave other counts than were committed, so events "
                "could be lost or doubled; run the version that last had it, and stop that one "
                "with SIGTERM before upgrading"
            )

    def readings(self) -> Iterator[Reading]:
        yield from super().readings()
        if self._progress and self._progress.clock != UNKNOWN:
            yield Reading("watermark_seconds", self._progress.clock / 1000)
        for part, size in self._sizes.items():
            yield Reading("state_entries", size, {"part": part})

    async def step(self, batch: Batch) -> list[Record]:
        records = await super().step(batch)
        while self._late:
            records += await self._late_records(*self._late.popitem())
        return records

    def _outputs(self, messages: Iterable[bytes]) -> list[Record]:
        topics, shard, records = self._cluster.topics, self._replica.machine, []
        unsent: list[LearnerBatch] = []
        for message in messages:
            batch = ShardBatch.from_bytes(message)
            output = shard.step(batch)
            self._progress = output.learner.progress
            unsent.append(output.learner)
            if sum(len(each.events) for each in unsent) >= MERGED_ROWS:
                records += self._for_learner(unsent)
                unsent = []
            if len(output.triplets):
                values = triplet_records(output.triplets, shard.names_in(output.triplets))
                records += [Record(topics.triplets, value, None, self._number) for value in values]
            if len(output.late):
                self._late.setdefault(batch.mark.source, set()).update(output.late.tolist())
        self._sizes = shard.sizes
        return records + self._for_learner(unsent) if unsent else records

    def _for_learner(self, batches: list[LearnerBatch]) -> list[Record]:
        values = inbox.split(str(self._number), LearnerBatch.merged(batches).to_bytes())
        return [Record(self._cluster.topics.learner_inbox, value) for value in values]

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
