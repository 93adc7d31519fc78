"""The parts of the worker that need no broker."""

import asyncio
import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
from aiokafka import TopicPartition

from clicktide import snapshots
from clicktide.errors import UserError
from clicktide.kafka import inbox
from clicktide.kafka.cluster import with_cluster
from clicktide.kafka.feed import Batch, Feed
from clicktide.kafka.status import read_status
from clicktide.kafka.topics import LARGEST_RECORD
from clicktide.outputs.topics import Publisher, rejection
from clicktide.settings import Settings
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.stream.learner import Learner
from deploy.kafka.broker import free_port

STATE = {"numbers": np.arange(200_000), "name": "é"}


def test_a_snapshot_of_several_chunks_survives_a_file(tmp_path):
    snapshots.write_file(tmp_path / "state", STATE)
    state = snapshots.read_file(tmp_path / "state")
    assert state["name"] == "é"
    assert np.array_equal(state["numbers"], STATE["numbers"])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda chunks: chunks[:-1], "missing"),
        (lambda chunks: [], "missing"),
        (lambda chunks: [chunks[0], chunks[2], chunks[1], *chunks[3:]], "checksum"),
        (lambda chunks: [chunks[0][:-1] + b"!", *chunks[1:]], "checksum"),
        (lambda chunks: [b"CLKT\0\x09" + chunks[0][6:]], "format 9"),
        (lambda chunks: [b"some other file, entirely"], "not a Clicktide snapshot"),
    ],
)
def test_a_damaged_snapshot_is_refused(damage, message):
    with pytest.raises(UserError, match=message):
        snapshots.from_chunks(damage(list(snapshots.to_chunks(STATE))), "it")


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


def test_the_next_owner_deletes_ctr_keys_that_are_gone():
    learner = Learner(Settings())
    report = {"kept": {"n": 1}, "gone": {"n": 2}}
    learner.audience = SimpleNamespace(
        as_of=1, ctr_report=lambda: report, segments_report=dict, stats_report=dict
    )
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
