"""Runs one partition's stage, and owns the order of its commits.

1. Start the partition's transactional producer. That fences the former owner and ends its open
   transaction, so the checkpoint that is read next is final.
2. Recover the stage to that checkpoint.
3. Step, then commit the outputs and the new checkpoint as one transaction, and repeat.

After any error the state may be ahead of what was committed, so a host is never used again.
"""

import asyncio
import logging
import time

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import IllegalOperation, ProducerFenced

from clicktide.errors import UserError
from clicktide.kafka import metrics
from clicktide.kafka.checkpoints import Checkpoint, read_checkpoint
from clicktide.kafka.cluster import Cluster, name_of
from clicktide.kafka.feed import Feed
from clicktide.kafka.stage import Record, Stage

log = logging.getLogger(__name__)

GROUP_OFFSET_EVERY = 5.0  # seconds; only tools that watch lag read it
WAIT_FOR_ROOM = 0.5


class Host:
    _producer: AIOKafkaProducer  # while it runs

    def __init__(self, cluster: Cluster, partition: TopicPartition, stage: Stage) -> None:
        self._cluster = cluster
        self._partition = partition
        self.stage = stage
        self.offset: int | None = None  # the committed one, once the stage has recovered
        self.is_waiting = False
        self._group_offset: int | None = None
        self._group_offset_due = 0.0
        self._feed: Feed | None = None
        self._is_stopping = False

    async def run(self, feeds: dict[TopicPartition, Feed]) -> None:
        """Until `stop`, an error or cancellation. While it works, its feed is in `feeds`."""
        started = time.monotonic()
        async with self._cluster.sender(
            compression=None,  # most of what it sends is compressed already
            transactional_id=f"{self._cluster.settings.app}:{name_of(self._partition)}",
            transaction_timeout_ms=int(self._cluster.timeout * 1000),
        ) as self._producer:
            try:
                offset = await self._recover(started)
                self._feed = feeds[self._partition] = Feed(self._partition, offset)
                await self._work(self._feed, offset)
            finally:
                if feeds.get(self._partition) is self._feed:
                    feeds.pop(self._partition, None)
                self.stage.close()

    async def _recover(self, started: float) -> int:
        checkpoint = await read_checkpoint(self._cluster, self._partition)
        try:
            self.offset = offset = await self.stage.recover(checkpoint)
        except UserError:
            # If this worker was paused meanwhile, its successor has trimmed what it was reading.
            if await read_checkpoint(self._cluster, self._partition) != checkpoint:
                raise ProducerFenced from None
            raise
        name, seconds = name_of(self._partition), round(time.monotonic() - started, 2)
        metrics.RECOVERY.labels(self.stage.name).observe(seconds)
        fields = {"partition": name, "offset": offset, "seconds": seconds}
        log.info("%s is at offset %d", name, offset, extra=fields)
        return offset

    def stop(self) -> None:
        self._is_stopping = True
        if self._feed:
            self._feed.wake()

    async def _work(self, feed: Feed, offset: int) -> None:
        beat = self._cluster.settings.kafka.commit_every.total_seconds()
        is_input = self._partition.topic in self._cluster.topics.inputs
        next_at = 0.0
        while not self._is_stopping:
            batch = await feed.take(not_before=next_at)
            if is_input:
                # Input partitions commit on one beat of the wall clock. The later stages then get
                # their work in bursts, and pass each on at once.
                next_at = asyncio.get_running_loop().time() + beat - time.time() % beat
            records, offset = await self.stage.step(batch), batch.end
            if records or batch.values:
                checkpoint = await self._commit(records, offset)
                metrics.RECORDS.labels(self.stage.name).inc(len(batch.values))
                await self.stage.committed(checkpoint)
            while not self._is_stopping and await self.stage.must_wait():
                self.is_waiting = True
                await asyncio.sleep(WAIT_FOR_ROOM)
            self.is_waiting = False
        await self._commit(await self.stage.finish(), offset)

    async def _commit(self, records: list[Record], offset: int) -> Checkpoint:
        checkpoint = self.stage.checkpoint(offset)
        key = name_of(self._partition).encode()
        own = Record(self._cluster.topics.checkpoints, msgspec.json.encode(checkpoint), key)
        producer, started = self._producer, time.monotonic()
        # aiokafka never times a transactional send out, and would commit after one that failed.
        async with asyncio.timeout(self._cluster.timeout):
            await producer.begin_transaction()
            await self._send([*records, own])
            is_due = self._is_stopping or started >= self._group_offset_due
            if is_due and offset != self._group_offset:
                self._group_offset, self._group_offset_due = offset, started + GROUP_OFFSET_EVERY
                group = self._cluster.settings.app
                await producer.send_offsets_to_transaction({self._partition: offset}, group)
            await producer.commit_transaction()
        self.offset = offset
        metrics.COMMITS.labels(self.stage.name).observe(time.monotonic() - started)
        return checkpoint

    async def _send(self, records: list[Record]) -> None:
        sends = []
        try:
            for record in records:
                sends.append(await self._producer.send(*record))
        except (IllegalOperation, ProducerFenced):
            await asyncio.gather(*sends)  # one of them has the reason
            raise
        await asyncio.gather(*sends)
