"""Events in columnar batches: the one form that they take from decoding to the models.

Every id and name is a key (see `arrays.keys`), and times are epoch milliseconds. A row's lists lie
in arrays that the batch shares, so sorting or slicing a batch moves only its rows.

Decoders make USER, ITEM, VIEW and CLICK rows. A shard passes on the accepted ones, changed so that
the models need no memory of views:

- A VIEW's links have `mark` 1 where the item adds a triplet. A view with a query adds none.
- A CLICK is a copy of the view that it joined, lists and all, with the click's `item`, its `rank`,
  `delay` and flags. Its `ts` is the later of the two times. Orphans are not passed on.
- A PAGE is a copy of a view that has a query or several items, made `delay` after it. Its links'
  `mark` is 1, 2, ... in the order of first clicks, and 0 where there was none. If more clicks
  follow, the page comes again twice: as it was with its `weight` negated, then as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from clicktide_core.arrays.growable import Growable, raw
from clicktide_core.arrays.kernels import Array, Bools, Ints, Records, inlined, kernel, loop
from clicktide_core.arrays.keys import NONE
from clicktide_core.arrays.names import Names
from clicktide_core.arrays.state import State

# Kinds of row, in the order that equal times take.
USER, ITEM, VIEW, CLICK, PAGE = range(5)

# Flags of a row. Those of different kinds may share a bit.
LISTED = 1  # a view that came as `items`: a page, even of one item
RETIRED = 1  # an item event with "active": false
REVIVED = 2  # an item event that says "active": true outright
ON_REPEAT = 2  # a click on a view that came after the one that opened its triplet
MADE_UP_ID = 4  # the reader made the id, so it cannot be a redelivery
LATE = 8  # too far behind its source's clock
COPY = 16  # a click that another shard counts
FIRST_OF_VIEW = 32  # the first click on this item of this view
FIRST_OF_TRIPLET = 64  # the click that makes its triplet a clicked one
FEATURES_ONLY = 128  # an item event that adds features without making the item active

ROW = np.dtype(
    [
        ("ts", "i8"),
        ("delay", "i8"),  # of a joined click or a page, `ts` minus the view's
        ("origin", "i8"),  # where its source has it: a Kafka offset, or a file and line
        ("id", "i8"),
        ("user", "i8"),
        ("item", "i8"),  # of a view, its first item
        ("ref", "i8"),  # of a click, the view that it names; of an item, its title
        ("query", "i8"),
        ("bucket", "i8"),
        ("propensity", "f4"),  # 0 where unknown
        ("weight", "f4"),  # 1, unless the row stands for a sample
        ("links_at", "u4"),
        ("pool_at", "u4"),
        ("features_at", "u4"),
        ("n_links", "u2"),  # every view has at least one
        ("n_pool", "u2"),
        ("n_features", "u2"),
        ("position", "u2"),  # of the first item, from 1
        ("rank", "u2"),  # of the clicked item among the links, from 0
        ("kind", "u1"),
        ("flags", "u1"),
    ],
    align=True,
)

LINK = np.dtype([("item", "i8"), ("mark", "i2")])

# Forms of a feature. A list of strings is one CATEGORY entry for each.
CATEGORY = 0  # `value` is the key of a string; booleans are "true" and "false"
NUMBER = 1  # `value` holds the bits of a finite float64
EMPTY = 2  # null or []: the field is carried, with nothing in it

# Scopes of a feature. From 0 up, it is the `context` of the link with that rank.
OWN = -2  # of the user (on a view, for that view) or of the item
CONTEXT = -1  # of the whole view

FEATURE = np.dtype([("field", "i8"), ("value", "i8"), ("scope", "i2"), ("form", "u1")])
"""The entries of one field are next to each other, and a row's OWN entries come first."""

_RECENT_KEYS = 4096


def blank_rows(count: int) -> Records:
    rows = np.zeros(count, ROW)
    rows["weight"] = 1
    rows["position"] = 1
    return rows


@dataclass(frozen=True, slots=True)
class Events:
    """A batch. Its arrays are contiguous and writable, so that each kernel compiles once."""

    rows: Records = field(default_factory=lambda: blank_rows(0))
    links: Records = field(default_factory=lambda: np.zeros(0, LINK))
    pool: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    features: Records = field(default_factory=lambda: np.zeros(0, FEATURE))
    names: Names = field(default_factory=Names)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: slice | Bools | Ints) -> Self:
        """Some of the rows, sharing this batch's lists and names."""
        rows = raw(self.rows)
        if isinstance(selection, slice) or selection.dtype == np.bool_:
            rows = rows[selection]
        else:
            rows = rows.take(selection)  # several times faster than indexing
        return type(self)(rows.view(ROW), self.links, self.pool, self.features, self.names)

    def sorted(self) -> Self:
        """In order of time and kind, and otherwise as they were."""
        order, in_order = _sort_keys(self.rows)
        return self if in_order else self[np.argsort(order, kind="stable")]

    def keys(self, *, users: bool = True, ids: bool = True) -> Ints:
        """The keys that the rows refer to, with some repeats."""
        return _keys(self.rows, self.links, self.pool, self.features, users, ids)

    def compact(self) -> "Events":
        """A copy with only the lists and names that its rows use."""
        return replace(Events.concat([self]), names=self.names.select(self.keys()))

    @staticmethod
    def concat(parts: Sequence["Events"]) -> "Events":
        """A copy of the parts' rows, with their lists in the order of the rows."""
        log = EventLog()
        log.extend(parts)
        return replace(log.events, names=Names.concat([part.names for part in parts]))

    def buffers(self) -> list[memoryview]:
        """The arrays as plain bytes, which cost far less to pack than arrays of records do."""
        arrays = self.rows, self.links, self.pool, self.features
        names = self.names.keys, self.names.offsets, self.names.text
        return [array.view(np.uint8).data for array in (*arrays, *names)]

    @classmethod
    def from_buffers(cls, buffers: Sequence[bytes | memoryview]) -> Self:
        dtypes: list[DTypeLike] = [ROW, LINK, np.int64, FEATURE, np.int64, np.int64, np.uint8]
        rows, links, pool, features, *names = (
            np.frombuffer(bytearray(data), dtype)
            for data, dtype in zip(buffers, dtypes, strict=True)
        )
        return cls(rows, links, pool, features, Names(*names))

    def to_state(self) -> State:
        return {"arrays": list(map(bytes, self.buffers()))}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls.from_buffers(state["arrays"])


class EventLog:
    """A growing batch of events, without their names."""

    def __init__(self) -> None:
        self._rows, self._links = Growable(ROW), Growable(LINK)
        self._pool, self._features = Growable(np.int64), Growable(FEATURE)

    @property
    def events(self) -> Events:
        return Events(self._rows.rows, self._links.rows, self._pool.rows, self._features.rows)

    def extend(self, parts: Sequence[Events]) -> None:
        targets = self._rows, self._links, self._pool, self._features
        sizes = [_sizes(part.rows) for part in parts]
        for target, extra in zip(targets, zip(*sizes, strict=True), strict=False):
            target.reserve(sum(extra))
        for part, size in zip(parts, sizes, strict=True):
            _append(
                (part.rows, part.links, part.pool, part.features),
                tuple(target.buffer for target in targets),
                tuple(target.size for target in targets),
            )
            for target, added in zip(targets, size, strict=True):
                target.size += added

    def keep(self, kept: Bools) -> None:
        self._rows.keep(kept)
        events = self.events
        # The lists lie in the order of the rows, so they can be moved down in place.
        self._rows.size = self._links.size = self._pool.size = self._features.size = 0
        self.extend([events])


@kernel
def _sort_keys(rows: Records) -> tuple[Ints, bool]:
    order = np.empty(len(rows), np.int64)
    in_order = True
    for i, row in enumerate(rows):
        order[i] = row["ts"] * 8 + row["kind"]
        in_order &= i == 0 or order[i - 1] <= order[i]
    return order, in_order


@loop
def _sizes(rows: Records) -> tuple[int, int, int, int]:
    links = pool = features = 0
    for row in rows:
        links += row["n_links"]
        pool += row["n_pool"]
        features += row["n_features"]
    return len(rows), links, pool, features


@loop
def _append(source: tuple[Array, ...], target: tuple[Array, ...], used: tuple[int, ...]) -> None:
    rows, links, pool, features = source
    to_rows, to_links, to_pool, to_features = target
    first, links_at, pool_at, features_at = used
    for i in range(len(rows)):
        row = rows[i]
        for j in range(row["n_links"]):
            to_links[links_at + j] = links[row["links_at"] + j]
        for j in range(row["n_pool"]):
            to_pool[pool_at + j] = pool[row["pool_at"] + j]
        for j in range(row["n_features"]):
            to_features[features_at + j] = features[row["features_at"] + j]
        to_rows[first + i] = row
        copy = to_rows[first + i]
        copy["links_at"], copy["pool_at"], copy["features_at"] = links_at, pool_at, features_at
        links_at += row["n_links"]
        pool_at += row["n_pool"]
        features_at += row["n_features"]


@kernel
def _keys(
    rows: Records, links: Records, pool: Ints, features: Records, users: bool, ids: bool
) -> Ints:
    n_rows, n_links, n_pool, n_features = _sizes(rows)
    keys = np.empty(6 * n_rows + n_links + n_pool + 2 * n_features + 1, np.int64)
    recent, n = np.zeros(_RECENT_KEYS, np.int64), 0
    for row in rows:
        if users:
            n = _note(keys, n, recent, row["user"])
        if ids:
            n = _note(keys, n, recent, row["id"])
        if ids or row["kind"] == ITEM:
            n = _note(keys, n, recent, row["ref"])
        for key in (row["item"], row["query"], row["bucket"]):
            n = _note(keys, n, recent, key)
        for j in range(row["n_links"]):
            n = _note(keys, n, recent, links[row["links_at"] + j]["item"])
        for j in range(row["n_pool"]):
            n = _note(keys, n, recent, pool[row["pool_at"] + j])
        for j in range(row["n_features"]):
            feature = features[row["features_at"] + j]
            n = _note(keys, n, recent, feature["field"])
            if feature["form"] == CATEGORY:
                n = _note(keys, n, recent, feature["value"])
    return keys[:n]


@inlined
def _note(keys: Ints, n: int, recent: Ints, key: int) -> int:
    """Add a key to the first `n`, unless it is NONE or is known to be there. Returns how many."""
    at = np.uint64(key & (_RECENT_KEYS - 1))
    is_new = (recent[at] != key) & (key != NONE)
    keys[np.uint64(n)] = recent[at] = key
    return n + int(is_new)
