"""Where each partition's stage stands, and the snapshots that it recovers from.

Checkpoints go to a compacted topic, since Kafka forgets the offsets of a group that has been idle
for a week. The group's offsets are committed too, for the tools that watch lag.
"""

import asyncio
import uuid
import zlib
from typing import Any

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from clicktide import snapshots
from clicktide.errors import UserError
from clicktide.kafka.cluster import Cluster, name_of
from clicktide_core.arrays.state import State


class TrimmedError(UserError):
    """A topic no longer holds records that are needed. A newer snapshot may do without them."""


class Manifest(msgspec.Struct, frozen=True):
    """A whole snapshot. Its chunks have `key`, and a former owner's may lie between them."""

    key: str
    start: int
    stop: int
    inbox_offset: int  # the state includes every record before this
    size: int  # in bytes
    settings: int  # a checksum of those that it was made under


class Checkpoint(msgspec.Struct, frozen=True):
    offset: int  # the outputs of every record before this are committed
    note: dict[str, Any] = {}  # the stage's own, small enough to write at every commit
    snapshot: Manifest | None = None


async def read_checkpoint(
    cluster: Cluster, partition: TopicPartition, *, settled: bool = True
) -> Checkpoint | None:
    value = await cluster.latest(cluster.topics.checkpoints, name_of(partition), settled=settled)
    return msgspec.json.decode(value, type=Checkpoint) if value else None


class SnapshotStore:
    """The snapshots of the stage that reads `inbox`."""

    def __init__(self, cluster: Cluster, inbox: TopicPartition) -> None:
        self._cluster = cluster
        self._inbox = inbox
        self._partition = TopicPartition(cluster.topics.snapshots_of[inbox.topic], inbox.partition)

    async def write(self, state: State, inbox_offset: int) -> Manifest:
        """Outside any transaction. The chunks count for nothing until a checkpoint names them."""
        key = uuid.uuid4().hex
        topic, number = self._partition
        chunks = snapshots.to_chunks(state)
        offsets, size = [], 0
        async with self._cluster.sender() as producer:
            while chunk := await asyncio.to_thread(next, chunks, b""):
                async with asyncio.timeout(self._cluster.timeout):
                    sent = await producer.send_and_wait(topic, chunk, key.encode(), number)
                offsets.append(sent.offset)
                size += len(chunk)
        settings = zlib.crc32(msgspec.json.encode(state["made_under"]))
        return Manifest(key, offsets[0], offsets[-1] + 1, inbox_offset, size, settings)

    async def read(self, manifest: Manifest) -> State:
        name = f"the snapshot in {name_of(self._partition)}"
        try:
            chunks = [
                record.value
                async for records in self._cluster.read(
                    self._partition, manifest.start, manifest.stop
                )
                for record in records
                if record.key == manifest.key.encode()
            ]
        except OffsetOutOfRangeError:
            raise TrimmedError(f"{name} is damaged: its records have been deleted") from None
        chunks.reverse()  # so that each is freed as it is taken
        taken = (chunks.pop() for _ in range(len(chunks)))
        return await asyncio.to_thread(snapshots.from_chunks, taken, name)

    async def trim(self, manifest: Manifest) -> None:
        """Delete what is older than this snapshot."""
        await self._cluster.trim(
            {self._partition: manifest.start, self._inbox: manifest.inbox_offset}
        )
