"""The hand-over between the transport and a partition's host, which owns the position."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from aiokafka import TopicPartition

FULL_RECORDS = 30_000
FULL_BYTES = 8 << 20
LINGER = 0.04  # seconds, in which the batches of several writers gather into one commit


@dataclass(slots=True)
class Batch:
    """All that a partition holds from `start` up to `end`. Transactions leave holes in offsets."""

    partition: TopicPartition
    start: int
    end: int
    offsets: list[int] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    size: int = 0  # in bytes as fetched, so perhaps compressed
    # What the broker said last: when, in epoch milliseconds, and whether it had nothing further.
    heard_at: int = 0
    caught_up: bool = False
    error: Exception | None = None


class Feed:
    """Gathers a partition's fetches into one batch, until its host takes them.

    Every fetch asks for `position`. So if Faust drops a batch or repeats one, as it does around a
    rebalance, the next fetch puts that right.
    """

    def __init__(self, partition: TopicPartition, position: int) -> None:
        self._batch = Batch(partition, position, position)
        self._has_news = asyncio.Event()
        self._is_full = asyncio.Event()

    @property
    def position(self) -> int:
        return self._batch.end

    @property
    def has_room(self) -> bool:
        return not self._is_full.is_set()

    def accept(self, fetched: Batch) -> None:
        batch = self._batch
        if fetched.start != batch.end:
            return
        # Each new second is news too, on which a quiet partition ticks.
        is_news = (
            fetched.values
            or fetched.error
            or fetched.caught_up != batch.caught_up
            or fetched.heard_at // 1000 > batch.heard_at // 1000
        )
        batch.offsets += fetched.offsets
        batch.values += fetched.values
        batch.size += fetched.size
        batch.end, batch.error = fetched.end, batch.error or fetched.error
        # After a rebalance a fetch has no time until the broker has answered again.
        batch.heard_at, batch.caught_up = max(batch.heard_at, fetched.heard_at), fetched.caught_up
        if is_news:
            self._has_news.set()
        if len(batch.values) >= FULL_RECORDS or batch.size >= FULL_BYTES or batch.error:
            self._is_full.set()

    def wake(self) -> None:
        self._has_news.set()

    async def take(self, *, not_before: float) -> Batch:
        """Wait for news. Unless the feed fills up, gather until the loop's time is `not_before`."""
        await self._has_news.wait()
        not_before = max(not_before, asyncio.get_running_loop().time() + LINGER)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(not_before):
                await self._is_full.wait()
        batch = self._batch
        if batch.error:
            raise batch.error
        self._batch = Batch(
            batch.partition,
            batch.end,
            batch.end,
            heard_at=batch.heard_at,
            caught_up=batch.caught_up,
        )
        self._has_news.clear()
        self._is_full.clear()
        return batch
