"""From a request's items to their keys and back, with as little Python as can be for each item."""

from typing import Any

import numpy as np

from clicktide_core.arrays.kernels import Bytes, Floats, Ints, kernel
from clicktide_core.arrays.keys import hash_span, hash_spans
from clicktide_core.arrays.names import spans_of


def keys_of(items: list[Any]) -> tuple[Ints, list[str]]:
    """Also returns the items as text, which integers among them are not yet."""
    try:
        text = "\0".join(items)
    except TypeError:
        return keys_of(list(map(str, items)))
    if text.count("\0") != len(items) - 1:
        return hash_spans(*spans_of(items)), items
    return _hash_parts(text.encode(), len(items)), items


@kernel
def _hash_parts(text: Bytes | bytes, count: int) -> Ints:
    keys, start, part = np.empty(count, np.int64), 0, 0
    for at in range(len(text) + 1):
        if at == len(text) or text[at] == 0:
            keys[part] = hash_span(text, start, at)  # type: ignore[arg-type]
            start, part = at + 1, part + 1
    return keys


@kernel
def gather(
    places: Ints, given: Ints, keys: Ints, ctr: Floats, low: Floats, high: Floats
) -> tuple[Ints, Floats]:
    """Of the ranked items at some places: where each is among the `given` keys, and its rates."""
    origins, rates = np.zeros(len(places), np.int64), np.empty((3, len(places)))
    for i, place in enumerate(places):
        while origins[i] < len(given) and given[origins[i]] != keys[place]:
            origins[i] += 1
        rates[0, i], rates[1, i], rates[2, i] = ctr[place], low[place], high[place]
    return origins, rates
