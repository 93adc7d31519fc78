"""Lists that are spelled out in a cell."""

import json

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clicktide.logs.tables import lists
from tests.streams.logs.rig import T, named, read


def parted(*cells):
    rows, flat = lists.entries(pa.array(cells, pa.string()))
    return [flat.filter(rows == row).to_pylist() for row in range(len(cells))]


@pytest.mark.parametrize(
    "cell", ["a|b|", "a; b", "a,b", "a  b", "[a b]", "['a' 'b']", "('a', 'b')", '{a,"b"}']
)
def test_spellings_of_a_list(cell):
    assert parted(cell, None, "[]", "c") == [["a", "b"], [], [], ["c"]]


def test_only_the_mark_of_a_list_parts_it():
    assert parted("Food, drink|'80s|'90s", "red hat|blue hat", "red hat") == [
        *(["Food, drink", "'80s", "'90s"], ["red hat", "blue hat"], ["red hat"])
    ]


def test_a_gap_keeps_its_place():
    assert parted("a||null", '["a", null, "null"]') == [["a", None, "null"]] * 2


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.text("aé😀 ,;|\"'\\[]\n", min_size=1), max_size=4), max_size=4))
def test_json_lists_are_read_back(sent):
    assert parted(*map(json.dumps, sent)) == sent


def test_a_clicked_id_may_have_a_space_where_the_page_has():
    shown, clicked = ["red hat|b", "a|b"], ["red hat", "b a"]
    events = read(named(pl.DataFrame({"ts": [T, T + 9000], "items": shown, "clicked": clicked})))
    assert [e["item"] for e in events if e["type"] == "click"] == ["red hat", "b", "a"]


def test_a_flag_for_each_item_is_not_taken_for_ids():
    shown = ["a|b", "0|1", "a|b"]
    log = named(pl.DataFrame({"ts": T, "items": shown, "clicked": ["0|1", "0|1", "b"]}))
    assert [event.get("item") for event in read(log)] == [None, None, "0", "b", "1"]
    assert [fault.origin for fault in log.faults] == [1]
