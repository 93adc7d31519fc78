"""Building blocks of simulated `Events`."""

from collections.abc import Sequence

import numpy as np

from clicktide_core.arrays.kernels import Array, Bytes, Ints, Records, kernel
from clicktide_core.arrays.keys import NONE, hash_spans, key_of
from clicktide_core.arrays.names import Names
from clicktide_core.events import CATEGORY, FEATURE, LINK, OWN, VIEW, Events, blank_rows


@kernel
def _spell(letter: int, numbers: Ints) -> tuple[Bytes, Ints]:
    text, offsets = np.empty(20 * len(numbers), np.uint8), np.zeros(len(numbers) + 1, np.int64)
    for i, number in enumerate(numbers):
        start, digits, limit = offsets[i], 1, 10
        while number >= limit:
            digits, limit = digits + 1, limit * 10
        text[start] = letter
        for at in range(start + digits, start, -1):
            text[at] = ord("0") + number % 10
            number //= 10
        offsets[i + 1] = start + 1 + digits
    return text[: offsets[-1]], offsets


def numbered(letter: str, numbers: Ints) -> Names:
    """Ids such as u17, one for each number."""
    text, offsets = _spell(ord(letter), np.ascontiguousarray(numbers))
    return Names(hash_spans(text, offsets[:-1], offsets[1:]), offsets, text)


def rows_of(kind: int, ts: Ints, **fields: Array | int) -> Records:
    rows = blank_rows(len(ts))
    rows["kind"], rows["ts"] = kind, ts
    for name, values in fields.items():
        rows[name] = values
    return rows


def views_of(ts: Ints, items: Ints, **fields: Array | int) -> Events:
    """A view for each row of item keys."""
    count, length = items.shape
    links = np.zeros(items.size, LINK)
    links["item"] = items.ravel()
    starts = np.arange(count) * length
    return Events(
        rows_of(VIEW, ts, item=items[:, 0], links_at=starts, n_links=length, **fields), links
    )


def with_features(
    rows: Records, values: Ints, fields: Sequence[str], forms: Sequence[int] | int = CATEGORY
) -> Events:
    """Give each row its row of `values`, but for the NONEs. A column has a field and a form."""
    present = values != NONE
    columns = np.nonzero(present)[1]
    features = np.zeros(len(columns), FEATURE)
    features["field"] = np.array([key_of(name) for name in fields])[columns]
    features["form"] = np.broadcast_to(forms, len(fields))[columns]
    features["value"], features["scope"] = values[present], OWN
    counts = present.sum(axis=1)
    rows["n_features"], rows["features_at"] = counts, np.cumsum(counts) - counts
    return Events(rows, features=features)
