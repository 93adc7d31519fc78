import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from clicktide.cli.log_options import open_log
from clicktide.errors import UserError
from clicktide.logs import Log, reading
from clicktide.logs.decode import Decoder
from clicktide.logs.encode import encode
from clicktide.logs.files import sources
from clicktide.logs.order import sorting
from clicktide.logs.settings import InputSettings
from clicktide_core.events import CLICK, ITEM, VIEW, Events
from tests.streams.logs.rig import T, named, read, without

DATA = Path(__file__).parents[4] / "shared" / "data"


FRAME = pl.DataFrame(
    {
        "timestamp": [T + 9000, T],
        "id": ["v2", "v1"],
        "user_id": [7, None],
        "item_id": ["007", "b"],
        "click": [0, 1],
        "user_age": [31.0, None],
        "geo": [12, 13],
        "user_likes": ["x y", "z"],
        "note": ["n", "n"],
    }
)


@pytest.mark.parametrize("form", ["csv", "csv.gz", "tsv.zst", "parquet", "polars", "pandas"])
def test_every_form_of_a_table_gives_the_same_events(form, write, tmp_path):
    if form == "parquet":
        FRAME.write_parquet(source := tmp_path / "log.parquet")
    elif form in ("polars", "pandas"):
        source = FRAME if form == "polars" else FRAME.to_pandas()
    else:
        source = write(f"log.{form}", FRAME.write_csv(separator="\t" if "tsv" in form else ","))
    log = named(source)
    first, second = {"geo": "13", "likes": "z"}, {"age": 31, "geo": "12", "likes": "x y"}
    assert read(log) == [
        {"type": "view", "ts": T, "id": "v1", "item": "b", "features": first},
        {"type": "click", "ts": T + 3000, "id": "v1#1", "item": "b", "view": "v1"},
        {
            "type": "view",
            "ts": T + 9000,
            "id": "v2",
            "user": "7",
            "item": "007",
            "features": second,
        },
    ]
    assert log.unused_columns == ["note"]


def test_bad_rows_are_reported_with_their_lines(write, capsys):
    rows = [f"{T},a,1", "", "soon,a,0", f"{T},a", f"{T},,1", f"{T},a,maybe", f"{T},b,0", "1,2,3,4"]
    path = write("log.csv", "\n".join(["ts,item,clicked", *rows, *[f"{T},c,0"] * 3]))
    with open_log([path], InputSettings()) as log:
        assert sum(map(len, log.batches())) == 6
    assert [log.where(f.origin) for f in log.faults] == [
        f"{path}, line {n}" for n in (4, 5, 6, 7, 9)
    ]
    assert "line 6: `item` is empty" in capsys.readouterr().err


def test_lists_of_shown_and_clicked_items(write):
    rows = ["a b c,c a", '"[""a, x"", ""b""]",[]', "1|2,1", "a|b,0", "a|b,1"]
    text = "\n".join(
        ["ts,shown,clicked,item", *(f"{T + i * 9000},{r},z" for i, r in enumerate(rows))]
    )
    log = named(write("log.csv", text), InputSettings(columns={"items": "shown"}))
    assert [e.get("items") or e["item"] for e in read(log)] == [
        *(["a", "b", "c"], "c", "a", ["a, x", "b"], ["1", "2"], "1", ["a", "b"])
    ]
    assert (log.rejected, log.unused_columns) == (1, ["item"])


def test_typed_lists_with_click_times_and_objects():
    frame = pl.DataFrame(
        {
            "ts": pl.Series([T, T + 9000]).cast(pl.Datetime("ms")),
            "items": [[1, 2], [3, 4]],
            "clicked": [[2, 1], []],
            "click_ts": [[T + 5, T + 7], None],
            "user_tags": [["a", "b"], []],
            "context": [{"slot": ["top", "side"]}, None],
        }
    )
    extra = {"features": {"tags": ["a", "b"]}, "context": {"slot": ["top", "side"]}}
    assert without(read(named(frame)), "id", "view") == [
        {"type": "view", "ts": T, "items": ["1", "2"], **extra},
        {"type": "click", "ts": T + 5, "item": "2"},
        {"type": "click", "ts": T + 7, "item": "1"},
        {"type": "view", "ts": T + 9000, "items": ["3", "4"]},
    ]


def test_rows_of_a_page_make_one_view(write):
    rows = ["p,2,b,1,9,web,low", "q,1,c,0,8,app,low", "p,1,a,0,9,web,high", "p,2,b,1,9,web,low"]
    header = "ts,page,position,item,clicked,age,context_site,context_bid"
    events = read(named(write("log.csv", "\n".join([header, *(f"{T},{row}" for row in rows)]))))
    assert without(events[:2], "id", "ts", "type") == [
        {
            "items": ["a", "b"],
            "features": {"age": 9},
            "context": {"site": "web", "bid": ["high", "low"]},
        },
        {"items": ["c"], "features": {"age": 8}, "context": {"site": "app", "bid": "low"}},
    ]
    page, _, page_again, click, click_again = events  # the repeated row is a redelivery
    assert (page, click) == (page_again, click_again)
    assert (click["view"], click["item"]) == (page["id"], "b")


def test_item_columns_are_events_when_they_change_in_time():
    frame = pl.DataFrame(
        {"ts": [T + 3, T, T + 2, T + 1], "item": "a", "clicked": False, "item_topic": [*"xxyx"]}
    )
    items = [e for e in read(named(frame)) if e["type"] == "item"]
    assert [(e["ts"] - T, e["features"]["topic"]) for e in items] == [(0, "x"), (2, "y"), (3, "x")]


def test_tables_of_users_and_items_come_first(write):
    settings = InputSettings(categories=("zip",), values={"gender": {"1": "female"}})
    users = write("users.csv", "user_id,gender,zip,spend,tags\n7,1,10,2.5,a b|c\n")
    items = write("items.csv", ",id,title,topic\n0,b,News,sport\n")
    user, item, view, *_ = read(named(FRAME, settings, users=users, items=items))
    assert user["features"] == {"gender": "female", "zip": "10", "spend": 2.5, "tags": ["a b", "c"]}
    assert (item["title"], item["features"], item["features_only"]) == (
        "News",
        {"topic": "sport"},
        True,
    )
    assert user["ts"] <= item["ts"] <= view["ts"]


def test_made_up_ids_are_stable_and_differ_between_files(write):
    def view_id(item):
        return read(named(write("day.csv", f"ts,item,clicked\n{T},{item},0")))[0]["id"]

    assert view_id("a") == view_id("a") != view_id("b")
    assert view_id("a").startswith("day-")
    assert view_id("a").endswith(":2")


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_log_larger_than_memory_is_sorted_stably(shuffled, write, monkeypatch):
    for name, value in {"RUN_BYTES": 9000, "BLOCK_ROWS": 16, "BATCH_ROWS": 50}.items():
        monkeypatch.setattr(sorting, name, value)
    monkeypatch.setattr(sources, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(sources, "CHUNK_ROWS", 40)
    stamps = [T + i // 70 * 1000 for i in range(500)]
    if shuffled:
        random.Random(0).shuffle(stamps)
    lines = [{"type": "view", "ts": ts, "item": f"j{i}"} for i, ts in enumerate(stamps)]
    frame = pl.DataFrame({"ts": stamps, "item": [f"f{i}" for i in range(500)], "clicked": 1})
    log = named([write("log.jsonl", "\n".join(map(json.dumps, lines))), frame])
    expected = lines + [
        {"type": kind, "ts": ts + delay, "item": f"f{i}"}
        for i, ts in enumerate(stamps)
        for kind, delay in (("view", 0), ("click", 3000))
    ]
    expected.sort(key=lambda e: (e["ts"], e["type"] == "click"))
    assert without(read(log), "id", "view") == expected
    assert max(map(len, log.batches())) <= 100


def test_published_records_decode_to_the_same_events_and_faults(write):
    lines = [
        f'{{"type": "view", "ts": {T + 1}, "user": 3, "item": 1, "x": 0}}',
        "oops",
        "x" * 10**7,
    ]
    table = write("log.csv", FRAME.write_csv() + "never,v,1,a,0,,,,\n")
    log = named(
        [write("log.jsonl", "\n\n".join(lines)), table], items=pl.DataFrame({"id": ["b"], "x": 1})
    )
    records = [record for chunk in log.records() for record in chunk]
    stamps, _, values = zip(*records, strict=True)
    decoder = Decoder(InputSettings(), id_names=True)
    decoded = decoder.decode(values, np.arange(len(values)), T)
    assert [json.loads(record) for record in encode(decoded.events)] == read(log)
    assert len(decoded.faults) == log.rejected == 3
    assert list(stamps) == sorted(stamps)
    assert (T + 1, b"3", lines[0].encode()) in records
    assert b"oops" in values


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("log.csv", "ts,clicked\n1,0\n", "--column item=NAME"),
        ("log.csv", "ts,item,item,clicked\n", "2 columns"),
        ("log.parquet", "not Parquet", "cannot read"),
        ("log.dat", "", "is empty"),
        ("log.dat", "what", "--format"),
        ("log.tar", "log.csv".ljust(257, "\0") + "ustar\0ts,item,clicked", "unpack"),
        ("log.csv.xz", b"\xfd7zXZ\0", "not with gzip"),
        ("clicks.csv", "ts,item,hit\n", "--column clicked=NAME"),
        ("log.csv", "ts,user,item,clicked\n1,u,a,0\nts,item,user,clicked\n", "line 3: a header"),
    ],
)
def test_a_file_that_cannot_be_a_log(name, text, message, write):
    with pytest.raises(UserError, match=message):
        read(named(write(name, text)))


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", ""), ("a.csv", "ts,item,clicked\n")])
def test_an_empty_log(name, text, write):
    assert read(named(write(name, text))) == []


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the shared data")
def test_real_logs():
    bandit = DATA / "open-bandit"
    log = Log(bandit / "random-men.csv.gz", InputSettings(), items=bandit / "random-men-items.csv")
    rows = Events.concat(list(log.batches())).rows
    assert np.bincount(rows["kind"])[[ITEM, VIEW, CLICK]].tolist() == [34, 10_000, 46]
    assert set(rows["n_features"][rows["kind"] != CLICK].tolist()) == {4}
    assert (log.rejected, len(log.unused_columns)) == (0, 35)

    log = Log(DATA / "yandex" / "train.jsonl.gz", InputSettings())
    rows = Events.concat(list(log.batches())).rows
    assert np.bincount(rows["kind"])[[VIEW, CLICK]].tolist() == [35_064, 50_321]


def test_no_row_is_lost_where_row_groups_cut_the_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_ROWS", 40)
    frame = pl.DataFrame({"ts": T + np.arange(500), "item": 1, "clicked": 0, "user_tag": "x"})
    frame.write_parquet(tmp_path / "log.parquet", row_group_size=55)
    assert [e["ts"] for e in read(named(tmp_path / "log.parquet"))] == frame["ts"].to_list()


def test_line_numbers_allow_for_cells_of_several_lines(write, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_BYTES", 100)
    log = named(
        write("log.csv", "ts,item,clicked,note\n" + f'{T},a,0,"x\ny"\nshort\n{T},b,0,\n' * 30)
    )
    assert len(read(log)) == 60
    assert [f.origin for f in log.faults] == [4 * i + 4 for i in range(30)]


def test_a_flood_of_short_lines_is_given_up(write, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_LINES", 100)
    monkeypatch.setattr(reading, "HOPELESS", 200)
    log = named(write("log.csv.gz", f"ts,item,clicked\n{T},a,0\n,,\n" + "x\n" * 100_000))
    with pytest.raises(UserError, match="line 4: the header has 3 fields"):
        read(log)
    assert log.rejected <= 300


def test_the_end_of_an_endless_line_is_not_looked_for(write, monkeypatch):
    monkeypatch.setattr(sources, "ENDLESS", 3 * sources.CHUNK_BYTES)
    with pytest.raises(UserError, match=r"zst, line 2: the record is over"):
        read(named(write("log.jsonl.zst", "\n" + "x" * 6 * sources.CHUNK_BYTES)))


def test_objects_and_vectors_are_left_unused():
    frame = pl.DataFrame(
        {"ts": [T], "item": 1, "clicked": 0, "user_a": [[0.5]], "user_b": [{"c": 1}]}
    )
    assert named(frame).unused_columns == ["user_a", "user_b"]


def test_a_context_list_has_an_entry_for_each_item(write):
    rows = [f"{T},a|b,,{bid}" for bid in ("0.5|2", "low", "1|2|3")]
    log = named(write("log.csv", "\n".join(["ts,items,clicked,context_bid", *rows])))
    assert [event["context"]["bid"] for event in read(log)] == [[0.5, 2], "low"]
    assert [fault.origin for fault in log.faults] == [4]
