"""Owners, shadows and senders when things go wrong. These run in the test's process."""

import asyncio
import signal
from dataclasses import replace

import msgspec
import pytest
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from clicktide.errors import UserError
from clicktide.kafka import inbox, replica
from clicktide.kafka.checkpoints import Checkpoint, read_checkpoint
from clicktide.kafka.cluster import name_of
from clicktide.kafka.feed import Batch
from clicktide.kafka.host import Host
from clicktide.kafka.publish import prepare_topic, publish
from clicktide.kafka.replica import Replica
from clicktide.kafka.stages.intake import IntakeStage
from clicktide.kafka.stages.shard import ShardStage
from clicktide.kafka.status import RecentStats
from clicktide_core.events import Events
from clicktide_core.stream.intake import Intake
from clicktide_core.stream.messages import Mark, ShardBatch
from clicktide_core.stream.shard import Shard
from tests.kafka.make_snapshot import EVENTS, decoded

VIEW = b'{"type": "view", "ts": 1700000000000, "item": "a"}'


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.02)


async def send_to_shard(cluster, batch):
    async with cluster.sender() as producer:
        (value,) = inbox.split("s", batch.to_bytes())
        await producer.send_and_wait(cluster.topics.shard_inbox, value)


def first_intake(cluster, charter):
    partition = TopicPartition(cluster.topics.events, 0)
    roster = (name_of(partition),)
    return partition, IntakeStage(cluster, charter, partition, lambda: roster, RecentStats(cluster))


def first_shard(cluster):
    return TopicPartition(cluster.topics.shard_inbox, 0)


async def own_shard_and_stop(cluster, charter):
    host = Host(cluster, first_shard(cluster), ShardStage(cluster, charter, 0))
    host.stop()
    await host.run({})
    return await read_checkpoint(cluster, first_shard(cluster))


def test_a_former_owner_commits_nothing(kafka_app):
    charter = kafka_app.join()

    async def compete(cluster):
        owners = []
        for _ in range(2):
            partition, stage = first_intake(cluster, charter)
            host, feeds = Host(cluster, partition, stage), {}
            task = asyncio.create_task(host.run(feeds))
            await until(feeds.keys)
            owners.append((host, task, feeds[partition]))
        (_, former, former_feed), (host, task, feed) = owners
        former_feed.accept(Batch(partition, 0, 2, [0, 1], [b"a", b"b"], heard_at=1))
        with pytest.raises(KafkaError):
            await former
        feed.accept(Batch(partition, 0, 1, [0], [b"a"], heard_at=1))
        host.stop()
        await task
        return await read_checkpoint(cluster, partition)

    assert kafka_app.call(compete).offset == 1
    assert len(kafka_app.read("rejected")) == 1


def test_an_owner_that_is_overtaken_while_it_recovers_reports_no_damage(kafka_app):
    charter = kafka_app.join()

    async def overtake(cluster):
        class Paused(ShardStage):
            async def recover(self, checkpoint):
                successor = await own_shard_and_stop(cluster, charter)
                await self._trim(successor.snapshot)
                return await super().recover(checkpoint)

        await own_shard_and_stop(cluster, charter)
        await Host(cluster, first_shard(cluster), Paused(cluster, charter, 0)).run({})

    with pytest.raises(UserError, match="ProducerFenced"):
        kafka_app.call(overtake)


def test_input_that_was_deleted_unread_is_skipped_only_on_request(kafka_app):
    charter = kafka_app.join("kafka.partitions=1")
    kafka_app.send([VIEW] * 5)

    async def recover(cluster):
        partition, stage = first_intake(cluster, charter)
        await cluster.trim({partition: 4})
        return await stage.recover(Checkpoint(2, Intake(cluster.settings, "").snapshot()))

    with pytest.raises(UserError, match="read up to offset 2, but now holds 4 to 5"):
        kafka_app.call(recover)
    assert kafka_app.call(recover, "kafka.skip_deleted_input=true") == 4


def test_an_inbox_that_reads_differently_a_second_time_is_an_error(kafka_app):
    """As it might under another version of the code."""
    charter = kafka_app.join()
    batch = ShardBatch(Mark("s", ("s",), EVENTS[-1]["ts"]), decoded(EVENTS))

    async def recover(cluster):
        first = ShardStage(cluster, charter, 0)
        await first.recover(None)
        await send_to_shard(cluster, batch)
        note = {"clock": batch.mark.clock, "counts": {"views": 1}}
        checkpoint = msgspec.structs.replace(first.checkpoint(1), note=note)
        await ShardStage(cluster, charter, 0).recover(checkpoint)

    with pytest.raises(UserError, match="gave other counts"):
        kafka_app.call(recover)


def test_a_shadow_takes_up_the_owners_new_settings(kafka_app, monkeypatch):
    monkeypatch.setattr(replica, "LOOK_EVERY", 0.05)
    charter = kafka_app.join()

    async def follow(cluster):
        async def own_and_stop(view_sample):
            cluster.settings = replace(cluster.settings, view_sample=view_sample)
            await own_shard_and_stop(cluster, charter)

        await own_and_stop(0.5)
        shadow = Replica(cluster, first_shard(cluster), Shard, lambda *_: None)
        following = asyncio.create_task(shadow.shadow())
        await until(lambda: not shadow.problem)
        assert shadow.settings.view_sample == 0.5
        await own_and_stop(0.25)
        async with asyncio.timeout(120):
            while shadow.settings.view_sample != 0.25:
                await send_to_shard(cluster, ShardBatch(Mark("s", ("s",), 0), Events()))
        following.cancel()

    kafka_app.call(follow)


def test_publishing_ends_with_a_message_when_the_broker_falls_silent(kafka_app, broker):
    async def send(cluster):
        def chunks():
            yield [(0, None, VIEW)] * 3
            cluster.timeout = 0.1
            broker.process.send_signal(signal.SIGSTOP)
            yield [(0, None, VIEW)]

        await publish(cluster, await prepare_topic(cluster), chunks())

    try:
        with pytest.raises(UserError, match="took the first 3 records"):
            kafka_app.call(send)
    finally:
        broker.process.send_signal(signal.SIGCONT)
