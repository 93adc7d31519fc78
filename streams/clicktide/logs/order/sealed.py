"""Records that pass through sorting untouched, as rows that name their bytes."""

from collections.abc import Sequence

import numpy as np

from clicktide.logs.encode import encode
from clicktide_core.arrays.kernels import Records
from clicktide_core.arrays.names import Names
from clicktide_core.events import Events, blank_rows

Record = tuple[int, bytes | None, bytes]
"""The time, key and value of a Kafka record."""


def seal(values: Sequence[bytes], like: Records, names: Names) -> Events:
    """Rows that sort as `like` does. Their weight is 0, and their query is the record."""
    rows = blank_rows(len(values))
    for name in ("ts", "kind", "user", "item"):
        rows[name] = like[name]
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    stops, text = np.cumsum(sizes), np.frombuffer(bytearray().join(values), np.uint8)
    rows["query"], texts = Names.from_spans(text, stops - sizes, stops)
    rows["weight"] = 0
    return Events(rows, names=Names.concat([names, texts]))


def to_records(events: Events) -> list[Record]:
    """Sealed rows as they came, and the others as JSON events. The key is the user."""
    rows, names = events.rows, events.names
    text, offsets = names.text.tobytes(), names.offsets.tolist()
    spans = zip(names.keys.tolist(), offsets, offsets[1:], strict=False)
    named = {key: text[start:stop] for key, start, stop in spans}
    sealed = rows["weight"] == 0
    encoded = iter(encode(events[~sealed]))
    columns = rows["ts"].tolist(), rows["user"].tolist(), rows["query"].tolist(), sealed.tolist()
    return [
        (ts, named.get(user), named[query] if is_sealed else next(encoded))
        for ts, user, query, is_sealed in zip(*columns, strict=True)
    ]
