"""A Faust transport that hands an agent a partition's whole fetch as one message.

Faust's cost is per message, and it can drop or repeat messages, so the feeds own positions and
Faust commits nothing. This is the one module that uses private names of Faust and aiokafka.
"""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, cast

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import READ_COMMITTED, FetchResult
from aiokafka.errors import KafkaError
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, Message

from clicktide.kafka.assignor import StickyAssignor
from clicktide.kafka.feed import Batch, Feed

IDLE_WAIT = 1.0  # for records, in seconds
BUSY_WAIT = 0.02  # the same while a feed is full, since it may have room at any moment
# How long the broker may hold a fetch, in milliseconds. A partition that is left out of one waits.
BUSY_POLL, IDLE_POLL = 250, 900


class BatchSchema(faust.Schema[Any, Any]):
    """A message's value is a `Batch` already."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class BatchThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._partition_assignment_strategy = [cast(BatchApp, self.app).sticky_assignor]
        return consumer

    def on_crash(self, *_: Any) -> None:
        """Faust logs it too. This would print a traceback between the lines of JSON."""

    async def fetch(self, positions: Mapping[TopicPartition, int], wait: float) -> list[Batch]:
        """A batch from each position. Partitions that are not asked for stop after one fetch."""
        consumer = self._ensure_consumer()
        fetcher, subscriptions = consumer._fetcher, consumer._fetcher._subscriptions
        assert fetcher._isolation_level == READ_COMMITTED
        is_idle = wait == IDLE_WAIT and all(
            (state := self._state(each)).highwater == state.position
            for each in self._seek(positions)
        )
        fetcher._fetch_max_wait_ms = IDLE_POLL if is_idle and positions else BUSY_POLL
        with subscriptions.fetch_context():
            consumer._coordinator.check_errors()
            if not self._seek(positions).keys() & fetcher._records.keys():
                waiter = fetcher._create_fetch_waiter()
                await asyncio.wait([waiter], timeout=wait)
                waiter.cancel()
            return [await self._drain(*each) for each in self._seek(positions).items()]

    def _seek(self, positions: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        """Move to those of the positions whose partitions are assigned now, and return them."""
        consumer = self._ensure_consumer()
        if consumer._subscription.reassignment_in_progress:
            return {}
        assigned = consumer.assignment()
        positions = {each: offset for each, offset in positions.items() if each in assigned}
        for partition, offset in positions.items():
            state = self._state(partition)
            if not state.has_valid_position or state.position != offset:
                consumer.seek(partition, offset)
        return positions

    def _state(self, partition: TopicPartition) -> Any:
        return self._ensure_consumer()._subscription.subscription.assignment.state_value(partition)

    async def _drain(self, partition: TopicPartition, start: int) -> Batch:
        fetcher, state = self._ensure_consumer()._fetcher, self._state(partition)
        batch = Batch(partition, start, start, heard_at=state.timestamp or 0)
        result = fetcher._records.get(partition)
        try:
            if isinstance(result, FetchResult) and result.check_assignment(partition):
                _unpack(result, batch)
            if result is not None:
                await fetcher.fetched_records([partition])  # lets the next fetch go, or raises
        except KafkaError as error:
            return Batch(partition, start, start, error=error)
        batch.end = state.position
        # An open transaction may hold older events, so the partition is not caught up past it.
        batch.caught_up = state.highwater is not None and batch.end >= state.highwater
        return batch

    async def rejoin(self) -> None:
        self._ensure_consumer()._coordinator.request_rejoin()


def _unpack(result: FetchResult, batch: Batch) -> None:
    """Wrapping each record as a ConsumerRecord would cost more than decoding it."""
    offsets, unpacked = batch.offsets, result._partition_records

    def value_of(_: TopicPartition, record: Any) -> Any:
        offsets.append(record.offset)
        return record.value

    unpacked._consumer_record = value_of
    batch.values = list(unpacked._records_iterator)
    batch.size = unpacked._records.size_in_bytes()
    result._update_position()


class BatchConsumer(driver.Consumer):
    _thread: BatchThread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.feeds: dict[TopicPartition, Feed] = {}
        self.polled_at = time.monotonic()
        self._numbers = itertools.count()  # stand in for offsets, which Faust wants to see rise
        self._undelivered: set[TopicPartition] = set()
        self._all_delivered = asyncio.Event()

    def _new_consumer_thread(self) -> BatchThread:
        return BatchThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        if not self.flow_active:
            await self.wait(self.can_resume_flow.wait())
        positions = {each: feed.position for each, feed in self.feeds.items() if feed.has_room}
        wait = IDLE_WAIT if len(positions) == len(self.feeds) else BUSY_WAIT
        batches: list[Batch] = await self._thread.call_thread(self._thread.fetch, positions, wait)
        self.polled_at = time.monotonic()
        self._undelivered = {batch.partition for batch in batches if batch.values}
        self._all_delivered.clear()
        for batch in batches:
            if batch.values:
                yield self._message(batch)
            else:
                self.deliver(batch)
        if self._undelivered:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._all_delivered.wait()
        if all(batch.caught_up for batch in batches):
            await asyncio.sleep(BUSY_WAIT)  # or a live stream would be fetched record by record

    def _message(self, batch: Batch) -> tuple[TP, Message]:
        tp = TP(*batch.partition)
        return tp, ConsumerMessage(
            *tp,
            offset=next(self._numbers),
            timestamp=batch.heard_at / 1000,
            timestamp_type=0,
            headers=None,
            key=None,
            value=cast(bytes, batch),
            checksum=None,
            serialized_key_size=0,
            serialized_value_size=batch.size,
            tp=tp,
            generation_id=self.app.consumer_generation_id,
        )

    def deliver(self, batch: Batch) -> None:
        if feed := self.feeds.get(batch.partition):
            feed.accept(batch)
        self._undelivered.discard(batch.partition)
        if not self._undelivered:
            self._all_delivered.set()

    async def rejoin(self) -> None:
        await self._thread.call_thread(self._thread.rejoin)

    async def perform_seek(self) -> None:
        """The feeds own the positions."""

    async def verify_all_partitions_active(self) -> None:
        """Faust's check goes by its own commits. The worker watches `polled_at`."""


class BatchTransport(driver.Transport):
    Consumer = BatchConsumer


class WithoutProducer(BootStrategy):
    enable_kafka_producer = False  # every host has a transactional one


class BatchApp(faust.App):
    BootStrategy = WithoutProducer
    sticky_assignor: StickyAssignor

    def _new_transport(self) -> BatchTransport:
        return BatchTransport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """A worker keeps nothing on disk."""
