"""An input partition: decodes its records, and sends them on to the shards."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Literal

import msgspec
import numpy as np
from aiokafka import TopicPartition

from clicktide.errors import UserError
from clicktide.kafka import inbox
from clicktide.kafka.checkpoints import Checkpoint
from clicktide.kafka.cluster import Cluster, name_of
from clicktide.kafka.feed import Batch
from clicktide.kafka.stage import Record, Stage, compute
from clicktide.kafka.status import read_stats
from clicktide.logs.decode import Decoder
from clicktide.outputs.topics import rejection
from clicktide_core.events import Events
from clicktide_core.stream.intake import Intake

log = logging.getLogger(__name__)

Start = Literal["earliest", "latest"] | datetime
STEP_RECORDS = 16_384  # enough to spread a step's fixed cost, and few enough to stay in the cache
_START_KEY = "start"


async def record_start(cluster: Cluster, start: Start) -> None:
    """Fix where a new app begins, for all its workers. Partitions added later are read whole."""
    topic = cluster.topics.checkpoints
    if start == "earliest" or await cluster.span(TopicPartition(topic, 0)):
        return
    partitions = await cluster.partitions(cluster.topics.inputs)
    async with cluster.consumer() as consumer:
        offsets = await consumer.end_offsets(partitions)
        if isinstance(start, datetime):
            times = dict.fromkeys(partitions, max(int(start.timestamp() * 1000), 0))
            found = await consumer.offsets_for_times(times)
            offsets |= {each: first.offset for each, first in found.items() if first}
    value = msgspec.json.encode({name_of(each): offset for each, offset in offsets.items()})
    async with cluster.producer() as producer:
        await producer.send_and_wait(topic, value, _START_KEY.encode(), 0)


class IntakeStage(Stage):
    def __init__(
        self, cluster: Cluster, partition: TopicPartition, roster: Callable[[], tuple[str, ...]]
    ) -> None:
        self._cluster = cluster
        self._partition = partition
        self._source = name_of(partition)
        self._roster = roster
        self._intake = Intake(cluster.settings, self._source)
        self._decoder = Decoder(cluster.settings.input)
        # The clock and the offsets of each batch that the learner is not known to have passed.
        self._ahead: deque[tuple[int, range]] = deque()

    async def recover(self, checkpoint: Checkpoint | None) -> int:
        span = await self._cluster.span(self._partition)
        if checkpoint is None:
            starts = await self._cluster.latest(self._cluster.topics.checkpoints, _START_KEY)
            return max(span.start, int(msgspec.json.decode(starts or "{}").get(self._source, 0)))
        self._intake.restore(checkpoint.note)
        if span.start <= checkpoint.offset <= span.stop:
            return checkpoint.offset
        problem = (
            f"{self._source} was read up to offset {checkpoint.offset}, but now holds "
            f"{span.start} to {span.stop}, so events were deleted"
        )
        if not self._cluster.settings.kafka.skip_deleted_input:
            raise UserError(f"{problem}; to go on, use --set kafka.skip_deleted_input=true")
        log.warning(problem)
        return span.start

    async def step(self, batch: Batch) -> list[Record]:
        if not batch.heard_at:
            return []
        records = await compute(self._outputs, batch, self._roster())
        if batch.values:
            self._ahead.append((self._intake.clock, range(batch.start, batch.end)))
        return records

    def _outputs(self, batch: Batch, roster: tuple[str, ...]) -> list[Record]:
        topics, records = self._cluster.topics, []
        for start in range(0, max(len(batch.values), 1), STEP_RECORDS):
            stop = start + STEP_RECORDS
            is_last = stop >= len(batch.values)
            events, rejections = self._decode(batch, slice(start, stop))
            parts = self._intake.step(
                events,
                rejected=len(rejections),
                roster=roster,
                offset=batch.end if is_last else batch.offsets[stop],
                caught_up=batch.caught_up and is_last,
                wall=batch.heard_at,
            )
            records += [Record(topics.rejected, value) for value in rejections]
            for shard, part in enumerate(parts):
                values = inbox.split(self._source, part.to_bytes())
                records += [Record(topics.shard_inbox, value, None, shard) for value in values]
        return records

    def _decode(self, batch: Batch, part: slice) -> tuple[Events, list[bytes]]:
        values, offsets = batch.values[part], np.array(batch.offsets[part], np.int64)
        if not values:
            return Events(), []
        decoded = self._decoder.decode(values, offsets, batch.heard_at, self._partition.topic)
        rejections = [
            rejection(
                fault.reason,
                self._partition,
                fault.origin,
                values[offsets.searchsorted(fault.origin)],
            )
            for fault in decoded.faults
        ]
        return decoded.events, rejections

    def checkpoint(self, offset: int) -> Checkpoint:
        return Checkpoint(offset, self._intake.snapshot())

    async def committed(self, checkpoint: Checkpoint) -> None:
        """Wait while too many of this partition's records are unread or held further on.

        The slowest source never waits for long: the learner's frontier rises to its clock.
        """
        while self._is_far_ahead():
            if stats := await read_stats(self._cluster):
                progress = stats["progress"]
                heard = progress["offsets"].get(self._source, 0)
                self._ahead = deque(
                    (clock, offsets)
                    for clock, offsets in self._ahead
                    if offsets.stop > heard or clock > progress["frontier"]
                )
            if self._is_far_ahead():
                await asyncio.sleep(0.5)

    def _is_far_ahead(self) -> bool:
        ahead = self._ahead[-1][1].stop - self._ahead[0][1].start if self._ahead else 0
        return ahead > self._cluster.settings.kafka.max_ahead
