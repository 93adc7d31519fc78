"""The parts of the worker that need no broker."""

import asyncio
import json
import logging
import random

import pytest
from aiokafka import TopicPartition

from clicktide.errors import UserError
from clicktide.kafka import inbox
from clicktide.kafka.assignor import share_out
from clicktide.kafka.charter import Charter
from clicktide.kafka.cluster import Cluster, with_cluster
from clicktide.kafka.feed import Batch, Feed
from clicktide.kafka.stages.intake import IntakeStage
from clicktide.kafka.status import RecentStats, read_status
from clicktide.kafka.topics import LARGEST_RECORD
from clicktide.monitoring import JsonFormatter
from clicktide.outputs.topics import Publisher, rejection
from clicktide.settings import Settings
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.messages import ShardBatch
from deploy.kafka.broker import free_port

INPUTS, SHARDS = [f"in:{n}" for n in range(12)], [f"shard:{n}" for n in range(4)]


def deal(members, before):
    owners = {name: member for member, names in before.items() for name in names}
    after = share_out(members, owners, INPUTS, SHARDS, ["learner"])
    assert sorted(name for names in after.values() for name in names) == sorted(
        [*INPUTS, *SHARDS, "learner"]
    )
    return {member: set(names) for member, names in after.items()}


def test_workers_that_join_and_leave_move_little_state_and_never_the_learner():
    held = deal(["m"], {})
    for newcomer in "azb":
        before, held = held, deal([*held, newcomer], held)
        assert "learner" in held["m"]
        assert sum(len((held[member] - before[member]) & set(SHARDS)) for member in before) <= 1
        assert held[newcomer]
    assert sorted(len(names & set(SHARDS)) for names in held.values()) == [0, 1, 1, 2]
    assert not held["m"] & set(SHARDS)
    assert deal(list(held), held) == held
    before, held = held, deal(["a", "m", "z"], held)
    assert all(before[member] - set(INPUTS) <= held[member] for member in held)


def test_a_message_in_another_format_is_refused():
    with pytest.raises(UserError, match="not in format 1"):
        list(inbox.Assembler().messages([b"2 a:0\n.message"]))


def test_a_log_line_is_one_json_object_with_its_fields():
    record = logging.makeLogRecord({"msg": "two\nlines: %d", "args": (1,), "partition": "t:0"})
    line = JsonFormatter().format(record)
    assert "\n" not in line
    assert json.loads(line).items() >= {"message": "two\nlines: 1", "partition": "t:0"}.items()


def test_interleaved_messages_come_out_whole_across_a_snapshot():
    large, other = (random.Random(seed).randbytes(2 * inbox.PART_BYTES) for seed in (1, 2))
    a, b = list(inbox.split("a:0", large)), list(inbox.split("b:0", other + b"\n"))
    first, second = inbox.Assembler(), inbox.Assembler()
    assert list(first.messages([a[0], b[0], b[1]])) == []
    second.restore(unpack(pack(first.snapshot())))
    assert list(second.messages([a[1], b[2]])) == [large, other + b"\n"]


def test_a_feed_takes_no_batch_twice_and_none_after_a_gap():
    partition = TopicPartition("t", 0)
    feed = Feed(partition, 10)
    for start, end in [(10, 12), (10, 12), (15, 16), (12, 15)]:
        feed.accept(Batch(partition, start, end, [start], [b"x"]))
    batch = asyncio.run(feed.take(not_before=0))
    assert (batch.offsets, feed.position) == ([10, 12], 15)


def test_records_that_wait_through_a_rebalance_are_still_counted():
    """The first fetch after a rebalance is empty, and has no time."""
    partition, cluster = TopicPartition("t", 0), Cluster(Settings(broker="127.0.0.1:1"))
    feed = Feed(partition, 0)
    view = b'{"type": "view", "ts": 1700000000000, "item": "a"}'
    feed.accept(Batch(partition, 0, 1, [0], [view], heard_at=1_700_000_000_000))
    feed.accept(Batch(partition, 1, 1))
    stage = IntakeStage(
        cluster, Charter(("t",), {}), partition, lambda: ("t:0",), RecentStats(cluster)
    )
    (record,) = asyncio.run(stage.step(asyncio.run(feed.take(not_before=0))))
    (message,) = inbox.Assembler().messages([record.value])
    assert len(ShardBatch.from_bytes(message).events) == 1


def test_the_next_owner_deletes_ctr_keys_that_are_gone():
    learner = Learner(Settings())
    report = {"kept": {"n": 1}, "gone": {"n": 2}}
    learner.audience.ctr_report = lambda: report
    first, second = Publisher(learner), Publisher(learner)
    first.updates(1000)
    assert [each.topic for each in first.updates(2000)] == ["stats"]
    second.restore(json.loads(json.dumps(first.snapshot())))
    del report["gone"]
    ctr = {each.key: each.value for each in second.updates(3000) if each.topic == "ctr"}
    assert ctr == {"kept": b'{"n":1}', "gone": None}


def test_any_bad_record_fits_the_rejected_topic():
    record = rejection("why", ("t", 0), 0, b"\0" * 5_000_000)
    assert len(record) < LARGEST_RECORD
    assert json.loads(record)["cut_from_bytes"] == 5_000_000


def test_an_unreachable_broker_is_a_users_error():
    with pytest.raises(UserError, match=r"cannot reach Kafka at 127\.0\.0\.1"):
        with_cluster(Settings(broker=f"127.0.0.1:{free_port()}"), read_status)
