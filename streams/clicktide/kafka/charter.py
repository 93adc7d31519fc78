"""What all of an app's workers must agree on: where it began, under which settings, and its input.

Workers may start at the same moment, so each that finds no charter proposes one, and the first in
the topic holds. A later record can change only the input topics.
"""

import asyncio
import uuid
from typing import Any

import msgspec
from aiokafka import TopicPartition

from clicktide.kafka import inbox
from clicktide.kafka.checkpoints import Manifest
from clicktide.kafka.cluster import Cluster
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.stream.seen import Seen


class Charter(msgspec.Struct, frozen=True):
    inputs: tuple[str, ...]
    settings: dict[str, Any]  # the stages', of which some can never change
    starts: dict[str, int] = {}  # offsets; a partition that is not here is read whole
    # Of a warm start: each stage's first snapshot, and the events that those include.
    snapshots: dict[str, Manifest] = {}
    seen: dict[str, Any] | None = None

    def seen_events(self) -> Seen | None:
        if self.seen is None:
            return None
        seen = Seen()
        seen.restore(self.seen)
        return seen


async def read_charter(cluster: Cluster) -> Charter | None:
    partition = TopicPartition(cluster.topics.charter, 0)
    if not await cluster.partitions([partition.topic]):
        return None
    span, assembler, charter = await cluster.span(partition), inbox.Assembler(), None
    async for records in cluster.read(partition, span.start, span.stop):
        for message in map(unpack, assembler.messages(record.value for record in records)):
            if charter is None:
                charter = msgspec.convert(message["charter"], Charter)
            elif "inputs" in message:
                charter = msgspec.structs.replace(charter, inputs=tuple(message["inputs"]))
    return charter


async def propose(cluster: Cluster, charter: Charter) -> Charter:
    """Returns the charter that holds, which may be another worker's."""
    return await _append(cluster, {"charter": charter})


async def change_inputs(cluster: Cluster) -> Charter:
    return await _append(cluster, {"inputs": cluster.topics.inputs})


async def _append(cluster: Cluster, message: dict[str, Any]) -> Charter:
    async with cluster.sender() as producer, asyncio.timeout(cluster.timeout):
        for value in inbox.split(uuid.uuid4().hex, pack(message)):
            await producer.send_and_wait(cluster.topics.charter, value, partition=0)
    if (charter := await read_charter(cluster)) is None:
        raise TimeoutError("the charter that was just written cannot be read yet")
    return charter


def inputs_of(cluster: Cluster, charter: Charter | None) -> tuple[str, ...]:
    """The topics that the app reads, or before its first worker, those of the settings."""
    return charter.inputs if charter else cluster.topics.inputs


def topic_for_events(cluster: Cluster, charter: Charter | None) -> str:
    """Where to send events so that the app reads them."""
    inputs = inputs_of(cluster, charter)
    return cluster.topics.events if cluster.topics.events in inputs else inputs[0]
