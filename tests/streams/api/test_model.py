import subprocess
import sys

import pytest

import clicktide
from tests.streams.history.rig import tastes_frame

MUSIC, SPORTS = {"0", "2", "4"}, {"1", "3", "5"}

SETTINGS = {"segments.count": 2}


@pytest.fixture(scope="module")
def frames():
    log = tastes_frame(12_000)
    return log.drop("geo"), log.select("user", "geo").unique(maintain_order=True)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("model")


@pytest.fixture(scope="module")
def model(frames, saved):
    return clicktide.replay(frames[0], users=frames[1], settings=SETTINGS, save=saved)


def test_it_ranks_by_a_visitors_tastes(model):
    assert model.results["verdict"]["kind"] == "better"
    assert set(model.rank(user=2, k=3)["item"]) == MUSIC
    assert set(model.rank(features={"geo": "near sports"}, k=3)["item"]) == SPORTS
    given = model.rank(user="3", items=[0, "new", 1])
    assert (given["item"][0], len(given)) == ("1", 3)
    assert (given["low"] < given["ctr"]).all() and (given["ctr"] < given["high"]).all()
    assert model.rank(items=[]).is_empty()
    assert model.explain(2)["segment"] != model.explain(3)["segment"]
    assert model.segments["share"].to_list() == pytest.approx([0.5, 0.5], abs=0.05)


def test_pandas_and_a_saved_model_give_the_same(frames, model, saved):
    log, users = (frame.to_pandas() for frame in frames)
    other = clicktide.replay(log, users=users, settings=SETTINGS)
    assert other.results == model.results
    assert clicktide.load(saved).rank(user=2).equals(model.rank(user=2))


@pytest.mark.parametrize(
    "request_", [{"scheme": "soft"}, {"items": "abc"}, {"k": -1}, {"features": {"a": object()}}]
)
def test_a_mistake_is_named(model, request_):
    with pytest.raises(clicktide.UserError):
        model.rank(**request_)


def test_features_are_read_as_the_logs_were(tmp_path):
    log = tastes_frame(6000).rename({"user": "who", "item": "shown"})
    log = log.with_columns(user_club=log["who"] % 2, ts=log["ts"] * 10**6).drop("geo")
    settings = {
        "input.columns": {"user": "who", "item": "shown"},
        "input.time_format": "us",
        "input.values": {"club": {"0": "choir", "1": "gym"}},
    }
    replayed = clicktide.replay(log, settings=SETTINGS | settings, save=tmp_path)
    for model in replayed, clicktide.load(tmp_path):
        assert model.explain(log["who"][0])["known"]
        assert set(model.rank(features={"user_club": 0}, k=3)["item"]) == MUSIC
        assert set(model.rank(features={"club": 1}, k=3)["item"]) == SPORTS


def test_rejected_rows_are_not_silent():
    frame = tastes_frame(40).to_pandas()
    frame.loc[3, "item"] = None
    with pytest.warns(UserWarning, match="Rejected 1 in all, first .*row 4"):
        clicktide.replay(frame)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, clicktide; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
