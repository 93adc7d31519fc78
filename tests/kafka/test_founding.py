"""What stops a worker before it can do harm. These run in the test's process, on a real broker."""

import asyncio

import msgspec
import pytest
from aiokafka import TopicPartition

from clicktide.errors import UserError
from clicktide.kafka import inbox
from clicktide.kafka.charter import input_topics, propose
from clicktide.kafka.cluster import with_cluster
from clicktide.kafka.founding import prepare
from clicktide.kafka.stages.shard import ShardStage
from clicktide.settings import load_settings
from clicktide_core.stream.messages import Mark, ShardBatch
from tests.kafka.make_snapshot import EVENTS, SMALL, decoded, write


def run(app, job, *changes):
    return with_cluster(load_settings(None, changes, {"broker": app.address, "app": app.name}), job)


def join(app, *changes, warm_start=None):
    return run(app, lambda cluster: prepare(cluster, "earliest", warm_start), *changes)


def test_a_worker_must_fit_the_app(kafka_app, tmp_path):
    app = kafka_app
    join(app)
    join(app, "view_sample=0.5", "max_users=5000")
    for change, message in [
        ("shards=3", "shards = 1, not 3"),
        ("lateness=2h", "lateness = 3600s, not 7200s"),
        ("segments.count=7", "segments.count = 5, not 7"),
        (f"kafka.topics={app.topic('other')}", "the same --topic list"),
    ]:
        with pytest.raises(UserError, match=message):
            join(app, change)
    with pytest.raises(UserError, match="needs a new --app"):
        join(app, warm_start=tmp_path)

    join(app, f"kafka.topics={app.topic('other')}", "kafka.change_topics=true")
    assert run(app, input_topics) == (app.topic("other"),)

    run(app, lambda cluster: cluster.delete([app.topic("checkpoints")]))
    app.wait_for(lambda: not run(app, lambda each: each.partitions([app.topic("checkpoints")])))
    with pytest.raises(UserError, match="checkpoints was deleted"):
        join(app)


def test_the_first_charter_holds(kafka_app):
    first = join(kafka_app)
    rival = msgspec.structs.replace(first, inputs=("other",), starts={"other:0": 5})
    assert run(kafka_app, lambda cluster: propose(cluster, rival)) == first


def test_existing_topics_that_would_lose_records_are_refused(kafka_app):
    kafka_app.create_topic("ctr", 1)
    kafka_app.create_topic("learner-inbox", 2, {"max.message.bytes": str(9 << 20)})
    with pytest.raises(UserError) as refusal:
        join(kafka_app)
    for part in ("ctr needs cleanup.policy=compact,max", "not 2", "inbox needs retention.ms=-1"):
        assert part in str(refusal.value)


def test_replication_that_the_cluster_cannot_give_is_refused(kafka_app):
    with pytest.raises(UserError, match=r"cannot create the topic .* replication"):
        join(kafka_app, "kafka.replication=3")


def test_a_failed_warm_start_leaves_no_fresh_app_and_a_lost_snapshot_is_an_error(
    kafka_app, tmp_path
):
    app = kafka_app
    write(tmp_path)
    with pytest.raises(UserError, match="shards = 2, not 1"):
        join(app, warm_start=tmp_path)
    charter = join(app, *SMALL, warm_start=tmp_path)
    assert join(app, *SMALL, warm_start=tmp_path / "gone").snapshots == charter.snapshots

    async def recover_without_chunks(cluster):
        partition = TopicPartition(app.topic("shard-snapshots"), 0)
        await cluster.trim({partition: (await cluster.span(partition)).stop})
        await ShardStage(cluster, charter, 0).recover(None)

    with pytest.raises(UserError, match="shard-snapshots:0 is damaged"):
        run(app, recover_without_chunks, *SMALL)


def test_an_inbox_that_reads_differently_a_second_time_is_an_error(kafka_app):
    """As it might under another version of the code."""
    charter = join(kafka_app)
    batch = ShardBatch(Mark("s", ("s",), EVENTS[-1]["ts"]), decoded(EVENTS))

    async def recover(cluster):
        first = ShardStage(cluster, charter, 0)
        await first.recover(None)
        async with cluster.producer() as producer:
            (value,) = inbox.split("s", batch.to_bytes())
            await asyncio.wait_for(producer.send_and_wait(cluster.topics.shard_inbox, value), 60)
        note = {"clock": batch.mark.clock, "counts": {"views": 1}}
        checkpoint = msgspec.structs.replace(first.checkpoint(1), note=note)
        await ShardStage(cluster, charter, 0).recover(checkpoint)

    with pytest.raises(UserError, match="gave other counts"):
        run(kafka_app, recover)
