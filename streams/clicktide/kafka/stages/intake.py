"""An input partition: decodes its records, and sends them on to the shards."""

import logging
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from aiokafka import TopicPartition

from clicktide.errors import UserError
from clicktide.kafka import inbox
from clicktide.kafka.charter import Charter
from clicktide.kafka.checkpoints import Checkpoint
from clicktide.kafka.cluster import Cluster, name_of
from clicktide.kafka.feed import Batch
from clicktide.kafka.metrics import timed
from clicktide.kafka.stage import Reading, Record, Stage, compute
from clicktide.kafka.status import RecentStats
from clicktide.logs.decode import Decoder
from clicktide.outputs.topics import rejection
from clicktide_core.events import Events
from clicktide_core.stream.intake import Intake
from clicktide_core.stream.messages import UNKNOWN
from clicktide_core.stream.windows import millis

log = logging.getLogger(__name__)

# For each shard: enough to spread a step's fixed cost, and few enough to stay in the cache.
STEP_RECORDS = 16_384
IDLE_TICK = 3000  # milliseconds at most between the ticks of a partition that has long been quiet


class IntakeStage(Stage):
    name = "intake"

    def __init__(
        self,
        cluster: Cluster,
        charter: Charter,
        partition: TopicPartition,
        roster: Callable[[], tuple[str, ...]],
        stats: RecentStats,
    ) -> None:
        self._cluster = cluster
        self._partition = partition
        self._source = name_of(partition)
        self._first_offset = charter.starts.get(self._source, 0)
        self._roster = roster
        self._stats = stats
        self._intake = Intake(cluster.settings, self._source, charter.seen_events())
        self._decoder = Decoder(cluster.settings.input)
        # The clock and the offsets of each batch that the learner is not known to have passed.
        self._ahead: deque[tuple[int, range]] = deque()
        self._quiet_after = millis(cluster.settings.quiet_after)
        self._busy_at = self._sent_at = 0

    async def recover(self, checkpoint: Checkpoint | None) -> int:
        span = await self._cluster.span(self._partition)
        if checkpoint is None:
            return max(span.start, self._first_offset)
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
        if batch.values or not batch.caught_up or not self._busy_at:
            self._busy_at = batch.heard_at
        if not batch.values and not self._is_tick_due(batch.heard_at):
            return []
        self._sent_at = batch.heard_at
        roster = self._roster()
        records, _ = await compute(lambda: timed(self.name, self._outputs, batch, roster))
        if batch.values:
            self._ahead.append((self._intake.clock, range(batch.start, batch.end)))
        return records

    def _is_tick_due(self, wall: int) -> bool:
        """Once it has settled, a partition need only tick often enough not to count as silent."""
        is_settled = self._sent_at - self._busy_at > 2 * self._quiet_after
        every = max(min(IDLE_TICK, self._quiet_after * 3 // 5), 1)
        return wall > 0 and not (is_settled and wall // every == self._sent_at // every)

    def _outputs(self, batch: Batch, roster: tuple[str, ...]) -> list[Record]:
        topics, records = self._cluster.topics, []
        step = STEP_RECORDS * self._cluster.settings.shards
        for start in range(0, max(len(batch.values), 1), step):
            stop = start + step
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

    def readings(self) -> Iterator[Reading]:
        if self._intake.clock != UNKNOWN:
            yield Reading("watermark_seconds", self._intake.clock / 1000)

    async def must_wait(self) -> bool:
        """While too many of this partition's records are unread or held further on.

        The slowest source never waits for long: the learner's frontier rises to its clock.
        """
        if self._is_far_ahead() and (stats := await self._stats.read()):
            progress = stats["progress"]
            heard = progress["offsets"].get(self._source, 0)
            self._ahead = deque(
                (clock, offsets)
                for clock, offsets in self._ahead
                if offsets.stop > heard or clock > progress["frontier"]
            )
        return self._is_far_ahead()

    def _is_far_ahead(self) -> bool:
        ahead = self._ahead[-1][1].stop - self._ahead[0][1].start if self._ahead else 0
        return ahead > self._cluster.settings.kafka.max_ahead
