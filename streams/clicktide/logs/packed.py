"""From checked events to arrays, with no Python loop.

Reading attributes one by one costs more than parsing the JSON did. So msgspec writes the events of
`schema.py` as MessagePack, and a kernel walks that. It sees only what msgspec wrote: a list of
maps, each with its type and then every field in the schema's order.
"""

import numpy as np

from clicktide.logs.settings import MAX_FEATURES
from clicktide_core.arrays.kernels import Bytes, Floats, Ints, Records, inlined, loop
from clicktide_core.arrays.keys import NONE, hash_span
from clicktide_core.events import (
    CATEGORY,
    CLICK,
    CONTEXT,
    EMPTY,
    FEATURES_ONLY,
    ITEM,
    NUMBER,
    OWN,
    RETIRED,
    REVIVED,
    USER,
    VIEW,
)

FINE, NO_ITEM, NO_USER, NO_OWNER, EMPTY_ENTRY, TOO_MANY_FEATURES, UNEVEN_CONTEXT = range(7)
REASONS = {
    NO_ITEM: "the event names no item",
    NO_USER: "`user` is empty",
    NO_OWNER: "a click needs `user` or `view`",
    EMPTY_ENTRY: "`items` or `pool` holds an empty id",
    TOO_MANY_FEATURES: f"over {MAX_FEATURES:,} feature values",
    UNEVEN_CONTEXT: "a list in `context` needs one entry for each item",
}

# Places in the walk's `cursor`: how far it has read, and how much of each output it has filled.
AT, TEXT, LINKS, POOL, FEATURES, NAMES, PROBLEM = range(7)
SEEN_SLOTS = 4096
WORDS = b"falsetrue"  # the buffer starts with these, so that booleans have text to point at
TEXT_PER_BYTE = 4  # the most digits that one byte of a packed integer can turn into
_NIL, _FALSE, _TRUE, _FLOAT = 0xC0, 0xC2, 0xC3, 0xCB
_NAMED = np.True_  # a literal would compile each helper once more


@inlined
def _big_endian(data: Bytes, cursor: Ints, size: int) -> int:
    value = 0
    for at in range(cursor[AT], cursor[AT] + size):
        value = (value << 8) | int(data[at])
    cursor[AT] += size
    return value


@inlined
def _is_text(head: int) -> bool:
    return 0xA0 <= head <= 0xBF or 0xD9 <= head <= 0xDB


@inlined
def _is_list(head: int) -> bool:
    return 0x90 <= head <= 0x9F or 0xDC <= head <= 0xDD


@inlined
def _length(data: Bytes, cursor: Ints) -> int:
    """Enter a string, list or map. Nil has length 0."""
    head = int(data[cursor[AT]])
    cursor[AT] += 1
    if head <= _NIL:
        return head & (0x1F if head >= 0xA0 else 0x0F)
    return _big_endian(data, cursor, 1 << (head - 0xD9) if head <= 0xDB else 2 << (head & 1))


@inlined
def _next_field(data: Bytes, cursor: Ints) -> bool:
    """Pass a field's name. If its value is nil, pass that too and return False."""
    at = cursor[AT] + 1 + (data[cursor[AT]] & 0x1F)
    cursor[AT] = at + (data[at] == _NIL)
    return bool(data[at] != _NIL)


@loop
def _integer(data: Bytes, cursor: Ints) -> tuple[bool, np.uint64]:
    """Whether it is negative, and its size."""
    head = int(data[cursor[AT]])
    cursor[AT] += 1
    if head < 0x80 or head >= 0xE0:
        return head >= 0xE0, np.uint64(head if head < 0x80 else 256 - head)
    size = 1 << (head & 3)
    value = _big_endian(data, cursor, size)
    if head < 0xD0:
        return False, np.uint64(value)
    value = (value << (64 - 8 * size)) >> (64 - 8 * size)
    return value < 0, np.uint64(abs(value))


@inlined
def _float_bits(data: Bytes, cursor: Ints) -> int:
    cursor[AT] += 1
    return _big_endian(data, cursor, 8)


@loop
def _key(data: Bytes, cursor: Ints, spans: Ints, seen: Ints, named: bool | np.bool_) -> int:
    """Read a string, integer or boolean as a key. If `named`, note where its text is."""
    head = data[cursor[AT]]
    if _is_text(head):
        size = _length(data, cursor)
        start, stop = cursor[AT], cursor[AT] + size
        cursor[AT] = stop
    elif _FALSE <= head <= _TRUE:
        start, stop = (5, 9) if head == _TRUE else (0, 5)
        cursor[AT] += 1
    else:  # digits are written at the buffer's end, backwards
        negative, rest = _integer(data, cursor)
        start = stop = cursor[TEXT]
        while rest or start == stop:
            start -= 1
            data[start] = np.uint64(48) + rest % np.uint64(10)
            rest //= np.uint64(10)
        if negative:
            start -= 1
            data[start] = 45
        cursor[TEXT] = start
    key = hash_span(data, start, stop)
    if named and key != NONE and seen[key % SEEN_SLOTS] != key:
        seen[key % SEEN_SLOTS] = key
        spans[cursor[NAMES], 0], spans[cursor[NAMES], 1] = start, stop
        cursor[NAMES] += 1
    return key


@inlined
def _key_field(data: Bytes, cursor: Ints, spans: Ints, seen: Ints, named: bool | np.bool_) -> int:
    return _key(data, cursor, spans, seen, named) if _next_field(data, cursor) else NONE


@loop
def _read_features(
    data: Bytes,
    cursor: Ints,
    spans: Ints,
    seen: Ints,
    features: Records,
    scope: np.int64,
    links: int,
) -> None:
    for _ in range(_length(data, cursor)):
        field = _key(data, cursor, spans, seen, _NAMED)
        first = cursor[FEATURES]
        listed = _is_list(data[cursor[AT]])
        count = _length(data, cursor) if listed else 1
        by_rank = listed and scope == CONTEXT
        if by_rank and count != links:
            cursor[PROBLEM] = UNEVEN_CONTEXT
        for rank in range(count):
            form, value = EMPTY, NONE
            if data[cursor[AT]] == _FLOAT:
                form, value = NUMBER, _float_bits(data, cursor)
            elif data[cursor[AT]] == _NIL:
                cursor[AT] += 1
            else:
                value = _key(data, cursor, spans, seen, _NAMED)
                form = CATEGORY if value != NONE else EMPTY
            if form != EMPTY and field != NONE:
                entry = features[cursor[FEATURES]]
                entry["field"], entry["value"], entry["form"] = field, value, form
                entry["scope"] = rank if by_rank else scope
                cursor[FEATURES] += 1
        if cursor[FEATURES] == first and field != NONE:
            entry = features[first]
            entry["field"], entry["value"], entry["form"] = field, NONE, EMPTY
            entry["scope"] = scope
            cursor[FEATURES] += 1


@loop
def _read_ids(data: Bytes, cursor: Ints, spans: Ints, seen: Ints, keys: Ints, place: int) -> None:
    for _ in range(_length(data, cursor)):
        key = _key(data, cursor, spans, seen, _NAMED)
        if key == NONE:
            cursor[PROBLEM] = EMPTY_ENTRY
        keys[cursor[place]] = key
        cursor[place] += 1


@loop
def walk(
    data: Bytes,
    cursor: Ints,
    spans: Ints,
    seen: Ints,
    rows: Records,
    links: Ints,
    pool: Ints,
    features: Records,
    times: Floats,
    problems: Ints,
    user_names: bool,
    id_names: bool,
) -> None:
    """Fill the arrays. A time that is text becomes NaN, and is left to the caller."""
    for i in range(_length(data, cursor)):
        row = rows[i]
        row["weight"], row["position"] = 1, 1
        row["links_at"], row["pool_at"] = cursor[LINKS], cursor[POOL]
        row["features_at"] = cursor[FEATURES]
        cursor[PROBLEM] = FINE
        _length(data, cursor)
        _next_field(data, cursor)
        initial = data[cursor[AT] + 1]
        _next_field(data, cursor)  # the type's value is passed as a name is
        _next_field(data, cursor)
        if data[cursor[AT]] == _FLOAT:
            times[i] = np.int64(_float_bits(data, cursor)).view(np.float64)
        else:
            times[i] = np.nan
            _key(data, cursor, spans, seen, not _NAMED)

        kind = VIEW if initial == 118 else CLICK if initial == 99 else ITEM  # v, c
        row["kind"] = kind = USER if initial == 117 else kind  # u
        if kind >= VIEW:
            row["id"] = _key_field(data, cursor, spans, seen, id_names)
        if kind != ITEM:
            row["user"] = _key_field(data, cursor, spans, seen, user_names)
        if kind != USER:
            row["item"] = _key_field(data, cursor, spans, seen, _NAMED)
        if kind in (ITEM, CLICK):
            row["ref"] = _key_field(data, cursor, spans, seen, id_names or kind == ITEM)
        if kind == ITEM:
            if _next_field(data, cursor):
                row["flags"] = REVIVED if _big_endian(data, cursor, 1) == _TRUE else RETIRED
            if _next_field(data, cursor) and _big_endian(data, cursor, 1) == _TRUE:
                row["flags"] |= FEATURES_ONLY
        if kind == VIEW:
            row["query"] = _key_field(data, cursor, spans, seen, _NAMED)
            row["bucket"] = _key_field(data, cursor, spans, seen, _NAMED)
            if _next_field(data, cursor):
                row["position"] = _integer(data, cursor)[1]
            if _next_field(data, cursor):
                row["propensity"] = np.int64(_float_bits(data, cursor)).view(np.float64)
            if _next_field(data, cursor):
                _read_ids(data, cursor, spans, seen, links, LINKS)
            if cursor[LINKS] == row["links_at"]:
                links[cursor[LINKS]] = row["item"]
                cursor[LINKS] += 1
            row["item"] = links[row["links_at"]]
            if _next_field(data, cursor):
                _read_ids(data, cursor, spans, seen, pool, POOL)
        shown = cursor[LINKS] - row["links_at"]
        if kind != CLICK and _next_field(data, cursor):
            _read_features(data, cursor, spans, seen, features, np.int64(OWN), shown)
        if kind == VIEW and _next_field(data, cursor):
            _read_features(data, cursor, spans, seen, features, np.int64(CONTEXT), shown)

        row["n_links"], row["n_pool"] = shown, cursor[POOL] - row["pool_at"]
        row["n_features"] = cursor[FEATURES] - row["features_at"]
        problems[i] = cursor[PROBLEM]
        if cursor[FEATURES] - row["features_at"] > MAX_FEATURES:
            problems[i] = TOO_MANY_FEATURES
        elif kind == USER and row["user"] == NONE:
            problems[i] = NO_USER
        elif kind != USER and row["item"] == NONE:
            problems[i] = NO_ITEM
        elif kind == CLICK and row["user"] == NONE and row["ref"] == NONE:
            problems[i] = NO_OWNER
