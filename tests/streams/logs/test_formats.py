import pytest

from clicktide.logs.files import sources
from clicktide.logs.settings import InputSettings
from tests.streams.logs.rig import named, read, without

YANDEX = """\
7\t0\tQ\t40\t2\ta\tb\tc
7\t12\tC\tc
7\t30\tC\ta
7\t50\tQ\t41\t2\tc\td
7\t55\tC\tb
7\t60\tC\tc
7\t70\tC\tz
8\t5\tC\ta
8\t9\tQ\t40\t3\tb
oops
"""


@pytest.mark.parametrize("chunk", [20, 10_000])
@pytest.mark.parametrize("name", ["clicks.txt", "log.tsv.gz"])
def test_yandex_sessions(name, chunk, write, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_BYTES", chunk)
    log = named(write(name, YANDEX))
    events = read(log)
    pages = {e["id"]: e["query"] for e in events if e["type"] == "view"}
    assert [(pages[e.get("view", e["id"])], e.get("items") or e["item"]) for e in events] == [
        *(("40_2", ["a", "b", "c"]), ("40_2", "c"), ("40_2", "a")),
        *(("41_2", ["c", "d"]), ("40_2", "b"), ("41_2", "c"), ("41_2", "z")),
        ("40_3", ["b"]),
    ]
    assert [e["ts"] - events[0]["ts"] for e in events] == [0, 12, 30, 50, 55, 60, 70, 7009]
    assert sorted(fault.origin for fault in log.faults) == [8, 10]


def test_the_first_yahoo_format(write):
    pool = "|11 2:0.3 3:.5 1:1.000000 |12  2:1e-3 1:1.0"
    text = (
        f"1241160900 12 1 |user 2:0.08 3:0.01 1:1.0 {pool}\r\n1241160960\t11  0 |user 1:1 {pool} \n"
    )
    view = {"type": "view", "bucket": "random", "propensity": 0.5, "pool": ["11", "12"]}
    item = {"type": "item", "ts": 1241160900000, "features_only": True}
    events = read(named(write("ydata.20090501", text)))
    assert without(events, "id", "view") == [
        item | {"item": "11", "features": {"f2": 0.3, "f3": 0.5}},
        item | {"item": "12", "features": {"f2": 0.001}},
        view | {"ts": 1241160900000, "item": "12", "features": {"f2": 0.08, "f3": 0.01}},
        {"type": "click", "ts": 1241160903000, "item": "12"},
        view | {"ts": 1241160960000, "item": "11"},
    ]
    assert events[3]["view"] == events[2]["id"]


def test_the_later_yahoo_format(write):
    good = "1317513291 id-5 0 |user 1 9 11 |id-4 |id-5|id-6  |id-7\n"
    text = "a title\n" + good * 2 + good.replace(" 0 ", " 2 ") + good
    log = named(write("log.csv", text), InputSettings(format="yahoo"))
    view = {"item": "5", "propensity": 0.25, "pool": [*"4567"], "features": {"f": ["9", "11"]}}
    assert without(read(log), "type", "ts", "id", "bucket") == [view] * 3
    assert [fault.origin for fault in log.faults] == [1, 4]
