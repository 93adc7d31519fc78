"""Sends history into an app's input topic."""

import asyncio
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from aiokafka import AIOKafkaProducer

from clicktide.errors import UserError
from clicktide.kafka.charter import read_charter, topic_for_events
from clicktide.kafka.cluster import TROUBLE, Cluster

TimedRecord = tuple[int, bytes | None, bytes]  # event time, key, value

LARGEST_VALUE = 1_000_000  # under Kafka's default limit, with room for a key
ROUND = 10_000  # records sent at once, which is how far apart partitions can drift


async def prepare_topic(cluster: Cluster) -> str:
    """The topic that the settings name, or else one that the app reads."""
    if cluster.settings.kafka.topics or not (charter := await read_charter(cluster)):
        await cluster.create_inputs()
        return cluster.topics.inputs[0]
    return topic_for_events(cluster, charter)


async def publish(
    cluster: Cluster,
    topic: str,
    chunks: Iterable[Sequence[TimedRecord]],
    *,
    speed: float | None = None,
    on_oversized: Callable[[bytes], None] | None = None,
) -> int:
    """Send time-sorted records, at `speed` times their own pace if given. Returns how many.

    A record too large for Kafka goes to `on_oversized`, and with none given is an error.
    """
    if not (count := len(await cluster.partitions([topic]))):
        raise UserError(f"Kafka has no topic {topic}")
    clock = asyncio.get_running_loop().time
    origin: tuple[float, int] | None = None  # the wall and event times of the first record
    sent = 0
    async with cluster.sender() as producer:
        for records in _rounds(chunks, None if speed is None else 50 * speed):
            # A bad line has no time of its own, and may come with 0.
            if speed is not None and (ts := records[0][0]) > 0:
                origin = origin or (clock(), ts)
                await asyncio.sleep(origin[0] + (ts - origin[1]) / 1000 / speed - clock())
            confirmed = sent
            partitions: list[deque[TimedRecord]] = [deque() for _ in range(count)]
            for record in records:
                _, key, value = record
                if len(value) + len(key or b"") <= LARGEST_VALUE:
                    partitions[(zlib.crc32(key) if key else sent) % count].append(record)
                    sent += 1
                elif on_oversized:
                    on_oversized(value)
                else:
                    raise UserError(f"a record of {len(value):,} bytes is too large for Kafka")
            try:
                async with asyncio.timeout(cluster.timeout):
                    await asyncio.gather(
                        *(_send(producer, topic, *each) for each in enumerate(partitions))
                    )
            except TROUBLE as error:
                raise UserError(
                    f"Kafka took the first {confirmed:,} records, and then failed: {error!r}"
                ) from None
    return sent


def _rounds(
    chunks: Iterable[Sequence[TimedRecord]], longest: float | None
) -> Iterator[Sequence[TimedRecord]]:
    """Runs of records, each spanning at most `longest` milliseconds."""
    for chunk in chunks:
        start = 0
        while start < len(chunk):
            stop = min(start + ROUND, len(chunk))
            if longest is not None:
                limit = chunk[start][0] + longest
                stop = next((i for i in range(start, stop) if chunk[i][0] > limit), stop)
            yield chunk[start:stop]
            start = stop


async def _send(
    producer: AIOKafkaProducer, topic: str, partition: int, records: deque[TimedRecord]
) -> None:
    # Records carry the time of sending, or Kafka's retention would delete old history at once.
    while records:
        batch = producer.create_batch()
        while records and batch.append(timestamp=None, key=records[0][1], value=records[0][2]):
            records.popleft()
        await (await producer.send_batch(batch, topic, partition=partition))
