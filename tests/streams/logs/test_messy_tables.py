"""Tables as people save them give the clean table's events, or a message that says what to do."""

import csv
import io
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clicktide.errors import UserError
from clicktide.logs.files import sources
from clicktide.logs.settings import InputSettings
from clicktide.logs.small_tables import read_columns
from tests.streams.logs.rig import T, named, read, without

HEADER = "ts,id,user,item,clicked,propensity,user_spend\n"
FIRST = "2026-03-04 14:00:00,v1,7,007,1,0.125,1234.5\n"
SECOND = "2026-03-13 09:05:00,v2,,b,0,0.5,2.25\n"
CLEAN = HEADER + FIRST + SECOND
VARIANTS = {
    "german": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "tabs, BOM and CRLF": "\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "a delimiter too many": HEADER + FIRST.replace("\n", ",\n") + "\n" + SECOND,
    "camel case": CLEAN.replace("user_spend", "userSpend"),
    "CR": CLEAN.replace("\n", "\r"),
    "headers": CLEAN.replace(HEADER, "Timestamp ,ID,userId,Item ID,CLICK,Propensity,User Spend\n"),
    "title and blanks": f"Clicks, by day\n\n{HEADER}\n{FIRST},,,,,,\n  \n{SECOND}\n",
    "joined files": HEADER + FIRST + HEADER + SECOND,
    "spaces and quotes": CLEAN.replace("1234.5", '"1,234.5"').replace(",,", ",NULL,", 1),
    "padded": CLEAN.replace("v1", '"v1"').replace(",", ", "),
    "words": CLEAN.replace(",1,", ",Yes,").replace(",0,", ",FALSE,"),
    "pandas": CLEAN.replace(",7,", ",7.0,").replace(",1,", ",1.0,"),
    "day first": CLEAN.replace("2026-03-04", "04/03/2026").replace("2026-03-13", "13/03/2026"),
    "month first": CLEAN.replace("2026-03-04 14:00:00", "3/4/26 2:00 PM").replace(
        "2026-03-13", "3/13/26"
    ),
    "date and time": CLEAN.replace("ts", "date,time").replace(" ", ","),
    "epoch": CLEAN.replace("2026-03-04 14:00:00", "1772632800"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(variant, write):
    log = named(write("log.csv", VARIANTS[variant]))
    first = {"user": "7", "item": "007"}
    assert without(read(log), "type") == [
        first
        | {"ts": 1772632800000, "id": "v1", "propensity": 0.125, "features": {"spend": 1234.5}},
        first | {"ts": 1772632803000, "id": "v1#1", "view": "v1"},
        {
            "ts": 1773392700000,
            "id": "v2",
            "item": "b",
            "propensity": 0.5,
            "features": {"spend": 2.25},
        },
    ]
    assert not log.faults


@pytest.mark.parametrize(
    ("column", "cell", "option", "expected"),
    [
        ("ts", "03/04/2026", {"date_order": "dmy"}, 1775174400000),
        ("ts", "26-03-04", {"date_order": "ymd"}, 1772582400000),
        ("ts", "46085.5", {"time_format": "days"}, 1772625600000),
        ("ts", "1772625600000000", {"time_format": "us"}, 1772625600000),
        ("user_spend", '"1,234"', {"decimal": ","}, {"spend": 1.234}),
        ("position", "0", {"first_position": 0}, None),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(column, cell, option, expected, write):
    row = {"ts": str(T), "item": "a", "clicked": "0", column: cell}
    path = write("log.csv", f"{','.join(row)}\n{','.join(row.values())}\n")
    with pytest.raises(UserError, match=rf"line 2: .*input\.{next(iter(option))}"):
        read(named(path))
    [view] = read(named(path, InputSettings(**option)))
    assert view.get(column.replace("user_spend", "features")) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("2026/03/04 14:00", "04.03.2026 14:00:00", "4 Mar 2026 14:00", "20260304140000"),
        *("March 4th, 2026 at 2:00 pm", "Wed, 04 Mar 2026 14:00:00 GMT", "Wed Mar 4 14:00:00 2026"),
        *("Wed Mar 04 2026 15:00:00 GMT+0100 (CET)", "04/Mar/2026:09:00:00 -0500"),
        *("2026-03-04 14:00:00.000 UTC", "1,772,632,800,000", "1.7726328000E+12"),
        *("2026-03-04 15:00:00 +0100 CET", "2026-03-04T15:00:00+01:00[Europe/Paris]"),
        "202603041400",
    ],
)
def test_spellings_of_a_date(text):
    [view] = read(named(pl.DataFrame({"ts": [text], "item": "a", "clicked": 0})))
    assert view["ts"] == datetime(2026, 3, 4, 14, tzinfo=UTC).timestamp() * 1000


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b'1700000000,a,0,"open', "quote"),
        (b"1700000000,caf\xe9,0,", "UTF-8"),
        (b"1.7E+12,a,0,", "epoch"),
        (b"2026-03-04 10:00 CST,a,0,", "epoch"),
        (b"1700000000,1.23457E+17,0,", "rounded"),
        (b"1700000000,a,0," + b"x" * 3_000_000, "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_costs_only_itself(row, reason, write):
    good = b'1700000000,b,0,plain\n1700000000,c,0,"quoted"\n'
    log = named(write("log.csv", b"ts,item,clicked,note\n" + good + row + b"\n" + good))
    assert [event["item"] for event in read(log)] == [*"bcbc"]
    [fault] = log.faults
    assert (fault.origin, reason in fault.reason) == (4, True)


@pytest.mark.parametrize(
    "cell", ["-$1,234.50", "(1,234.5)", "\u22121234.5", "1234.50-", "-1.234,50 €", "-123450%"]
)
def test_numbers_as_spreadsheets_show_them(cell, write):
    [view] = read(named(write("log.csv", f"ts;item;clicked;user_x\n{T};a;0;{cell}\n")))
    assert view["features"] == {"x": -1234.5}


def test_a_database_null_is_no_query_but_the_word_is(write):
    rows = [f"{T},a,0,{query}" for query in ("NULL", "\\N", "null", "nan")]
    events = read(named(write("log.csv", "\n".join(["ts,item,clicked,query", *rows]))))
    assert [event.get("query") for event in events] == [None, None, "null", "nan"]


def test_another_encoding_is_named(write):
    path = write("log.csv", f"ts,item,clicked\n{T},café,0\n".encode("utf-16"))
    with pytest.raises(UserError, match=r"input\.encoding"):
        named(path)
    assert read(named(path, InputSettings(encoding="utf-16")))[0]["item"] == "café"


def test_a_whole_column_says_whether_it_holds_amounts(write, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_BYTES", 60)
    rows = [f"{T},a,0,94110,unknown", *(f"{T},a,0,1{n},{n}" for n in range(9)), f"{T},a,0,02134,1"]
    events = read(named(write("log.csv", "\n".join(["ts,item,clicked,user_zip,user_n", *rows]))))
    assert [e["features"] for e in events[:2]] == [
        {"zip": "94110", "n": "unknown"},
        {"zip": "10", "n": 0},
    ]


def test_a_log_that_is_mostly_rejected_fails(write):
    with pytest.raises(UserError, match=r"2 of 3 records were rejected, such as .*line 3: `ts`"):
        next(named(write("log.csv", f"ts,item,clicked\n{T},a,0\nx,a,0\ny,a,0\n")).batches())


@settings(
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.text('aé ,;|\t"\n', max_size=6).map("x{}y".format), max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.sampled_from([70, 10_000]),
)
def test_what_the_csv_module_writes_is_read_back(write, monkeypatch, texts, mark, quoting, chunk):
    monkeypatch.setattr(sources, "CHUNK_BYTES", chunk)
    rows = [["ts", "query", "item", "clicked", "a", "b", "c", "d"]]
    rows += [[T, text, "a", 0, "", "", "", text] for text in texts]
    csv.writer(file := io.StringIO(), delimiter=mark, quoting=quoting).writerows(rows)
    assert [event["query"] for event in read(named(write("log.csv", file.getvalue())))] == texts


def test_small_tables_are_read_the_same_way(write):
    text = "Judgments\nQuery;Item ID;Label\nred shoes;007;1,5\n"
    frame = read_columns(write("labels.csv", text), ("query", "item"), ("label",))
    assert frame.rows() == [("red shoes", "007", 1.5)]
    with pytest.raises(UserError, match="line 4: `Label` is no number"):
        read_columns(write("labels.csv", text + "q;a;good\n"), ("query", "item"), ("label",))
