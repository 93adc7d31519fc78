"""Plain access to the Kafka cluster, outside the consumer group: topics, offsets and records."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from clicktide.errors import UserError
from clicktide.kafka import security
from clicktide.kafka.topics import LARGEST_RECORD, Layout, Topics
from clicktide.settings import Settings

T = TypeVar("T")

# What a broker that is away or busy can cause. A fenced producer calls its next send illegal.
TROUBLE = (errors.KafkaError, errors.IllegalOperation, TimeoutError, ConnectionError)
FLUSH_WITHIN = 2.0  # seconds


class UnreachableError(UserError):
    pass


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


def partition_named(name: str) -> TopicPartition:
    topic, _, number = name.rpartition(":")
    return TopicPartition(topic, int(number))


async def stop_producer(producer: AIOKafkaProducer) -> None:
    """aiokafka's own stop waits as long as the broker is away, and leaks if it is cancelled."""
    await asyncio.wait([asyncio.create_task(producer.stop())], timeout=FLUSH_WITHIN)


class Cluster:
    """Use it with `async with`. Every client of the app connects with its `connection`."""

    def __init__(self, settings: Settings) -> None:
        if not settings.broker:
            raise UserError("name the Kafka broker, with --broker HOST:PORT or CLICKTIDE_BROKER")
        self.settings = settings
        self.topics = Topics(settings)
        self.timeout = settings.kafka.timeout.total_seconds()
        self.servers = [server.strip() for server in settings.broker.split(",")]
        for server in self.servers:
            host, _, port = server.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
                raise UserError(f"a broker is given as HOST:PORT, not {server!r}")
        self.connection: dict[str, Any] = {
            "bootstrap_servers": self.servers,
            "client_id": settings.app,
            "request_timeout_ms": int(self.timeout * 1000),
            **security.client_options(settings.kafka),
        }

    async def __aenter__(self) -> Self:
        self._admin = AIOKafkaAdminClient(**self.connection)
        try:
            await self._admin.start()
        except TROUBLE:
            await self._admin.close()
            why = await security.diagnose(self.servers[0], self.settings.kafka)
            raise UnreachableError(f"cannot reach Kafka at {self.settings.broker}: {why}") from None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._admin.close()

    async def partitions(self, topics: Iterable[str]) -> list[TopicPartition]:
        """Of those topics that exist. Asking for them by name could create them."""
        wanted = set(topics)
        return sorted(
            TopicPartition(topic["topic"], partition["partition"])
            for topic in await self._admin.describe_topics()
            if topic["topic"] in wanted
            for partition in topic["partitions"]
        )

    async def broker_count(self) -> int:
        return len((await self._admin.describe_cluster())["brokers"])

    async def is_reachable(self, within: float) -> bool:
        try:
            await asyncio.wait_for(self._admin.describe_topics([]), within)
        except TROUBLE:
            return False
        return True

    async def replication(self) -> dict[str, int]:
        """By topic, the fewest copies that one of its partitions has."""
        return {
            topic["topic"]: min((len(each["replicas"]) for each in topic["partitions"]), default=0)
            for topic in await self._admin.describe_topics()
        }

    async def configs(self, topics: Iterable[str]) -> dict[str, dict[str, str]]:
        """The settings of those topics that this client is allowed to describe."""
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics]
        return {
            name: {entry[0]: entry[1] for entry in entries}
            for response in await self._admin.describe_configs(resources)
            for code, _, _, name, entries in response.resources
            if not code
        }

    async def create(self, layouts: Mapping[str, Layout]) -> None:
        """Create the topics that are missing, and wait until the cluster shows them."""
        missing = layouts.keys() - {each.topic for each in await self.partitions(layouts)}
        if not missing:
            return
        requests = []
        for name in sorted(missing):
            request = NewTopic(name, layouts[name].partitions, 1, None, layouts[name].config)
            # The constructor refuses -1, which asks the broker for its default.
            request.replication_factor = self.settings.kafka.replication
            requests.append(request)
        response = await self._admin.create_topics(requests)
        for name, code, message in response.topic_errors:
            if code and errors.for_code(code) is not errors.TopicAlreadyExistsError:
                raise UserError(f"cannot create the topic {name}: {message}")
        async with asyncio.timeout(self.timeout):
            while missing - {each.topic for each in await self.partitions(missing)}:
                await asyncio.sleep(0.1)

    async def create_inputs(self) -> None:
        await self.create(
            dict.fromkeys(self.topics.inputs, Layout(self.settings.kafka.partitions, {}))
        )

    async def delete(self, topics: Iterable[str]) -> None:
        """Those that do not exist are skipped."""
        if existing := {each.topic for each in await self.partitions(topics)}:
            await self._admin.delete_topics(sorted(existing))

    async def trim(self, before: Mapping[TopicPartition, int]) -> None:
        await self._admin.delete_records({p: RecordsToDelete(at) for p, at in before.items()})

    def producer(self, compression: str | None = "snappy", **options: Any) -> AIOKafkaProducer:
        return AIOKafkaProducer(
            **self.connection,
            enable_idempotence=True,
            retry_backoff_ms=25,  # a transaction often has to wait for the last one's markers
            compression_type=compression,
            max_batch_size=256 * 1024,
            max_request_size=LARGEST_RECORD,
            **options,
        )

    @asynccontextmanager
    async def sender(self, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
        """A started producer. Give each send a deadline, since aiokafka retries for ever."""
        producer = self.producer(**options)
        try:
            async with asyncio.timeout(self.timeout):
                await producer.start()
            yield producer
        finally:
            await stop_producer(producer)

    @asynccontextmanager
    async def consumer(self, isolation: str = "read_committed") -> AsyncIterator[AIOKafkaConsumer]:
        consumer = AIOKafkaConsumer(
            **self.connection,
            isolation_level=isolation,
            auto_offset_reset="none",
            fetch_max_wait_ms=100,
            max_partition_fetch_bytes=LARGEST_RECORD,
        )
        try:
            await consumer.start()
            yield consumer
        finally:
            await consumer.stop()

    async def spans(
        self, partitions: list[TopicPartition], isolation: str = "read_uncommitted"
    ) -> dict[TopicPartition, range]:
        """The offsets that each partition holds, by default with those of open transactions."""
        async with self.consumer(isolation) as consumer:
            starts = await consumer.beginning_offsets(partitions)
            ends = await consumer.end_offsets(partitions)
        return {each: range(starts[each], ends[each]) for each in partitions}

    async def span(self, partition: TopicPartition) -> range:
        return (await self.spans([partition]))[partition]

    async def read(
        self, partition: TopicPartition, start: int, stop: int | None
    ) -> AsyncGenerator[list[ConsumerRecord], None]:
        """The committed records before `stop`, or for ever. It waits for open transactions."""
        if stop is not None and start >= stop:
            return
        clock = asyncio.get_running_loop().time
        async with self.consumer() as consumer:
            consumer.assign([partition])
            consumer.seek(partition, start)
            position, moved_at = start, clock()
            while stop is None or position < stop:
                records = (await consumer.getmany(timeout_ms=100)).get(partition, [])
                if records := [each for each in records if stop is None or each.offset < stop]:
                    yield records
                if (reached := await consumer.position(partition)) > position:
                    position, moved_at = reached, clock()
                elif stop is not None and clock() > moved_at + self.timeout:
                    raise TimeoutError(f"reading {name_of(partition)} has stalled")

    async def latest(self, topic: str, key: str, *, settled: bool = False) -> bytes | None:
        """A key's last committed value in a topic of one partition.

        With `settled`, it first waits for the transactions that are open now, behind which a newer
        value could be hidden.
        """
        partition = TopicPartition(topic, 0)
        isolation = "read_uncommitted" if settled else "read_committed"
        span = (await self.spans([partition], isolation))[partition]
        stop, window = span.stop, 64
        while stop > span.start:
            start = max(stop - window, span.start)
            values: list[bytes | None] = [
                record.value
                async for records in self.read(partition, start, stop)
                for record in records
                if record.key == key.encode()
            ]
            if values:
                return values[-1]
            stop, window = start, window * 8
        return None


def with_cluster(settings: Settings, job: Callable[[Cluster], Awaitable[T]]) -> T:
    """Run a short job, and turn trouble with Kafka into one line."""

    async def run() -> T:
        async with Cluster(settings) as cluster:
            return await job(cluster)

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        return asyncio.run(run())
    except TROUBLE as error:
        raise UserError(f"Kafka at {settings.broker} failed: {error!r}") from None
