"""The worker: a Faust app whose agents feed a host for each partition that the group assigns it."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

import faust
from aiohttp import web
from aiokafka import TopicPartition
from faust.types import TP

from clicktide import monitoring
from clicktide.errors import UserError
from clicktide.kafka import metrics
from clicktide.kafka.assignor import StickyAssignor
from clicktide.kafka.charter import Charter, read_charter
from clicktide.kafka.cluster import TROUBLE, Cluster, UnreachableError, name_of
from clicktide.kafka.feed import Batch
from clicktide.kafka.founding import Start, check_inputs, prepare
from clicktide.kafka.host import Host
from clicktide.kafka.rehearsal import rehearse
from clicktide.kafka.stage import Reading, Stage, compute
from clicktide.kafka.stages.intake import IntakeStage
from clicktide.kafka.stages.learner import LearnerStage
from clicktide.kafka.stages.shard import ShardStage
from clicktide.kafka.status import RecentStats
from clicktide.kafka.transport import BatchApp, BatchConsumer, BatchSchema
from clicktide.settings import Settings

log = logging.getLogger(__name__)

SAVE_WITHIN = 20.0  # seconds, for the hosts' last snapshots
LEAVE_WITHIN = 3.0  # for each other step of a stop
RETRY_AFTER = 2.0
WATCH_EVERY = 5.0  # seconds between looks at the broker, and how long it has to answer


async def run_worker(
    settings: Settings, start: Start = "earliest", warm_start: Path | None = None
) -> None:
    """Work until SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    worker: Worker | None = None
    problem, is_reachable = "connecting to Kafka", False

    async def work() -> None:
        nonlocal worker, problem, is_reachable
        while not stop.is_set():
            try:
                async with Cluster(settings) as cluster:
                    is_reachable = True
                    charter = await prepare(cluster, start, warm_start)
                    problem = "loading the kernels, which the first time takes a minute or two"
                    log.info(problem)
                    await compute(rehearse, settings)
                    worker = Worker(cluster, charter)
                    await worker.run(stop)
                    return
            except UnreachableError as error:
                problem = str(error)
            except TROUBLE as error:
                problem = f"Kafka at {settings.broker} failed: {error!r}"
            worker, is_reachable = None, False
            log.warning("%s; trying again", problem)
            await _wait(stop, RETRY_AFTER)

    async with _listening(
        settings,
        ready=lambda: worker.problem() if worker else problem,
        read=lambda: worker.readings() if worker else [Reading("broker_reachable", is_reachable)],
    ):
        working, stopped = asyncio.create_task(work()), asyncio.create_task(stop.wait())
        await asyncio.wait([working, stopped], return_when=asyncio.FIRST_COMPLETED)
        if not worker:
            working.cancel()  # it has nothing to commit, and may be waiting for a silent broker
        with suppress(asyncio.CancelledError):
            await working
    log.info("stopped")


@asynccontextmanager
async def _listening(
    settings: Settings, ready: monitoring.Probe, read: Callable[[], Iterable[Reading]]
) -> AsyncIterator[None]:
    host, port = settings.monitor.host, settings.monitor.port
    app = web.Application()
    monitoring.add_routes(app, metrics.worker_registry(read), ready=ready)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        if port is not None:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise UserError(f"cannot listen on {host}:{port}: {error.strerror}") from None
            log.info("metrics and probes are on http://%s:%d", host, runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


def _credentials(cluster: Cluster) -> faust.SASLCredentials | faust.SSLCredentials | None:
    settings, tls = cluster.settings.kafka, cluster.connection.get("ssl_context")
    if settings.sasl_mechanism:
        return faust.SASLCredentials(
            username=settings.sasl_username,
            password=settings.sasl_password,
            mechanism=settings.sasl_mechanism,
            ssl_context=tls,
        )
    return faust.SSLCredentials(tls) if tls else None


def _build_app(cluster: Cluster) -> BatchApp:
    session = cluster.settings.kafka.session_timeout.total_seconds()
    app = BatchApp(
        cluster.settings.app,
        broker=[f"kafka://{server}" for server in cluster.servers],
        loop=asyncio.get_running_loop(),
        broker_client_id=cluster.settings.app,
        broker_credentials=_credentials(cluster),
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
    app.sticky_assignor = StickyAssignor(cluster.topics)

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
    def __init__(self, cluster: Cluster, charter: Charter) -> None:
        self._cluster = cluster
        self._charter = charter
        self._app = _build_app(cluster)
        self._app.on_partitions_assigned.connect(cast(Any, self._on_assigned))
        self._consumer = cast(BatchConsumer, self._app.consumer)
        self._hosts: dict[TopicPartition, tuple[Host, asyncio.Task[None]]] = {}
        self._roster: tuple[str, ...] = ()
        self._stats = RecentStats(cluster)
        self._must_rejoin = False
        self._is_reachable = True
        self._is_stopping = False
        self._ends: dict[TopicPartition, int] = {}
        self._taking_up: asyncio.Task[None] | None = None

    def problem(self) -> str | None:
        """Why it is not ready. One that has joined and has no partition is a ready standby."""
        if not self._is_reachable:
            return f"cannot reach Kafka at {self._cluster.settings.broker}"
        if not self._roster:
            return "joining the group"
        behind = [name_of(each) for each, (host, _) in self._hosts.items() if host.offset is None]
        return f"recovering {', '.join(sorted(behind))}" if behind else None

    def readings(self) -> Iterator[Reading]:
        yield Reading("broker_reachable", self._is_reachable)
        for partition, (host, _) in self._hosts.items():
            labels = {"stage": host.stage.name, "partition": name_of(partition)}
            yield Reading("recovering", host.offset is None, labels)
            yield Reading("paused", host.is_waiting, labels)
            if host.offset is not None and partition in self._ends:
                yield Reading("lag_records", max(self._ends[partition] - host.offset, 0), labels)
            for each in host.stage.readings():
                yield each._replace(labels={**labels, **each.labels})

    async def run(self, stop: asyncio.Event) -> None:
        starting = asyncio.create_task(self._app.start())
        watching = asyncio.create_task(self._watch())
        try:
            while not stop.is_set():
                for task in (starting, watching):
                    if task.done():
                        task.result()
                await self._supervise()
                await _wait(stop, 1)
            await self._stop_hosts()
        finally:
            self._is_stopping = True  # a late assignment must start no host, which would fence
            starting.cancel()
            watching.cancel()
            for _, task in self._hosts.values():
                task.cancel()
            await self._hosts_done(LEAVE_WITHIN)
            await asyncio.wait([asyncio.create_task(self._app.stop())], timeout=LEAVE_WITHIN)

    async def _stop_hosts(self) -> None:
        """Let each commit and save. One that cannot is recovered as it would be after a kill."""
        log.info("stopping")
        self._is_stopping = True
        for host, task in self._hosts.values():
            host.stop()
            if host.offset is None:
                task.cancel()
        if await self._cluster.is_reachable(LEAVE_WITHIN):
            await self._hosts_done(SAVE_WITHIN)
        for partition, (_, task) in self._hosts.items():
            if not task.done() or (not task.cancelled() and task.exception()):
                log.warning(
                    "%s was not saved, so its next owner has more to read", name_of(partition)
                )

    async def _hosts_done(self, timeout: float) -> None:
        if tasks := [task for _, task in self._hosts.values()]:
            await asyncio.wait(tasks, timeout=timeout)

    async def _supervise(self) -> None:
        """Faust can crash and leave the process alive, so that is looked for here."""
        if self._taking_up and self._taking_up.done():
            self._taking_up.result()
        if self._app.crashed:
            if isinstance(reason := self._app.crash_reason, TROUBLE):
                raise reason
            raise UserError(f"the Kafka consumer failed: {reason!r}")
        for partition, (_, task) in list(self._hosts.items()):
            if task.done():
                del self._hosts[partition]
                try:
                    task.result()
                except TROUBLE as error:
                    name = name_of(partition)
                    log.warning("giving up %s: %r", name, error, extra={"partition": name})
                    metrics.GIVEN_UP.inc()
                    self._must_rejoin = True
        if self._must_rejoin:
            # Only the group may hand a partition back: a new producer would fence its next owner.
            self._must_rejoin = False
            await self._consumer.rejoin()

    async def _watch(self) -> None:
        """The clients retry in silence, so this says when the broker is away. It reads lag too."""
        broker = self._cluster.settings.broker
        while True:
            await asyncio.sleep(WATCH_EVERY)
            was_reachable = self._is_reachable
            self._is_reachable = await self._cluster.is_reachable(WATCH_EVERY)
            if not self._is_reachable:
                log.warning("cannot reach Kafka at %s; trying again", broker)
                self._consumer.polled_at = time.monotonic()
                continue
            if not was_reachable:
                log.info("Kafka at %s is back", broker)
            if (silence := time.monotonic() - self._consumer.polled_at) > 4 * self._cluster.timeout:
                raise UserError(f"could not join the group for {silence:.0f} s")
            if self._cluster.settings.monitor.port is not None and self._hosts:
                with suppress(*TROUBLE):
                    spans = await self._cluster.spans(list(self._hosts))
                    self._ends = {each: span.stop for each, span in spans.items()}

    async def _on_assigned(self, _app: object, assigned: Iterable[TP], **_: object) -> None:
        """A partition that stays keeps its host. Had it another owner meanwhile, a commit fails."""
        partitions = {TopicPartition(*each) for each in assigned}
        for partition in self._hosts.keys() - partitions:
            self._hosts.pop(partition)[1].cancel()
        # aiokafka sends no heartbeat until this returns, so a wait here could end the session.
        if self._taking_up:
            self._taking_up.cancel()
        self._taking_up = asyncio.create_task(self._take_up(partitions))

    async def _take_up(self, partitions: set[TopicPartition]) -> None:
        try:
            check_inputs(self._cluster, await read_charter(self._cluster) or self._charter)
            inputs = await self._cluster.partitions(self._cluster.topics.inputs)
        except TROUBLE:
            self._must_rejoin = True
            return
        if self._is_stopping:
            return
        self._roster = tuple(map(name_of, inputs))
        names = sorted(map(name_of, partitions))
        log.info("assigned %s", ", ".join(names) or "nothing", extra={"partitions": names})
        for partition in partitions - self._hosts.keys():
            host = Host(self._cluster, partition, self._stage(partition))
            self._hosts[partition] = host, asyncio.create_task(host.run(self._consumer.feeds))

    def _stage(self, partition: TopicPartition) -> Stage:
        if partition.topic == self._cluster.topics.learner_inbox:
            return LearnerStage(self._cluster, self._charter)
        if partition.topic == self._cluster.topics.shard_inbox:
            return ShardStage(self._cluster, self._charter, partition.partition)
        return IntakeStage(
            self._cluster, self._charter, partition, lambda: self._roster, self._stats
        )
