"""Saved states: their bytes, the released format, and going on from their last event."""

import shutil

import numpy as np
import pytest

from clicktide import snapshots
from clicktide.errors import UserError
from clicktide.kafka.settings import KafkaSettings
from clicktide.settings import Settings
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.seen import Seen
from tests.core.stream.rig import T0, Rig, view
from tests.kafka.make_snapshot import EVENTS, HERE, REST, decoded
from tests.naive import HOUR, naive_outcome

STATE = {"numbers": np.arange(200_000), "name": "é"}


def test_a_saved_state_keeps_its_settings_but_no_secret(tmp_path):
    kafka = KafkaSettings(sasl_mechanism="PLAIN", sasl_username="me", sasl_password="hunter2")
    snapshots.save(tmp_path / "new", STATE, settings := Settings(shards=3, kafka=kafka))
    state = snapshots.load(tmp_path / "new")
    assert np.array_equal(state["numbers"], STATE["numbers"])
    assert snapshots.settings_of(state) == snapshots.stage_settings(settings)
    (file,) = (tmp_path / "new").iterdir()
    assert b"hunter2" not in file.read_bytes()
    assert "hunter2" not in repr(settings)
    with pytest.raises(UserError, match="no saved state"):
        snapshots.load(tmp_path)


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


def test_the_version_1_fixture_opens_whole_and_continues(tmp_path):
    shutil.unpack_archive(HERE / "snapshot-v1.zip", tmp_path)
    state = snapshots.load(tmp_path)
    pipeline = Pipeline(snapshots.settings_of(state))
    snapshots.restore(pipeline, state)
    del state["made_under"]
    np.testing.assert_equal(unpack(pack(pipeline.snapshot())), state)

    pipeline.feed(decoded(REST))
    pipeline.close()
    assert pipeline.learner.tally.counts == naive_outcome(EVENTS).counts
    assert pipeline.learner.audience.stats_report()["sizes"]["user_features"] == 3


def test_events_at_the_last_saved_time_are_told_apart():
    old = [view(0, item="a"), view(5, id="1", item="a"), view(5, user="u", item="a")]
    new = [view(5, id="2", item="a"), view(5, user="u", item="b"), view(6, id="1", item="a")]
    first, second = Seen(), Seen()
    for event in old:
        first.add(decoded([event]).rows)
    second.restore(unpack(pack(first.snapshot())))
    assert second.covers(decoded(old).rows).all()
    assert not second.covers(decoded(new).rows).any()


def test_a_warm_started_clock_neither_jumps_to_now_nor_falls_back():
    pipeline, rig = Pipeline(Settings()), Rig(Settings(), sources=2)
    pipeline.feed(decoded([view(0, user="u", item="a")]))
    rig.shards[0].restore(pipeline.shards[0].snapshot())
    rig.idle(20)
    assert T0 <= rig.tally.clock < T0 + 20_000
    for n in range(4):
        rig.send(0, [view(n - 9 * HOUR, item="a")])
    assert rig.tally.clock >= T0
