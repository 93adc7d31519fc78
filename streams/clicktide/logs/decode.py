"""JSON records to `Events`. Every record ends as one row or one fault, whatever the others hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np

from clicktide.logs import packed, times
from clicktide.logs.schema import Click, Event, Item, User, View
from clicktide.logs.settings import MAX_DEPTH, MAX_RECORD_BYTES, InputSettings
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.names import Names
from clicktide_core.events import FEATURE, LINK, ROW, Events

MAX_REASON = 200
_STAND_IN = b'{"type":"user","ts":0,"user":0,"features":{}}'  # keeps a bad record's place
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_parse = msgspec.json.Decoder(User | Item | View | Click).decode
_pack = msgspec.msgpack.Encoder().encode


class Fault(NamedTuple):
    origin: int
    reason: str


@dataclass(frozen=True, slots=True)
class Decoded:
    events: Events
    faults: list[Fault]


class Decoder:
    """`user_names` and `id_names` say whether those keys get their text in `Events.names`."""

    def __init__(
        self, settings: InputSettings, user_names: bool = True, id_names: bool = False
    ) -> None:
        self._settings = settings
        self._named = user_names, id_names

    def decode(
        self, records: Sequence[bytes | None], origins: Ints, now: int, topic: str | None = None
    ) -> Decoded:
        """Rows and faults in the order of `records`. `now` is the wall clock."""
        reasons: dict[int, str] = {}
        parsed = _parse_all(_within_limits(records, reasons), reasons)
        events, stamps, problems = _to_arrays(parsed, *self._named)

        stamps = times.from_epoch(stamps)
        spelled = np.flatnonzero(np.isnan(stamps))
        stamps[spelled] = [times.from_text(str(parsed[i].ts)) for i in spelled.tolist()]
        good = (stamps >= 0) & (stamps <= now + times.DAY) & (problems == packed.FINE)
        events.rows["ts"] = np.where(good, stamps, 0)
        events.rows["origin"] = origins
        if good.all() and not reasons:
            return Decoded(events, [])

        for i in np.flatnonzero(~good).tolist():
            wrong_time = times.AHEAD if stamps[i] > now else times.NOT_A_TIME
            reasons[i] = packed.REASONS.get(int(problems[i]), f"`ts` {wrong_time}")
        good[list(reasons)] = False
        faults = [Fault(int(origins[i]), reasons[i]) for i in sorted(reasons)]
        return Decoded(events[good].compact(), faults)


def _within_limits(records: Sequence[Any], reasons: dict[int, str]) -> Sequence[bytes]:
    if all(records) and max(map(len, records), default=0) <= 2 * MAX_DEPTH:
        return records
    records = list(records)
    for i in [i for i, record in enumerate(records) if not record or len(record) > 2 * MAX_DEPTH]:
        if not records[i]:
            reasons[i] = "the record is empty"
        elif len(records[i]) > MAX_RECORD_BYTES:
            reasons[i] = f"the record is over {MAX_RECORD_BYTES:,} bytes"
        elif _too_deep(records[i]):
            reasons[i] = f"the record is nested over {MAX_DEPTH} levels deep"
        else:
            continue
        records[i] = _STAND_IN
    return records


def _too_deep(record: bytes) -> bool:
    if record.count(b"[") + record.count(b"{") <= MAX_DEPTH:
        return False
    brackets = re.findall(rb"[][{}]", _STRING.sub(b"", record))
    return any(d > MAX_DEPTH for d in accumulate(1 if b in b"[{" else -1 for b in brackets))


def _parse_all(records: Sequence[bytes], reasons: dict[int, str]) -> list[Event]:
    parsed: list[Event] = []
    remaining = iter(records)
    while True:
        try:
            parsed.extend(map(_parse, remaining))  # keeps what came before an error
            return parsed
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            reasons[len(parsed)] = str(error).replace("`$.", "`")[:MAX_REASON]
            parsed.append(_parse(_STAND_IN))


def _packable(event: Event) -> Any:
    try:
        return msgspec.Raw(_pack(event))
    except OverflowError:
        return _long_ids_as_text(msgspec.to_builtins(event))


def _long_ids_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _long_ids_as_text(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [_long_ids_as_text(entry) for entry in value]
    return str(value) if isinstance(value, int) and value.bit_length() > 63 else value


def _to_arrays(
    parsed: list[Event], user_names: bool, id_names: bool
) -> tuple[Events, Floats, Ints]:
    """The events, their times as they were given, and what is wrong with each."""
    try:
        message = _pack(parsed)
    except OverflowError:  # MessagePack's integers end at 64 bits
        message = _pack([_packable(event) for event in parsed])
    # Each entry of a list takes a byte or more. Memory that is never written costs nothing.
    size, start = len(message), len(packed.WORDS)
    data = np.empty(start + size * (1 + packed.TEXT_PER_BYTE), np.uint8)
    data[: start + size] = np.frombuffer(packed.WORDS + message, np.uint8)
    cursor = np.zeros(packed.PROBLEM + 1, np.int64)
    cursor[packed.AT], cursor[packed.TEXT] = start, len(data)
    spans, seen = np.empty((size, 2), np.int64), np.zeros(packed.SEEN_SLOTS, np.int64)
    shown, pool = np.empty(size, np.int64), np.empty(size, np.int64)
    rows, features = np.zeros(len(parsed), ROW), np.empty(size, FEATURE)
    stamps, problems = np.empty(len(parsed)), np.empty(len(parsed), np.int64)
    outputs = rows, shown, pool, features, stamps, problems
    packed.walk(data, cursor, spans, seen, *outputs, user_names, id_names)

    links = np.zeros(cursor[packed.LINKS], LINK)
    links["item"] = shown[: len(links)]
    starts, stops = np.ascontiguousarray(spans[: cursor[packed.NAMES]].T)
    features = raw(features)[: cursor[packed.FEATURES]].copy().view(FEATURE)
    names = Names.from_spans(data, starts, stops)[1]
    return (
        Events(rows, links, pool[: cursor[packed.POOL]].copy(), features, names),
        stamps,
        problems,
    )
