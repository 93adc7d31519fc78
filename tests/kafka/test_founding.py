"""What stops a worker before it can do harm. These run in the test's process, on a real broker."""

import msgspec
import pytest
from aiokafka import TopicPartition

from clicktide.errors import UserError
from clicktide.kafka.charter import propose
from clicktide.kafka.publish import prepare_topic
from clicktide.kafka.stages.shard import ShardStage
from tests.kafka.make_snapshot import SMALL, write


def test_a_worker_must_fit_the_app(kafka_app, tmp_path):
    app = kafka_app
    app.join()
    app.join("view_sample=0.5", "max_users=5000")
    for change, message in [
        ("shards=3", "shards = 1, not 3"),
        ("lateness=2h", "lateness = 3600s, not 7200s"),
        ("segments.count=7", "segments.count = 5, not 7"),
        (f"kafka.topics={app.topic('other')}", "the same --topic list"),
    ]:
        with pytest.raises(UserError, match=message):
            app.join(change)
    with pytest.raises(UserError, match="needs a new --app"):
        app.join(warm_start=tmp_path)

    app.join(f"kafka.topics={app.topic('other')}", "kafka.change_topics=true")
    assert app.call(prepare_topic) == app.topic("other")

    app.call(lambda cluster: cluster.delete([app.topic("checkpoints")]))
    app.wait_for(lambda: not app.call(lambda each: each.partitions([app.topic("checkpoints")])))
    with pytest.raises(UserError, match="checkpoints was deleted"):
        app.join()


def test_the_first_charter_holds(kafka_app):
    first = kafka_app.join()
    rival = msgspec.structs.replace(first, inputs=("other",), starts={"other:0": 5})
    assert kafka_app.call(lambda cluster: propose(cluster, rival)) == first


def test_existing_topics_that_would_lose_records_are_refused(kafka_app):
    kafka_app.create_topic("ctr", 1)
    kafka_app.create_topic("learner-inbox", 2, {"max.message.bytes": str(9 << 20)})
    with pytest.raises(UserError) as refusal:
        kafka_app.join()
    for part in ("ctr needs cleanup.policy=compact,max", "not 2", "inbox needs retention.ms=-1"):
        assert part in str(refusal.value)


def test_replication_that_the_cluster_cannot_give_is_refused(kafka_app):
    with pytest.raises(UserError, match=r"cannot create the topic .* replication"):
        kafka_app.join("kafka.replication=3")


def test_a_failed_warm_start_leaves_no_fresh_app_and_a_lost_snapshot_is_an_error(
    kafka_app, tmp_path
):
    app = kafka_app
    write(tmp_path)
    with pytest.raises(UserError, match="shards = 2, not 1"):
        app.join(warm_start=tmp_path)
    charter = app.join(*SMALL, warm_start=tmp_path)
    assert app.join(*SMALL, warm_start=tmp_path / "gone").snapshots == charter.snapshots

    async def recover_without_chunks(cluster):
        partition = TopicPartition(app.topic("shard-snapshots"), 0)
        await cluster.trim({partition: (await cluster.span(partition)).stop})
        await ShardStage(cluster, charter, 0).recover(None)

    with pytest.raises(UserError, match="shard-snapshots:0 is damaged"):
        app.call(recover_without_chunks, *SMALL)
