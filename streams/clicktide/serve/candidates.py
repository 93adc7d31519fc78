"""From a request's items to their keys, and from ranked keys to JSON.

Both are kernels, since an object for each item would cost more than ranking it.
"""

from typing import Any

import msgspec
import numpy as np

from clicktide_core.arrays.kernels import Bytes, Floats, Ints, inlined, kernel
from clicktide_core.arrays.keys import hash_span, hash_spans
from clicktide_core.arrays.names import spans_of

_DECIMALS = 6
_ITEM, _CTR, _LOW, _HIGH, _END = b'{"item":', b',"ctr":', b',"low":', b',"high":', b"},"
_ENTRY_BYTES = len(_ITEM + _CTR + _LOW + _HIGH + _END) + 3 * (2 + _DECIMALS)  # but for its name
_OPEN, _CLOSE, _QUOTE, _BACKSLASH, _POINT, _ZERO = b'[]"\\.0'


def keys_of(items: list[Any]) -> tuple[Ints, list[str]]:
    """Also returns the items as text, which integers among them are not yet."""
    try:
        text = "\0".join(items)
    except TypeError:
        return keys_of(list(map(str, items)))
    keys = _hash_parts(text.encode(), len(items))
    return keys if len(keys) else hash_spans(*spans_of(items)), items


@kernel
def _hash_parts(text: Bytes | bytes, count: int) -> Ints:
    """The keys of the parts between zero bytes, or none if there are more than `count`."""
    keys, start, part = np.empty(count, np.int64), 0, 0
    for at in range(len(text) + 1):
        if at == len(text) or text[at] == 0:
            if part == count:
                return keys[:0]
            keys[part] = hash_span(text, start, at)  # type: ignore[arg-type]
            start, part = at + 1, part + 1
    return keys


def ranked_json(
    names: list[str], named: Ints, places: Ints, keys: Ints, ctr: Floats, low: Floats, high: Floats
) -> msgspec.Raw:
    """[{item, ctr, low, high}] for one or more places in `keys`. `named` are the names' keys."""
    text = _write(msgspec.json.encode(names), named, places, keys, ctr, low, high)
    return msgspec.Raw(text)  # type: ignore[call-overload,no-any-return]


@kernel
def _write(
    names: bytes, named: Ints, places: Ints, keys: Ints, ctr: Floats, low: Floats, high: Floats
) -> Bytes:
    # Where each name starts in the JSON list, and a hash table of their numbers by key.
    starts, table = np.empty(len(named) + 1, np.int64), np.full(2 * len(named) + 1, -1, np.int64)
    starts[0] = 1
    for number, key in enumerate(named):
        at = starts[number] + 1
        while names[at] != _QUOTE:
            at += 1 + (names[at] == _BACKSLASH)
        starts[number + 1] = at + 2
        table[_slot_of(key, table, named)] = number

    out, at = np.empty(len(names) + len(places) * _ENTRY_BYTES, np.uint8), 1
    for place in places:
        number = table[_slot_of(keys[place], table, named)]
        at = _put(out, at, _ITEM)
        for source in range(starts[number], starts[number + 1] - 1):
            out[at] = names[source]
            at += 1
        at = _put_rate(out, _put(out, at, _CTR), ctr[place])
        at = _put_rate(out, _put(out, at, _LOW), low[place])
        at = _put_rate(out, _put(out, at, _HIGH), high[place])
        at = _put(out, at, _END)
    out[0], out[at - 1] = _OPEN, _CLOSE
    return out[:at]


@inlined
def _slot_of(key: int, table: Ints, keys: Ints) -> int:
    slot = ((key & 0xFFFFFFFF) * len(table)) >> 32
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@inlined
def _put(out: Bytes, at: int, text: bytes) -> int:
    for offset in range(len(text)):
        out[np.uint64(at + offset)] = text[offset]
    return at + len(text)


@inlined
def _put_rate(out: Bytes, at: int, rate: float) -> int:
    digits, ten = np.uint32(rate * 10**_DECIMALS + 0.5), np.uint32(10)
    for offset in range(1 + _DECIMALS, 1, -1):
        out[np.uint64(at + offset)] = _ZERO + digits % ten
        digits //= ten
    out[at], out[at + 1] = _ZERO + digits, _POINT
    return at + 2 + _DECIMALS
