"""From valid JSON to arrays, with no Python object for any field.

The walk takes what is plainly an event of `schema.py`. Whatever else it meets, it calls ODD and
leaves to `tidy.py`, which either says what is wrong or writes the record plainly.
"""

from typing import Any, cast

import numpy as np

from clicktide.logs.records.tokens import (
    BACKSLASH,
    END_LIST,
    END_OBJECT,
    FALSE,
    LIST,
    NULL,
    OBJECT,
    QUOTE,
    TRUE,
    byte,
    next_token,
    number,
    past_space,
    value_end,
    word,
)
from clicktide.logs.settings import FIELDS, MAX_FEATURES, MAX_PAGE, MAX_POOL, MAX_POSITION, TYPES
from clicktide_core import events as ev
from clicktide_core.arrays.kernels import Bytes, Floats, Ints, Record, Records, inlined, loop
from clicktide_core.arrays.keys import NONE, hash_span

# A record's problem is the highest that it has.
FINE, UNEVEN_CONTEXT, EMPTY_ENTRY, NO_OWNER, NO_ITEM, NO_USER, TOO_MANY_FEATURES, ODD = range(8)
REASONS = {
    UNEVEN_CONTEXT: "a list in `context` needs one entry for each item",
    EMPTY_ENTRY: "`items` or `pool` holds an empty id",
    NO_OWNER: "a click needs `user` or `view`",
    NO_ITEM: "the event names no item",
    NO_USER: "`user` is empty",
    TOO_MANY_FEATURES: f"over {MAX_FEATURES:,} feature values",
    ODD: "the record is not an event",
}

# The walk's `state` starts with where a record has each of FIELDS, or 0. Then come how much of
# each output is filled, the record's problem, and a hash set of the keys that have been named.
TYPE, TS, ID, USER, ITEM, ITEMS, VIEW, QUERY, BUCKET, POSITION = range(10)
PROPENSITY, POOL, FEATURES, CONTEXT, TITLE, ACTIVE, FEATURES_ONLY = range(10, len(FIELDS))
N_LINKS, N_POOL, N_FEATURES, N_NAMES, N_TEXT, PROBLEM, SEEN = range(len(FIELDS), len(FIELDS) + 7)
# As NumPy values, since each literal would compile a helper once more.
_NAMED: Any = np.True_
_PAGE_LIMIT, _POOL_LIMIT, _NO_LINKS = cast(Any, np.array([MAX_PAGE, MAX_POOL, -1]))

_BASE, _SLOTS = 135, 256
_WORDS = (*FIELDS, "click")
_CODES, _WORD_AT = np.zeros(_SLOTS, np.int64), np.full(_SLOTS, -1, np.int64)
for _number, _word in enumerate(_WORDS):
    _code = sum((ord(c) | 32) * _BASE**n for n, c in enumerate(reversed(_word))) % 2**56
    assert _WORD_AT[_code % _SLOTS] < 0, "choose another _BASE"
    _CODES[_code % _SLOTS], _WORD_AT[_code % _SLOTS] = _code, _number
_KINDS = np.array([TYPES.index(word) if word in TYPES else -1 for word in (*_WORDS, "")])


@inlined
def _flag(state: Ints, problem: int) -> None:
    state[PROBLEM] = max(state[PROBLEM], problem)


@inlined
def _known_word(data: Bytes, at: int, state: Ints) -> tuple[int, int]:
    """Which of _WORDS the string at `at` is, or -1, and its end. Another spelling of one is ODD."""
    code, exact, stop = 0, True, at + 1
    while byte(data, stop) != QUOTE and byte(data, stop) != BACKSLASH:
        letter = byte(data, stop)
        exact &= letter >= 95
        code = code * _BASE + (letter | 32) if letter != 32 else code
        stop += 1
    if byte(data, stop) == BACKSLASH:
        _flag(state, ODD)
        return -1, value_end(data, at)
    code &= 2**56 - 1
    if _CODES[code & (_SLOTS - 1)] != code:
        return -1, stop + 1
    if not exact:
        _flag(state, ODD)
    return _WORD_AT[code & (_SLOTS - 1)], stop + 1


@inlined
def _find_fields(data: Bytes, at: int, state: Ints) -> None:
    for place in range(N_LINKS):
        state[place] = 0
    at = past_space(data, past_space(data, at) + 1)
    while byte(data, at) != END_OBJECT:
        field, at = _known_word(data, at, state)
        at = next_token(data, at)
        if 0 <= field < N_LINKS:
            state[field] = at if byte(data, at) != NULL else 0
        at = next_token(data, value_end(data, at))


@inlined
def _key_of(data: Bytes, start: int, stop: int, state: Ints, spans: Ints, named: bool) -> int:
    """If `named`, note where a new key's text is. The set stops growing when it is half full."""
    key = hash_span(data, start, stop)
    if named and key != NONE:
        mask = len(state) - SEEN - 1
        slot = key & mask
        while state[SEEN + slot] != key and state[SEEN + slot] != NONE:
            slot = (slot + 1) & mask
        if state[SEEN + slot] != key:
            count = state[N_NAMES]
            state[SEEN + slot] = key if 2 * count < mask else NONE
            spans[3 * count], spans[3 * count + 1], spans[3 * count + 2] = key, start, stop
            state[N_NAMES], state[N_TEXT] = count + 1, state[N_TEXT] + stop - start
    return key


@loop
def _id(data: Bytes, at: int, state: Ints, spans: Ints, named: bool) -> tuple[int, int]:
    """The key of the string or integer at `at`, and its end."""
    start, stop, end = word(data, at)
    if not stop:
        _flag(state, ODD)
        return NONE, value_end(data, at)
    return _key_of(data, start, stop, state, spans, named), end


@inlined
def _id_field(data: Bytes, field: int, state: Ints, spans: Ints, named: bool) -> int:
    return _id(data, state[field], state, spans, named)[0] if state[field] else NONE


@loop
def _ids(data: Bytes, at: int, state: Ints, spans: Ints, keys: Ints, limit: int) -> int:
    """Read a list into `keys`, and return its length."""
    if byte(data, at) != LIST:
        _flag(state, ODD)
        return 0
    count, at = 0, past_space(data, at + 1)
    while byte(data, at) != END_LIST:
        keys[count], at = _id(data, at, state, spans, _NAMED)
        _flag(state, ODD if count == limit else EMPTY_ENTRY if keys[count] == NONE else FINE)
        count, at = count + 1, next_token(data, at)
    return count


@inlined
def _add(features: Records, state: Ints, field: int, value: int, form: int, scope: int) -> None:
    if field != NONE:
        entry = features[state[N_FEATURES]]
        entry["field"], entry["value"], entry["form"], entry["scope"] = field, value, form, scope
        state[N_FEATURES] += 1


@loop
def _features(data: Bytes, at: int, state: Ints, spans: Ints, out: Records, links: int) -> None:
    """Read `features` if `links` is negative, and else the `context` of so many items."""
    if byte(data, at) != OBJECT:
        _flag(state, ODD)
        return
    scope, at = ev.OWN if links < 0 else ev.CONTEXT, past_space(data, at + 1)
    while byte(data, at) != END_OBJECT:
        field, at = _id(data, at, state, spans, _NAMED)
        first, at = state[N_FEATURES], next_token(data, at)
        listed, rank = byte(data, at) == LIST, 0
        by_rank, of_ids = listed and links >= 0, listed and links < 0
        at = past_space(data, at + 1) if listed else at
        while byte(data, at) != END_LIST if listed else rank == 0:
            head, form, value = byte(data, at), ev.CATEGORY, NONE
            start, stop, end = word(data, at)
            if head != QUOTE and not (of_ids and stop):
                end = value_end(data, at)
                stop = end if head in (TRUE, FALSE) else start
                if stop == start and head != NULL:
                    amount = number(data, at) + 0.0  # or -0 would rank below 0
                    form, value = ev.NUMBER, np.float64(amount).view(np.int64)  # type: ignore[assignment]
                    _flag(state, ODD if np.isnan(amount) else FINE)
                _flag(state, ODD if of_ids else FINE)
            if stop > start:
                value = _key_of(data, start, stop, state, spans, _NAMED)
            if stop > start or form == ev.NUMBER:
                _add(out, state, field, value, form, rank if by_rank else scope)
            rank, at = rank + 1, next_token(data, end)
        if listed:
            at = next_token(data, at + 1)
        if by_rank and rank != links:
            _flag(state, UNEVEN_CONTEXT)
        if state[N_FEATURES] == first:
            _add(out, state, field, NONE, ev.EMPTY, scope)


@inlined
def _truth(data: Bytes, field: int, state: Ints, if_true: int, if_false: int) -> int:
    if not state[field]:
        return 0
    head = byte(data, state[field])
    _flag(state, FINE if head in (TRUE, FALSE) else ODD)
    return if_true if head == TRUE else if_false


@inlined
def _view(data: Bytes, row: Record, state: Ints, spans: Ints, links: Ints, pool: Ints) -> None:
    row["query"] = _id_field(data, QUERY, state, spans, _NAMED)
    row["bucket"] = _id_field(data, BUCKET, state, spans, _NAMED)
    if state[POSITION]:
        position = number(data, state[POSITION])
        whole = 1 <= position <= MAX_POSITION and position == np.floor(position)
        row["position"] = position if whole else 1
        _flag(state, FINE if whole else ODD)
    if state[PROPENSITY]:
        row["propensity"] = propensity = number(data, state[PROPENSITY])
        _flag(state, FINE if 0 <= propensity <= 1 else ODD)
    shown = 0
    if state[ITEMS]:
        shown = _ids(data, state[ITEMS], state, spans, links[state[N_LINKS] :], _PAGE_LIMIT)
    if shown:
        row["flags"] = ev.LISTED
    else:
        shown, links[state[N_LINKS]] = 1, row["item"]
    row["item"], row["n_links"] = links[state[N_LINKS]], shown
    state[N_LINKS] += shown
    if state[POOL]:
        size = _ids(data, state[POOL], state, spans, pool[state[N_POOL] :], _POOL_LIMIT)
        row["n_pool"] = size
        state[N_POOL] += size


@loop
def walk(
    data: Bytes,
    starts: Ints,
    state: Ints,
    spans: Ints,
    rows: Records,
    links: Ints,
    pool: Ints,
    features: Records,
    times: Floats,
    problems: Ints,
    usual_kind: int,
    user_names: bool,
    id_names: bool,
) -> None:
    """Fill the arrays. A time that is text is NaN, with its span in the row's `ts` and `delay`."""
    for i in range(len(rows)):
        row = rows[i]
        row["weight"], row["position"] = 1, 1
        row["links_at"], row["pool_at"] = state[N_LINKS], state[N_POOL]
        row["features_at"], state[PROBLEM] = state[N_FEATURES], FINE
        _find_fields(data, starts[i], state)
        kind = -1 if state[TYPE] else usual_kind
        if state[TYPE] and byte(data, state[TYPE]) == QUOTE:
            kind = _KINDS[_known_word(data, state[TYPE], state)[0]]
        if kind < 0 or not state[TS] or (kind == ev.USER and not state[FEATURES]):
            times[i], problems[i] = 0, ODD
            continue

        row["kind"], times[i] = kind, number(data, state[TS])
        if byte(data, state[TS]) == QUOTE:
            row["ts"], row["delay"], _ = word(data, state[TS])
        elif np.isnan(times[i]):
            _flag(state, ODD)
        if kind >= ev.VIEW:
            row["id"] = _id_field(data, ID, state, spans, id_names)
        if kind != ev.ITEM:
            row["user"] = _id_field(data, USER, state, spans, user_names)
        if kind != ev.USER:
            row["item"] = _id_field(data, ITEM, state, spans, _NAMED)
        if kind == ev.CLICK:
            row["ref"] = _id_field(data, VIEW, state, spans, id_names)
        elif kind == ev.VIEW:
            _view(data, row, state, spans, links, pool)
        elif kind == ev.ITEM:
            row["ref"] = _id_field(data, TITLE, state, spans, _NAMED)
            row["flags"] = _truth(data, ACTIVE, state, ev.REVIVED, ev.RETIRED)
            row["flags"] |= _truth(data, FEATURES_ONLY, state, ev.FEATURES_ONLY, 0)
        if kind != ev.CLICK and state[FEATURES]:
            _features(data, state[FEATURES], state, spans, features, _NO_LINKS)
        if kind == ev.VIEW and state[CONTEXT]:
            _features(
                data, state[CONTEXT], state, spans, features, state[N_LINKS] - row["links_at"]
            )

        row["n_features"] = count = state[N_FEATURES] - row["features_at"]
        if count > MAX_FEATURES:
            _flag(state, TOO_MANY_FEATURES)
        elif row["item"] == NONE and kind != ev.USER:
            _flag(state, NO_ITEM)
        elif row["user"] == NONE and kind == ev.USER:
            _flag(state, NO_USER)
        elif row["user"] == NONE and kind == ev.CLICK and row["ref"] == NONE:
            _flag(state, NO_OWNER)
        problems[i] = state[PROBLEM]


@loop
def copy_names(data: Bytes, spans: Ints, keys: Ints, offsets: Ints, text: Bytes) -> None:
    offsets[0] = 0
    for i in range(len(keys)):
        keys[i], start, stop = spans[3 * i], spans[3 * i + 1], spans[3 * i + 2]
        for at in range(stop - start):
            text[offsets[i] + at] = data[start + at]
        offsets[i + 1] = offsets[i] + stop - start
