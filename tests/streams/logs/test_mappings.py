"""The mappings are read from the manual, so that what it shows is what is tested."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from clicktide.logs.decode import Decoder
from clicktide.logs.encode import encode
from clicktide.logs.settings import InputSettings
from clicktide.settings import load_settings
from tests.streams.logs.rig import T, named, read

MANUAL = Path(__file__).parents[3] / "docs" / "events.md"


def decode(settings, *records, topic=None):
    lines = [json.dumps(record).encode() for record in records]
    decoded = Decoder(settings, id_names=True).decode(lines, np.arange(len(lines)), T, topic)
    return [json.loads(e) for e in encode(decoded.events)], decoded.faults, decoded.skipped


@pytest.fixture
def mapping(write):
    def mapping(title):
        block = re.search(rf"### {title}.*?```toml\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
        return load_settings(write("mapping.toml", block[1])).input

    return mapping


def fields(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def test_metarank(mapping):
    shared = {"id": "e", "timestamp": str(T), "user": "u", "session": "s"}
    interaction = shared | {"event": "interaction", "ranking": "r", "item": "b"}
    events, faults, skipped = decode(
        mapping("Metarank"),
        shared | {"event": "user", "fields": fields(age=33)},
        shared | {"event": "item", "item": "a", "fields": fields(title="Hat", vector=[0.5])},
        shared
        | {
            "event": "ranking",
            "id": "r",
            "fields": fields(query="hat"),
            "items": [{"id": "a", "relevancy": 2.0}, {"id": "b"}],
        },
        shared | {"event": "ranking", "fields": [], "items": [{"id": "a"}]},
        interaction | {"type": "click"},
        interaction | {"type": "view"},
        {"event": "rankign"},
    )
    assert events == [
        {"type": "user", "ts": T, "user": "u", "features": {"age": 33}},
        {"type": "item", "ts": T, "item": "a", "title": "Hat", "features": {"title": "Hat"}},
        {"type": "view", "ts": T, "id": "r", "user": "u", "query": "hat", "items": ["a", "b"]},
        {"type": "view", "ts": T, "id": "e", "user": "u", "items": ["a"]},
        {"type": "click", "ts": T, "id": "e", "user": "u", "item": "b", "view": "r"},
    ]
    assert ([fault.origin for fault in faults], skipped) == ([6], 1)


def test_user_behavior_insights(mapping, write):
    shared = {"query_id": "q", "client_id": "c", "timestamp": "2023-11-14T22:13:20.000Z"}
    action = shared | {"user_query": "hat", "event_attributes": {"object": {"object_id": "b"}}}
    records = [
        shared
        | {"user_query": "hat", "query": {"match_all": {}}, "query_response_hit_ids": ["a", "b"]},
        shared | {"user_query": "zzz", "query_response_hit_ids": []},
        *(action | {"action_name": name} for name in ("click", "product_hover", "page_exit")),
    ]
    settings = mapping("OpenSearch")
    expected = [
        {"type": "view", "ts": T, "id": "q", "user": "c", "query": "hat", "items": ["a", "b"]},
        {"type": "click", "ts": T, "user": "c", "item": "b", "view": "q"},
    ]
    assert decode(settings, *records) == (expected, [], 3)
    log = named(write("ubi.jsonl", "\n".join(map(json.dumps, records))), settings)
    assert read(log) == expected
    published = [json.loads(value) for chunk in log.records() for _, _, value in chunk]
    assert decode(settings, *published)[0] == decode(InputSettings(), *published)[0] == expected


def test_a_topic_or_a_file_stands_for_a_type(write):
    settings = load_settings(changes=["input.types.*.clicks=click"]).input
    record = {"ts": T, "user": "u", "item": "a"}
    assert decode(settings, record, topic="shop.clicks")[0] == [record | {"type": "click"}]
    assert "`type`" in decode(settings, record, topic="shop.other")[1][0].reason
    assert read(named(write("shop.clicks", json.dumps(record)), settings))[0]["type"] == "click"


def test_paths_and_codes_for_every_type(write):
    settings = InputSettings(
        columns={"type": "name", "ts": "meta.at", "features": "who", "user": "misspelt"},
        values={"type": {"shown": "view"}, "gender": {"1": "female"}},
        categories=("zip",),
    )
    record = {"name": "Shown", "meta": {"at": T}, "item": 1, "who": {"gender": 1, "zip": 10}}
    log = named(write("log.jsonl", json.dumps(record)), settings)
    assert read(log)[0]["features"] == {"gender": "female", "zip": "10"}
    assert log.not_found == ["misspelt"]


def test_other_spellings_in_a_plain_event():
    record = {"Type": " View", "ts": T, "item": 7.0, "User ": "u", "query": " cafe\u0301"}
    [view], *_ = decode(InputSettings(), record | {"position": "2", "features": {"age": "31"}})
    assert view.pop("features") == {"age": 31}
    assert view == {
        "type": "view",
        "ts": T,
        "user": "u",
        "item": "7",
        "query": "café",
        "position": 2,
    }
