import csv
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from clicktide.errors import UserError
from clicktide.outputs import tables
from clicktide.outputs.tables import TableWriter
from tests.streams.history.rig import START, run

DATA = Path(__file__).parents[4] / "shared" / "data"


def replay(*arguments):
    result = run("replay", *arguments)
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def write_log(path, events):
    lines = (json.dumps({"ts": START + i, **event}) + "\n" for i, event in enumerate(events))
    path.write_text("".join(lines))
    return path


def view(id, item, **fields):
    return {"type": "view", "id": id, "item": item, **fields}


def click(view, item):
    return {"type": "click", "view": view, "item": item}


def read_rows(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the shared data")
@pytest.mark.parametrize(("name", "clicks"), [("random-men", 46), ("bts-men", 69)])
def test_the_open_bandit_logs_are_too_small_for_a_claim(name, clicks):
    stem = DATA / "open-bandit" / name
    arguments = f"{stem}.csv.gz", "--items", f"{stem}-items.csv", "--scheme", "all"
    results = replay(*arguments, "--json")
    assert (results["counts"]["views"], results["counts"]["clicks"]) == (10_000, clicks)
    assert results["verdict"]["kind"] == "too_few_clicks"
    assert results["schemes"]["emp"]["traffic"] == ("random" if name == "random-men" else "all")
    assert not any(scores["off_policy"]["lift"] for scores in results["schemes"].values())
    assert "(+" not in replay(*arguments)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the shared data")
def test_a_search_log_gives_its_known_counts():
    counts = replay(DATA / "yandex" / "train.jsonl.gz", "--json")["counts"]
    nonzero = {name: count for name, count in counts.items() if count}
    assert nonzero == {"views": 35_064, "clicks": 50_321, "orphan_clicks": 417}


def test_triplets_and_decisions(tmp_path):
    events = [
        view("v1", "=good()", user="u"),
        click("v1", "=good()"),
        view("v1", "=good()", user="u"),
        view("v2", "poor"),
        view("v3", "poor", pool=["new"]),
        {"type": "view", "id": "v4", "items": ["ad", "ad"], "query": "shoes"},
        view("v5", "=good()", user="u"),
        {"type": "item", "item": "=good()", "active": False},
        view("v6", "unseen"),
        {"type": "view"},
    ]
    log = write_log(tmp_path / "log.jsonl", events)
    triplets, decisions = tmp_path / "triplets.parquet", tmp_path / "decisions.csv"
    counts = replay(log, "--json", "--triplets", triplets, "--decisions", decisions)["counts"]
    assert (counts["views"], counts["duplicates"], counts["rejected"]) == (6, 1, 1)
    assert pl.read_parquet(triplets).sort("ts").drop("ts").rows() == [
        ("u", "=good()", 1),
        (None, "poor", 0),
        (None, "poor", 0),
        (None, "unseen", 0),
    ]
    firsts = ["", "'=good()", "new", "ad", "'=good()", "poor"]
    assert read_rows(decisions) == [
        ["view", "emp", "tensor"],
        *([f"v{i + 1}", first, first] for i, first in enumerate(firsts)),
    ]


def test_segments_lift_the_click_portion(tmp_path):
    """Three in four clicks go to the topic of the gender, so emp is right half the time."""
    random = np.random.default_rng(0)
    events = [{"type": "item", "item": i, "features": {"topic": f"t{i % 2}"}} for i in range(4)]
    for i, (gender, item) in enumerate(random.integers([2, 4], size=(20_000, 2)).tolist()):
        features = {"gender": "fm"[gender]}
        events.append(view(i, item, features=features, pool=[item, item ^ 1], bucket="random"))
        if random.random() < (0.3 if gender == item % 2 else 0.1):
            events.append(click(i, item))
    log = write_log(tmp_path / "log.jsonl", events)
    results = replay(log, "--json")
    emp, tensor = results["schemes"].values()
    assert emp["click_portion"] == pytest.approx([0.5, 0.5, 0, 0], abs=0.03)
    assert tensor["click_portion"] == pytest.approx([0.75, 0.25, 0, 0], abs=0.03)
    lifts = [tensor["click_portion"][rank] / emp["click_portion"][rank] - 1 for rank in (0, 1)]
    assert tensor["lift"] == [*map(pytest.approx, lifts), None, None]
    assert tensor["log_loss"] < emp["log_loss"]
    assert tensor["off_policy"]["lift"]["low"] < 0.5 < tensor["off_policy"]["lift"]["high"]
    assert "would have earned" in replay(log)
    assert list(replay(log, "--json", "--scheme", "emp")["schemes"]) == ["emp"]


def test_more_candidates_than_one_pass_holds(tmp_path):
    events = [{"type": "item", "item": i} for i in range(10_000)]
    events += [view("v1", 7), click("v1", 7), view("v2", 8)]
    replay(write_log(tmp_path / "log.jsonl", events), "--decisions", tmp_path / "out.csv")
    assert read_rows(tmp_path / "out.csv")[2] == ["v2", "7", "7"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scheme", "best"], "no scheme 'best'"),
        (["--triplets", "out.xlsx"], "must end in"),
        (["--triplets", "log.jsonl"], "already an input"),
        (["--triplets", "missing/out.csv"], "does not exist"),
        (["--report", "log.jsonl"], "already an input"),
        (["--report", "report.txt"], "must end in"),
        (["--report", "missing/report.html"], "does not exist"),
        (["--save", "log.jsonl/model"], "is a file"),
        (["--resume", "missing", "--triplets", "out.csv"], "holds no saved state"),
        (["--decisions", "out.csv", "--set", "view_sample=0.5"], "every view"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    log = write_log(tmp_path / "log.jsonl", [view("v1", "a")])
    with pytest.raises(UserError, match=message):
        replay(log, *arguments)
    assert list(tmp_path.iterdir()) == [log]


@pytest.mark.parametrize(
    ("name", "read"),
    [("t.csv.gz", pl.read_csv), ("t.parquet", pl.read_parquet), ("t.jsonl", pl.read_ndjson)],
)
def test_a_table_is_written_in_parts_and_replaced_only_whole(tmp_path, monkeypatch, name, read):
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 2)
    frame = pl.DataFrame({"text": ["a,b", "-7", "é\n"], "number": [-1, 2, 3]})
    with TableWriter(tmp_path / name, frame.schema) as table:
        table.write(frame)
        table.write(frame[:1])
    with pytest.raises(KeyboardInterrupt), TableWriter(tmp_path / name, frame.schema) as table:
        table.write(frame)
        raise KeyboardInterrupt
    assert read(tmp_path / name).equals(pl.concat([frame, frame[:1]]))
    assert len(list(tmp_path.iterdir())) == 1
