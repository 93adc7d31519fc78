"""The worker: a Faust app whose agents feed a host for each partition that the group assigns it."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterable, Iterable
from contextlib import suppress
from typing import Any, cast

from aiokafka import TopicPartition
from faust.types import TP

from clicktide.errors import UserError
from clicktide.kafka.cluster import TROUBLE, Cluster, UnreachableError, name_of
from clicktide.kafka.feed import Batch
from clicktide.kafka.host import Host
from clicktide.kafka.stage import Stage
from clicktide.kafka.stages.intake import IntakeStage, Start, record_start
from clicktide.kafka.stages.learner import LearnerStage
from clicktide.kafka.stages.shard import ShardStage
from clicktide.kafka.transport import BatchApp, BatchConsumer, BatchSchema
from clicktide.settings import Settings

log = logging.getLogger(__name__)

STOP_WITHIN = 5.0  # seconds, for the hosts and then again for Faust
RETRY_AFTER = 2.0


async def run_worker(settings: Settings, start: Start = "earliest") -> None:
    """Work until SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    while not stop.is_set():
        try:
            async with Cluster(settings) as cluster:
                await _prepare(cluster, start)
                await Worker(cluster).run(stop)
        except UnreachableError as error:
            log.warning("%s; trying again", error)
        except TROUBLE as error:
            log.warning("Kafka at %s failed: %r; trying again", settings.broker, error)
        await _wait(stop, RETRY_AFTER)


async def _prepare(cluster: Cluster, start: Start) -> None:
    shards = len(await cluster.partitions([cluster.topics.shard_inbox]))
    if shards not in (0, cluster.settings.shards):
        raise UserError(
            f"the app {cluster.settings.app!r} was created with shards = {shards}, not "
            f"{cluster.settings.shards}; go back to that setting, or start a new --app"
        )
    await cluster.create(cluster.topics.own)
    await cluster.create_inputs()
    await record_start(cluster, start)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


def _build_app(cluster: Cluster) -> BatchApp:
    session = cluster.settings.kafka.session_timeout.total_seconds()
    app = BatchApp(
        cluster.settings.app,
        broker=[f"kafka://{server}" for server in cluster.servers],
        loop=asyncio.get_running_loop(),
        broker_client_id=cluster.settings.app,
        broker_session_timeout=session,
        broker_heartbeat_interval=session / 6,
        broker_request_timeout=max(cluster.timeout, session) + 5,
        broker_rebalance_timeout=cluster.timeout,
        consumer_auto_offset_reset="none",
        consumer_max_fetch_size=4 << 20,
        consumer_metadata_max_age_ms=10_000,  # how soon a new input partition is noticed
        stream_buffer_maxsize=4,
        stream_recovery_delay=0,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )

    async def deliver(batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            cast(BatchConsumer, app.consumer).deliver(batch)

    topics = cluster.topics
    inboxes = {
        "intake": topics.inputs,
        "shard": [topics.shard_inbox],
        "learner": [topics.learner_inbox],
    }
    for name, inbox in inboxes.items():
        app.agent(app.topic(*inbox, schema=BatchSchema(), acks=False), name=name)(deliver)
    return app


class Worker:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._app = _build_app(cluster)
        self._app.on_partitions_assigned.connect(cast(Any, self._on_assigned))
        self._consumer = cast(BatchConsumer, self._app.consumer)
        self._hosts: dict[TopicPartition, tuple[Host, asyncio.Task[None]]] = {}
        self._roster: tuple[str, ...] = ()
        self._must_rejoin = False

    async def run(self, stop: asyncio.Event) -> None:
        starting = asyncio.create_task(self._app.start())
        try:
            while not stop.is_set():
                if starting.done():
                    starting.result()
                await self._supervise()
                await _wait(stop, 1)
            for host, _ in self._hosts.values():
                host.stop()
            await self._hosts_done()
        finally:
            starting.cancel()
            for _, task in self._hosts.values():
                task.cancel()
            await self._hosts_done()
            await asyncio.wait([asyncio.create_task(self._app.stop())], timeout=STOP_WITHIN)

    async def _hosts_done(self) -> None:
        if tasks := [task for _, task in self._hosts.values()]:
            await asyncio.wait(tasks, timeout=STOP_WITHIN)

    async def _supervise(self) -> None:
        """Faust can crash or hang and leave the process alive, so both are looked for here."""
        if self._app.crashed:
            raise UserError(f"the Kafka consumer failed: {self._app.crash_reason!r}")
        for partition, (_, task) in list(self._hosts.items()):
            if task.done():
                del self._hosts[partition]
                try:
                    task.result()
                except TROUBLE as error:
                    log.warning("giving up %s: %r", name_of(partition), error)
                    self._must_rejoin = True
        if self._must_rejoin:
            # Only the group may hand a partition back: a new producer would fence its next owner.
            self._must_rejoin = False
            await self._consumer.rejoin()
        silence = time.monotonic() - self._consumer.polled_at
        if silence > self._cluster.timeout:
            try:
                await self._cluster.partitions([])
            except TROUBLE:
                log.warning("cannot reach Kafka at %s; trying again", self._cluster.settings.broker)
                self._consumer.polled_at = time.monotonic()
            else:
                if silence > 4 * self._cluster.timeout:
                    raise UserError(f"could not join the group for {silence:.0f} s")

    async def _on_assigned(self, _app: object, assigned: Iterable[TP], **_: object) -> None:
        """A partition that stays keeps its host. Had it another owner meanwhile, a commit fails."""
        partitions = {TopicPartition(*each) for each in assigned}
        for partition in self._hosts.keys() - partitions:
            self._hosts.pop(partition)[1].cancel()
        try:
            inputs = await self._cluster.partitions(self._cluster.topics.inputs)
        except TROUBLE:
            self._must_rejoin = True
            return
        self._roster = tuple(map(name_of, inputs))
        for partition in partitions - self._hosts.keys():
            host = Host(self._cluster, partition, self._stage(partition))
            self._hosts[partition] = host, asyncio.create_task(host.run(self._consumer.feeds))

    def _stage(self, partition: TopicPartition) -> Stage:
        if partition.topic == self._cluster.topics.learner_inbox:
            return LearnerStage(self._cluster)
        if partition.topic == self._cluster.topics.shard_inbox:
            return ShardStage(self._cluster, partition.partition)
        return IntakeStage(self._cluster, partition, lambda: self._roster)
