import json
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clicktide.logs.decode import Decoder
from clicktide.logs.encode import encode
from clicktide.logs.settings import MAX_FEATURES, MAX_PAGE, MAX_RECORD_BYTES, InputSettings
from clicktide_core.arrays.keys import key_of

NOW = 1_772_409_600_000
VIEW = {"type": "view", "ts": NOW, "item": "a"}


def decode(*records, **names):
    records = [json.dumps(r).encode() if isinstance(r, dict) else r for r in records]
    return Decoder(InputSettings(), **names).decode(records, np.arange(len(records)), NOW)


@pytest.mark.parametrize(
    "ts",
    [
        NOW - 877,
        (NOW - 877) / 1000,
        str(NOW - 877),
        "2026-03-01T23:59:59.123Z",
        "2026-03-01 23:59:59.123999",
        "2026-03-02T01:59:59.123+02:00",
    ],
)
def test_spellings_of_a_time(ts):
    assert decode(VIEW | {"ts": ts}).events.rows["ts"].tolist() == [NOW - 877]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (None, "empty"),
        (b"{", "truncated"),
        (b"[]", "object"),
        (b'{"type":"view","ts":1,"item":"\xff"}', "UTF-8"),
        (b'{"type":"view","ts":1,"item":1,"x":' + b"[" * 600 + b"]" * 600 + b"}", "nested"),
        (VIEW | {"x": "x" * MAX_RECORD_BYTES}, "bytes"),
        (VIEW | {"type": "hover"}, "type"),
        (VIEW | {"ts": "noon"}, "ISO 8601"),
        (VIEW | {"ts": -1}, "1970"),
        (VIEW | {"ts": True}, "ts"),
        (VIEW | {"ts": NOW + 86_400_001}, "ahead"),
        (VIEW | {"item": ""}, "no item"),
        (VIEW | {"items": ["a", ""]}, "empty id"),
        (VIEW | {"items": [1] * (MAX_PAGE + 1)}, "items"),
        (VIEW | {"propensity": 2}, "propensity"),
        (VIEW | {"features": {"a": {"b": 1}}}, "features"),
        (VIEW | {"features": {"a": [1] * (MAX_FEATURES + 1)}}, "feature values"),
        (VIEW | {"context": {"a": [1, 2]}}, "each item"),
        (VIEW | {"type": "click"}, "`user` or `view`"),
        ({"type": "user", "ts": NOW, "user": "u"}, "features"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_one_fault_and_spares_its_batch(record, reason):
    decoded = decode(VIEW, record, VIEW | {"item": "b"})
    assert decoded.events.rows["origin"].tolist() == [0, 2]
    assert decoded.events.links["item"].tolist() == [key_of("a"), key_of("b")]
    [fault] = decoded.faults
    assert fault.origin == 1
    assert reason in fault.reason


def test_names_of_users_and_ids_are_optional():
    view = VIEW | {"id": "v", "user": "u"}
    assert set(decode(view).events.names.to_dict().values()) == {"a", "u"}
    names = decode(view, user_names=False, id_names=True).events.names
    assert set(names.to_dict().values()) == {"a", "v"}


def test_no_records():
    assert len(decode().events) == 0


plain_texts = st.text(min_size=1).filter(
    lambda text: text == normalize("NFC", text).replace("\xa0", " ").strip(" ")
)
words = st.text(min_size=1, max_size=40) | st.sampled_from(["x" * 300, "y" * 70_000])
ids = words | st.integers(-(2**70), 2**70) | st.integers(-300, 70_000)
numbers = st.floats(allow_nan=False, allow_infinity=False)
features = st.dictionaries(
    plain_texts.filter(lambda name: name != "age"),
    st.none() | numbers | plain_texts | st.lists(plain_texts, min_size=2),
    min_size=1,
    max_size=20,
)


def event(kind, required, **optional):
    fields = {"type": st.just(kind), "ts": st.integers(10**11, NOW), **required}
    return st.fixed_dictionaries(fields, optional=optional)


short_ids = st.lists(st.integers(-200, 200) | st.text(min_size=1), min_size=2, max_size=20)
events = (
    event("user", {"user": ids, "features": features})
    | event("item", {"item": ids}, title=words, active=st.booleans(), features=features)
    | event("click", {"item": ids, "view": ids}, id=ids, user=ids)
    | event("view", {"item": ids}, id=ids, user=ids, features=features, pool=short_ids)
    | event(
        "view", {"items": short_ids}, query=plain_texts, bucket=ids, position=st.integers(2, 999)
    )
)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(events, max_size=20))
def test_events_come_back_as_they_went_with_ids_as_text(sent):
    def as_text(name, value):
        if name in ("items", "pool"):
            return [str(entry) for entry in value]
        return str(value) if name in ("id", "user", "item", "view", "query", "bucket") else value

    decoded = decode(*sent, id_names=True)
    assert [json.loads(record) for record in encode(decoded.events)] == [
        {name: as_text(name, value) for name, value in each.items()} for each in sent
    ]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 130), st.binary(max_size=2)), max_size=30))
def test_every_damaged_record_is_a_row_or_a_fault(damage):
    whole = json.dumps(VIEW | {"items": [1, 22], "context": {"m": [1, None]}, "user": 5}).encode()
    decoded = decode(*(whole[:at] + patch + whole[at + 1 :] for at, patch in damage))
    origins = decoded.events.rows["origin"].tolist() + [fault.origin for fault in decoded.faults]
    assert sorted(origins) == list(range(len(damage)))
