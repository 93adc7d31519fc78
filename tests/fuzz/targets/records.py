"""JSON records. The walk must find in each exactly what it finds once msgspec has rewritten it."""

import json

import numpy as np

from clicktide.logs.decode import Decoder
from clicktide.logs.encode import encode
from clicktide.logs.settings import InputSettings

NOW = 1_800_000_000_000
SEEDS = [
    b'{"type":"user","ts":1772409600000,"user":"u1","features":{"age":31.5e0,"b":["x",7],"c":true}}',
    b'{"ts": 1772409600.25, "item": 9, "type": "item", "title": "R\\u00e9\\n\\"", "active": false}',
    b'{"type":"view","ts":"2026-03-02T00:00:05Z","id":"v","items":["a",-2],"position":2,"pool":[1],'
    b'"context":{"m":[0.12345678901234567,"s"],"n":null},"propensity":0.05,"x":{"y":[[],"}"]}}',
    b'{"type":"view","ts":"Mar 2, 2026 1:02 PM","item":"a","query":"q","bucket":1,"features":{}}',
    b'{"Type":"Click","ts":1772409611000,"id":7.0,"user":"u1","item":"a9","view":"v1"}',
    b'{"event":"ranking","at":{"ms":1772409611000},"hits":[{"id":"a"},{"id":"b"}],'
    b'"fields":[{"name":"query","value":"cat"},{"name":"n","value":{"deep":1}}]}',
    b'{"type":"user","ts":1772409600000,"user":"u1","features":{"c":-0}}',
]
RULE = {"when": {"event": "ranking"}, "ts": "at.ms", "items": "hits.id", "features": "fields"}
_walked, _rewritten, _mapped = (
    Decoder(settings, id_names=True)
    for settings in (
        InputSettings(),
        InputSettings(categories=("no such feature",)),
        InputSettings(events={"view": RULE}, values={"b": {"7": "seven"}}),
    )
)


def run(data, folder):
    records = [SEEDS[0], data, *[SEEDS[2]] * (20 if len(data) % 2 else 1)]  # checked in bulk
    origins = np.arange(len(records))
    walked, rewritten, mapped = (
        decoder.decode(records, origins, NOW) for decoder in (_walked, _rewritten, _mapped)
    )
    for each in (walked, rewritten, mapped):
        assert sorted([*each.events.rows["origin"], *(f.origin for f in each.faults)]) == list(
            origins
        )
    if not rewritten.faults:  # it also refuses huge numbers in fields that the walk skips
        assert encode(walked.events) == encode(rewritten.events) or _repeats_a_key(data)


def _repeats_a_key(data):
    objects = []
    json.loads(data.strip(b"\xef\xbb\xbf, \t\r\n"), object_pairs_hook=objects.append)
    return any(len(dict(pairs)) < len(pairs) for pairs in objects)
