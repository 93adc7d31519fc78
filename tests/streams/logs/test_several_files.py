import gzip
import io
import json
import random

import polars as pl
import pytest

from clicktide.errors import UserError
from clicktide.logs.files import sources
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import pages
from tests.streams.logs.rig import T, named, read, without

VIEWS = [{"type": "view", "ts": T + n, "item": f"a{n}"} for n in range(3)]


def test_folders_and_patterns(write, tmp_path):
    for name, view in zip(("a/2.jsonl.zst", "a/b/1.jsonl", "a/part-0"), VIEWS, strict=True):
        write(name, json.dumps(view))
    for name in ("a/_SUCCESS", "a/.part-0.crc", "a/README.md"):
        write(name, "not a log")
    users = write("a/users.csv", "id,age\n")
    assert read(named(tmp_path / "a", users=users)) == VIEWS
    assert read(named(tmp_path / "**/*.jsonl*")) == VIEWS[:2]
    with pytest.raises(UserError, match="matches none"):
        named(tmp_path / "*.parquet")


@pytest.mark.parametrize("form", ["lines", "array", "csv", "parquet"])
def test_compressed_standard_input(form, monkeypatch):
    table = pl.DataFrame(VIEWS).with_columns(clicked=0)
    table.write_parquet(parquet := io.BytesIO())
    content = {
        "lines": "\n".join(map(json.dumps, VIEWS)).encode(),
        "array": json.dumps(VIEWS, indent=2).encode(),
        "csv": table.write_csv().encode(),
        "parquet": parquet.getvalue(),
    }[form]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(content))))
    assert without(read(named("-")), "id") == VIEWS


@pytest.mark.parametrize(
    ("views", "name", "clicks", "settings"),
    [
        ("ts,id,item", "clicks.csv", "ts,view_id,item", {}),
        ("ts,id,item", "clicks/1.csv", "ts,id,item", {}),
        ("ts,impression_id,item", "b.csv", "click_time,impression_id,item", {}),
        (
            "ts,req,item",
            "b.csv",
            "ts,req,item",
            {"columns": {"id": "req"}, "types": {"b.*": "click"}},
        ),
        ("ts,page,item", "clicks.csv", "ts,page,item", {}),
    ],
)
def test_views_and_clicks_in_separate_tables(views, name, clicks, settings, write):
    paths = [write(name, f"{clicks}\n{T + 5},v,a\n"), write("a.csv", f"{views}\n{T},v,a\n")]
    view, click = read(named(paths, InputSettings(**settings)))
    assert (click["type"], click["ts"], click["view"]) == ("click", T + 5, view["id"])


def test_views_alone_need_a_clicked_column(write):
    with pytest.raises(UserError, match="--column clicked=NAME"):
        named(write("log.csv", f"ts,item,hit\n{T},a,1\n"))


def test_a_table_of_events(write):
    rows = [f"{kind},{T},u,a" for kind in ("Impression", " CLICK", "hover", "buy")]
    path = write("log.csv", "\n".join(["Event Type,ts,user,item", *rows]))
    log = named(path, InputSettings(values={"type": {"hover": "ignore"}}))
    assert [event["type"] for event in read(log)] == ["view", "click"]
    assert (log.account.skipped, [fault.origin for fault in log.faults]) == (1, [5])


@pytest.mark.parametrize("held", [1_000, 1 << 20])
def test_pages_merge_across_files_and_beyond_memory(held, monkeypatch):
    monkeypatch.setattr(pages, "HELD_BYTES", held)
    monkeypatch.setattr(pages, "PARTS", 4)
    monkeypatch.setattr(sources, "CHUNK_ROWS", 25)
    rows = [
        {
            "ts": T + 9000 * page,
            "page": page,
            "position": at,
            "item": f"{page}-{at}",
            "clicked": at > 1,
        }
        for page in range(30)
        for at in (1, 2, 3)
    ]
    random.Random(0).shuffle(rows)
    events = read(named([pl.DataFrame(rows[:40]), pl.DataFrame(rows[40:])]))
    assert [(e["ts"] - T, e.get("items") or e["item"]) for e in events] == [
        each
        for page in range(30)
        for each in (
            (9000 * page, [f"{page}-{at}" for at in (1, 2, 3)]),
            (9000 * page + 3000, f"{page}-2"),
            (9000 * page + 3100, f"{page}-3"),
        )
    ]
    assert [e["view"] for e in events[1::3]] == [e["id"] for e in events[::3]]


def test_one_page_value_for_other_users_or_days_is_another_page():
    day = pl.DataFrame({"ts": T, "page": 1, "user": [7, 8, 7], "item": [*"abc"], "clicked": 0})
    events = read(named([day, day.with_columns(ts=T + 86_400_000)]))
    assert [event["items"] for event in events] == [["a", "c"], ["b"]] * 2


@pytest.mark.parametrize("change", [{"ts": T + 7_200_000}, {"query": "other"}])
def test_one_file_may_use_a_page_value_again(change):
    row = {"ts": T, "page": 1, "query": "q", "item": "a", "clicked": 0}
    rows = [row, row | change | {"item": "b"}, row | {"item": "c"}]
    assert [event["items"] for event in read(named(pl.DataFrame(rows)))] == [["a", "c"], ["b"]]


@pytest.mark.parametrize("first", ["[]", "\0\0\0", 'iew","ts":1}'])
def test_a_bad_first_line_of_json_costs_only_itself(first, write):
    log = named(write("part-0", "\n".join([first, *map(json.dumps, VIEWS)])))
    assert (read(log), log.rejected) == (VIEWS, 1)


def test_a_page_past_the_limit_is_rejected_with_its_clicks(monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_ROWS", 800)
    log = named(
        pl.DataFrame({"ts": T, "page": [0] * 1001 + [*range(1, 1002)], "item": 1, "clicked": 1})
    )
    assert (len(read(log)), log.rejected) == (2 * 1001, 1001)
