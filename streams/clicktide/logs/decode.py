"""JSON records to `Events`. A record ends as one row or one fault, whatever the others hold."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from clicktide.logs import times, words
from clicktide.logs.faults import NOT_UTF8, TOO_LONG, Decoded, Fault
from clicktide.logs.records import walk
from clicktide.logs.records.tidy import Tidier
from clicktide.logs.records.tokens import SCRATCH
from clicktide.logs.settings import MAX_DEPTH, MAX_RECORD_BYTES, TYPES, InputSettings
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.names import Names
from clicktide_core.events import FEATURE, LINK, ROW, Events

__all__ = ["Decoded", "Decoder", "Fault"]

MAX_REASON = 200
MOST_SLOTS = 1 << 15  # of the walk's set of names, which then still fits the CPU's cache
_STAND_IN = b'{"type":"user","ts":0,"user":0,"features":{}}'  # keeps a bad record's place
_NOT_JSON = b"{}"  # stands for a record that the walk must not see, and is ODD
_SKIPPED = ""  # in place of a reason
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_check = msgspec.json.Decoder(msgspec.defstruct("AnyObject", [], gc=False)).decode


class Decoder:
    """`user_names` and `id_names` say whether those keys get their text in `Events.names`."""

    def __init__(
        self, settings: InputSettings, user_names: bool = True, id_names: bool = False
    ) -> None:
        self._settings = settings
        self._named = user_names, id_names
        self.tidier = Tidier(settings)

    def decode(
        self, records: Sequence[bytes | None], origins: Ints, now: int, topic: str | None = None
    ) -> Decoded:
        """Rows and faults in the order of `records`. `now` is the wall clock."""
        usual = words.type_for(topic, self._settings.types)
        reasons: dict[int, str] = {}
        plain, sizes = _within_limits(records, reasons)
        if self.tidier.changes_events:
            self._tidy(plain, range(len(plain)), usual, reasons)
            events, stamps, problems = self._walk(plain, _sizes(plain), usual)
        else:
            valid = _valid(plain)
            events, stamps, problems = self._walk(
                valid, sizes if valid is plain else _sizes(valid), usual, reasons
            )
            odd = np.flatnonzero(problems == walk.ODD).tolist() if problems.any() else []
            if self._tidy(plain, odd, usual, reasons):
                events, stamps, problems = self._walk(plain, _sizes(plain), usual, reasons)

        good = (stamps >= 0) & (stamps <= now + times.DAY) & (problems == walk.FINE)
        events.rows["origin"] = origins
        if not reasons and good.all():
            events.rows["ts"] = stamps
            return Decoded(words.composed(events), [])

        for i in np.flatnonzero(~good).tolist():
            reasons.setdefault(i, walk.REASONS.get(problems[i], f"`ts` {times.problem(stamps[i])}"))
        good[list(reasons)] = False
        events.rows["ts"] = np.where(good, stamps, 0)
        faults = [Fault(int(origins[i]), reasons[i]) for i in sorted(reasons) if reasons[i]]
        return Decoded(words.composed(events[good].compact()), faults, len(reasons) - len(faults))

    def _tidy(
        self,
        records: list[bytes],
        chosen: Sequence[int],
        usual: str | None,
        reasons: dict[int, str],
    ) -> bool:
        """Rewrite the chosen records in place. Returns whether any of them is an event."""
        mended = False
        for i in chosen:
            tidied = None
            try:
                if i not in reasons and (tidied := self.tidier.tidy(records[i], usual)) is None:
                    reasons[i] = _SKIPPED
            except ValueError as error:
                reasons[i] = str(error)[:MAX_REASON]
            records[i] = tidied or _STAND_IN
            mended |= tidied is not None
        return mended

    def _walk(
        self,
        records: list[bytes],
        sizes: Ints,
        usual: str | None,
        reasons: dict[int, str] | None = None,
    ) -> tuple[Events, Floats, Ints]:
        """The events, their times, and what is wrong with each."""
        text = bytearray().join([bytes(SCRATCH), *records, b"\0"])
        if reasons is not None and not text.isascii() and _mark_bad_text(records, text, reasons):
            records = [_STAND_IN if i in reasons else each for i, each in enumerate(records)]
            return self._walk(records, _sizes(records), usual)
        data, count = np.frombuffer(text, np.uint8), len(records)
        # Each entry of a list takes two bytes or more. Memory that is never written costs nothing.
        most = len(data) // 2
        slots = min(MOST_SLOTS, 1 << len(data).bit_length())
        state, spans = np.zeros(walk.SEEN + slots, np.int64), np.empty(3 * most, np.int64)
        shown, pool = np.empty(most, np.int64), np.empty(most, np.int64)
        rows, features = np.zeros(count, ROW), np.empty(most, FEATURE)
        stamps, problems = np.empty(count), np.empty(count, np.int64)
        starts, kind = SCRATCH + sizes.cumsum() - sizes, TYPES.index(usual) if usual else -1
        outputs = rows, shown, pool, features, stamps, problems
        walk.walk(data, starts, state, spans, *outputs, kind, *self._named)

        n_links, n_pool, n_features, n_names, n_text = state[walk.N_LINKS : walk.PROBLEM].tolist()
        links = np.zeros(n_links, LINK)
        links["item"] = shown[:n_links]
        features = raw(features)[:n_features].copy().view(FEATURE)
        keys, offsets = np.empty(n_names, np.int64), np.empty(n_names + 1, np.int64)
        names = Names(keys, offsets, np.empty(n_text, np.uint8))
        walk.copy_names(data, spans, keys, offsets, names.text)
        if 2 * n_names >= slots:  # the set filled up, so later names may repeat
            names = Names.from_spans(names.text, offsets[:-1], offsets[1:])[1]

        stamps = times.from_numbers(stamps, self._settings)
        if len(spelled := rows["delay"].nonzero()[0]):
            edges = zip(rows["ts"][spelled].tolist(), rows["delay"][spelled].tolist(), strict=True)
            texts = [text[start:stop].decode() for start, stop in edges]
            stamps[spelled], rows["delay"] = times.from_texts(texts, self._settings), 0
        return Events(rows, links, pool[:n_pool].copy(), features, names), stamps, problems


def _sizes(records: Sequence[bytes]) -> Ints:
    return np.fromiter(map(len, records), np.int64, len(records))


def _within_limits(given: Sequence[Any], reasons: dict[int, str]) -> tuple[list[bytes], Ints]:
    records = list(given) if all(given) else [record or b"" for record in given]
    sizes = _sizes(records)
    for i in ((sizes == 0) | (sizes > 2 * MAX_DEPTH)).nonzero()[0].tolist():
        if not records[i]:
            reasons[i] = "the record is empty"
        elif len(records[i]) > MAX_RECORD_BYTES:
            reasons[i] = TOO_LONG
        elif _too_deep(records[i]):
            reasons[i] = f"the record is nested over {MAX_DEPTH} levels deep"
        else:
            continue
        records[i], sizes[i] = _STAND_IN, len(_STAND_IN)
    return records, sizes


def _too_deep(record: bytes) -> bool:
    if record.count(b"[") + record.count(b"{") <= MAX_DEPTH:
        return False
    brackets = re.findall(rb"[][{}]", _STRING.sub(b"", record))
    return any(d > MAX_DEPTH for d in accumulate(1 if b in b"[{" else -1 for b in brackets))


def _valid(records: list[bytes]) -> list[bytes]:
    """`records` if each is a JSON object, or else a copy with _NOT_JSON for the others."""
    valid, remaining = records, iter(records)
    checked: list[object] = []
    while True:
        try:
            checked.extend(map(_check, remaining))  # keeps what came before an error
            return valid
        except (ValueError, msgspec.DecodeError, RecursionError):
            valid = list(records) if valid is records else valid
            valid[len(checked)] = _NOT_JSON
            checked.append(None)


def _mark_bad_text(records: list[bytes], joined: bytearray, reasons: dict[int, str]) -> bool:
    """Whether some records are not UTF-8, which msgspec does not check in what it skips."""
    if _is_utf8(joined):
        return False
    reasons.update((i, NOT_UTF8) for i, record in enumerate(records) if not _is_utf8(record))
    return True


def _is_utf8(text: bytes | bytearray) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True
