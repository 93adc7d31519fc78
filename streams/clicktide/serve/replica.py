"""The backend on Kafka: a muted replica of the workers' learner, and a producer for events."""

import asyncio
import logging
import random
import time
from contextlib import AsyncExitStack

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from clicktide.kafka.charter import inputs_of, read_charter, topic_for_events
from clicktide.kafka.cluster import TROUBLE, Cluster, UnreachableError, name_of, stop_producer
from clicktide.kafka.stages.learner import learner_replica
from clicktide.serve.backend import Backend, Unavailable
from clicktide.serve.warm_up import warm_up
from clicktide.settings import Settings
from clicktide_core.events import Events
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.messages import LearnerBatch

log = logging.getLogger(__name__)

_SLICE_ROWS = 2048  # learned between chances for requests: a few milliseconds
_SENDS_AT_ONCE = 200
_LOOKS_AT_ONCE = 30  # at the lag, a second apart
_PATIENCE_SECONDS = 10
_UNREACHABLE = "Kafka cannot be reached"


class KafkaBackend(Backend):
    mode = "kafka"
    connected = False

    def __init__(self, settings: Settings) -> None:
        self._cluster = Cluster(settings)
        self._replica = learner_replica(self._cluster)
        self._producer: AIOKafkaProducer | None = None
        self._can_send = False
        self._targets: list[TopicPartition] = []

    @property
    def stale_seconds(self) -> float:
        """Workers write to the learner even with no events, so silence means a fault."""
        # With nothing after its snapshot, the learner's own clock is all there is to go by.
        heard_at = self._replica.written_at or (self.learner.tally.clock if self.learner else 0)
        return max(time.time() - heard_at / 1000, 0) if heard_at > 0 else 0.0

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            await asyncio.to_thread(warm_up, self._replica.settings)
            await self._connect(stack)
            jobs = self._replica.shadow(self._step), self._adopt(), self._keep_in_touch()
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    async def _connect(self, stack: AsyncExitStack) -> None:
        while True:
            try:
                await stack.enter_async_context(self._cluster)
                return
            except UnreachableError as error:
                if self.problem != _UNREACHABLE:
                    log.warning("%s; trying again until it answers", error)
                self.problem = _UNREACHABLE
                await asyncio.sleep(1)

    async def _step(self, learner: Learner, message: bytes) -> None:
        for _ in learner.step_in_slices(LearnerBatch.from_bytes(message), _SLICE_ROWS):
            await asyncio.sleep(0)

    async def _adopt(self) -> None:
        """While the replica has a problem, its learner is in another thread's hands."""
        while True:
            if self._replica.problem:
                self.problem = self._replica.problem
            else:
                self.learner = self._replica.machine
            await asyncio.sleep(0.1)

    async def _keep_in_touch(self) -> None:
        try:
            while True:
                try:
                    await self._watch_input()
                except TROUBLE as error:
                    if self.connected:
                        log.warning("Kafka does not answer (%r); the model grows stale", error)
                    self.connected, self.lag = False, None
                    await asyncio.sleep(1)
        finally:
            await self._stop_producer()

    async def _watch_input(self) -> None:
        """Find the app's input, which workers can change, and for a while measure the lag on it."""
        cluster = self._cluster
        async with AsyncExitStack() as stack:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                if (charter := await read_charter(cluster)) is None:
                    await cluster.create_inputs()
                partitions = await cluster.partitions(inputs_of(cluster, charter))
                target = topic_for_events(cluster, charter)
                self._targets = [each for each in partitions if each.topic == target]
                consumer = await stack.enter_async_context(cluster.consumer("read_uncommitted"))
                starts = await consumer.beginning_offsets(partitions)
            for _ in range(_LOOKS_AT_ONCE if charter else 1):
                async with asyncio.timeout(_PATIENCE_SECONDS / 2):
                    ends = await consumer.end_offsets(partitions)
                    if not self._can_send:
                        await self._start_producer()
                self.connected = True
                if charter and (learner := self.learner):
                    read = charter.starts | learner.tally.offsets
                    unread = (ends[p] - max(read.get(name_of(p), 0), starts[p]) for p in partitions)
                    self.lag = max(sum(unread), 0) + learner.tally.in_flight + learner.held_rows
                await asyncio.sleep(1)

    async def _start_producer(self) -> None:
        await self._stop_producer()
        self._producer = self._cluster.producer(linger_ms=2)
        await self._producer.start()
        self._can_send = True

    async def _stop_producer(self) -> None:
        if self._producer:
            await stop_producer(self._producer)

    async def submit(self, records: list[bytes], events: Events) -> None:
        producer = self._producer
        if not (self.connected and self._can_send and producer and self._targets):
            raise Unavailable(f"{_UNREACHABLE}; no event of this request was taken")
        topic, partition = random.choice(self._targets)
        sends = []
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                for number, record in enumerate(records, 1):
                    sends.append(await producer.send(topic, record, partition=partition))
                    if number % _SENDS_AT_ONCE == 0:
                        await asyncio.sleep(0)
                await asyncio.gather(*sends)
        except TROUBLE as error:
            # After an error of its own, an idempotent producer may refuse everything.
            if isinstance(error, KafkaError) and producer is self._producer:
                self._can_send = False
            raise Unavailable(
                "Kafka did not confirm the events; send them again, and those with an id count once"
            ) from None
