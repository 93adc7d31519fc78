"""Pages with their final clicks, in flat arrays: what click models and rankers learn from.

A slot is one place on one page. Page i has the slots `starts[i]:starts[i + 1]`, top first. Each
slot holds the number of a pair, which is a query with an item. Pages without a query share NONE.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from clicktide_core.arrays.growable import Growable, raw
from clicktide_core.arrays.kernels import Array, Bools, Ints, Records, kernel
from clicktide_core.arrays.keys import mix
from clicktide_core.arrays.names import NameBook, Names
from clicktide_core.arrays.table import Table
from clicktide_core.events import FEATURE, LINK, PAGE, Events, blank_rows

_ROW = np.dtype([("ts", "i8"), ("view", "i8"), ("query", "i8"), ("position", "u2")])
_PAIR = np.dtype([("query", "i8"), ("item", "i8")])


@dataclass(frozen=True, slots=True)
class Pages:
    """In order of time. Selections share `pairs` and `names`, so some pairs may be on no page."""

    rows: Records  # of each page: `ts`, the keys `view` and `query`, and the top's `position`
    starts: Ints
    pair: Array  # int32, of each slot: a row of `pairs`
    order: Array  # int16, of each slot: 1, 2, ... in the order of first clicks, or 0 for no click
    pairs: Records  # the keys `query` and `item`
    feature_starts: Ints  # as `starts`, into `features`
    features: Records  # FEATURE entries: the views' `context`, and the users' features on them
    names: NameBook

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: slice | Bools | Ints) -> Self:
        starts, slots = _select(self.starts, selection)
        feature_starts, features = _select(self.feature_starts, selection)
        return replace(
            self,
            rows=raw(self.rows)[selection].view(_ROW),
            starts=starts,
            pair=self.pair[slots],
            order=self.order[slots],
            feature_starts=feature_starts,
            features=raw(self.features)[features].view(FEATURE),
        )

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def items(self) -> Ints:
        """The key of each slot's item."""
        items: Ints = self.pairs["item"][self.pair]
        return items

    @property
    def page_of(self) -> Ints:
        """The page of each slot."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def ranks(self) -> Ints:
        """Each slot's place on its page, from 0."""
        return np.arange(len(self.pair)) - np.repeat(self.starts[:-1], self.lengths)

    @property
    def repeats(self) -> Bools:
        """Whether each slot's item is listed higher on its page too, where its click counts."""
        return _repeats(self.starts, self.pair, len(self.pairs))

    @property
    def pair_table(self) -> Table:
        """Finds the row of `pairs` for a key from `pair_keys`."""
        table = Table()
        table.intern(pair_keys(self.pairs["query"].copy(), self.pairs["item"].copy()))
        return table

    @property
    def totals(self) -> tuple[Ints, Ints]:
        """For each pair, the pages that showed it and those on which it was clicked."""
        views = np.bincount(self.pair[~self.repeats], minlength=len(self.pairs))
        return views, np.bincount(self.pair[self.order > 0], minlength=len(self.pairs))

    def chunks(self, size: int = 50_000) -> Iterator[Self]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def compact(self) -> Self:
        """With only the pairs that are on these pages."""
        used = np.zeros(len(self.pairs), np.bool_)
        used[self.pair] = True
        pair = (np.cumsum(used, dtype=np.int32) - np.int32(1))[self.pair]
        return replace(self, pair=pair, pairs=raw(self.pairs)[used].view(_PAIR))

    def to_events(self) -> Events:
        """As PAGE rows, with neither features nor names."""
        rows, links = blank_rows(len(self)), np.zeros(len(self.pair), LINK)
        rows["kind"], rows["links_at"], rows["n_links"] = PAGE, self.starts[:-1], self.lengths
        for name in ("ts", "query", "position"):
            rows[name] = self.rows[name]
        links["item"], links["mark"] = self.items, self.order
        return Events(rows, links)


class PageBuilder:
    """Gathers PAGE rows, each of which is a page's last word."""

    def __init__(self) -> None:
        self.names = NameBook()
        self._rows, self._pairs = Growable(_ROW), Table(_PAIR)
        self._pair, self._order = Growable(np.int32), Growable(np.int16)
        self._features = Growable(FEATURE)
        self._starts, self._feature_starts = Growable(np.int64), Growable(np.int64)
        self._starts.grow(1)
        self._feature_starts.grow(1)

    def add(self, events: Events) -> None:
        self.names.add(events.names)
        events = Events.concat([replace(events, names=Names())])  # its lists are then end to end
        rows, new = events.rows, self._rows.claim(len(events))
        new["ts"], new["view"] = rows["ts"] - rows["delay"], rows["id"]
        new["query"], new["position"] = rows["query"], rows["position"]
        for starts, sizes in ((self._starts, "n_links"), (self._feature_starts, "n_features")):
            starts.extend(starts.rows[-1] + np.cumsum(rows[sizes], dtype=np.int64))
        queries, items = np.repeat(rows["query"], rows["n_links"]), events.links["item"].copy()
        known = len(self._pairs)
        pair = self._pairs.intern(pair_keys(queries, items))
        fresh = np.flatnonzero(pair >= known)
        self._pairs.rows["query"][pair[fresh]] = queries[fresh]
        self._pairs.rows["item"][pair[fresh]] = items[fresh]
        self._pair.extend(pair)
        self._order.extend(events.links["mark"])
        self._features.extend(events.features)

    @property
    def pages(self) -> Pages:
        return Pages(
            self._rows.rows,
            self._starts.rows,
            self._pair.rows,
            self._order.rows,
            self._pairs.rows,
            self._feature_starts.rows,
            self._features.rows,
            self.names,
        )


@kernel
def pair_keys(queries: Ints, items: Ints) -> Ints:
    keys = np.empty(len(items), np.int64)
    for i in range(len(items)):
        keys[i] = mix(queries[i], items[i])
    return keys


def _select(starts: Ints, selection: slice | Bools | Ints) -> tuple[Ints, slice | Ints]:
    """The new starts of the selected pages' lists, and where their entries were."""
    firsts, stops = starts[:-1][selection], starts[1:][selection]
    new = np.append(0, np.cumsum(stops - firsts))
    if len(firsts) and np.array_equal(firsts[1:], stops[:-1]):
        return new, slice(firsts[0], stops[-1])
    return new, np.repeat(firsts - new[:-1], stops - firsts) + np.arange(new[-1])


@kernel
def _repeats(starts: Ints, pair: Array, pairs: int) -> Bools:
    repeats, last_page = np.empty(len(pair), np.bool_), np.zeros(pairs, np.int32)
    for page in range(1, len(starts)):
        for slot in range(starts[page - 1], starts[page]):
            repeats[slot] = last_page[pair[slot]] == page
            last_page[pair[slot]] = page
    return repeats
