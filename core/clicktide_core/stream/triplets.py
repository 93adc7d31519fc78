"""Triplets: the views of one user and item within a dedup window, and whether any was clicked.

A pair's views form a chain in time order, and each points to the one that opens its window. A view
that arrives out of order can move the windows after it, so the counts are exact in any order.
"""

import numpy as np

from clicktide_core.arrays.chains import NODE_FIELDS, insert, neighbours
from clicktide_core.arrays.deadlines import Deadlines
from clicktide_core.arrays.growable import Growable, renumbering
from clicktide_core.arrays.kernels import Bools, Ints, Record, Records, inlined, kernel, loop
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table
from clicktide_core.events import FIRST_OF_TRIPLET, ON_REPEAT, VIEW, Events
from clicktide_core.stream.impressions import is_repeat
from clicktide_core.stream.windows import StreamSettings, millis

TRIPLET = np.dtype([("ts", "i8"), ("user", "i8"), ("item", "i8"), ("clicked", "?")])

_VIEW = np.dtype(
    [
        *NODE_FIELDS,
        ("user", "i8"),
        ("item", "i8"),
        ("opener", "i4"),
        ("clicks", "i4"),
        ("window_clicks", "i4"),  # kept at the opener
    ]
)
_ALL, _CLICKED = range(2)


class Triplets:
    def __init__(self, settings: StreamSettings) -> None:
        self._window = millis(settings.dedup_window)
        self._closes_after = settings.triplet_closes_after
        self._views = Growable(_VIEW)
        self._closing = Deadlines()
        self._pairs = Table(np.int32)  # a view of the pair's chain, plus one
        self._counts = np.zeros(2, np.int64)
        self._closed = 0

    def __len__(self) -> int:
        return len(self._views)

    @property
    def counts(self) -> dict[str, int]:
        return {
            "triplets": int(self._counts[_ALL]),
            "clicked_triplets": int(self._counts[_CLICKED]),
        }

    def add_views(self, events: Events) -> None:
        """Take in the views that have no query, and mark the links that add a triplet."""
        first = len(self._views)
        self._views.reserve(len(events.links))
        keys, links = _write_views(events.rows, events.links, self._views.buffer[first:])
        self._views.claim(len(keys))
        pairs = self._pairs.intern(keys)
        views = self._views.rows
        adds = _chain_views(views, first, pairs, self._pairs.rows, self._window, self._counts)
        events.links["mark"][links] = adds
        self._closing.add(views["ts"][first:] + self._closes_after)

    def add_clicks(self, clicks: Events) -> None:
        """Take in joined clicks, or take back those of weight -1, and flag triplets' first ones."""
        pairs = self._pairs.find(_pairs_of_clicks(clicks.rows))
        _add_clicks(clicks.rows, pairs, self._pairs.rows, self._views.rows, self._counts)

    def settle(self, clock: int) -> Records:
        """The triplets that nothing can change any more, as TRIPLET records."""
        due = self._closing.pop(clock)
        settled = _settled(self._views.rows, due)
        self._closed += len(due)
        # Dropping is cheaper the rarer it is, but a large state cannot spare as much.
        if self._closed > min(len(self) // 4, max(len(self) // 12, 1 << 20)):
            self._drop_settled()
        return settled

    def _drop_settled(self) -> None:
        kept = self._closing.pending[self._views.rows["opener"]]
        numbers = renumbering(kept)
        _renumber(self._views.rows, self._pairs.rows, numbers)
        self._views.keep(kept)
        self._closing.keep(kept)
        self._pairs.keep(self._pairs.rows > 0)
        self._closed = 0

    def snapshot(self) -> State:
        return {
            "views": self._views.snapshot(),
            "closing": self._closing.snapshot(),
            "pairs": self._pairs.snapshot(),
            "counts": self._counts.copy(),
            "closed": self._closed,
        }

    def restore(self, state: State) -> None:
        self._views.restore(state["views"])
        self._closing.restore(state["closing"])
        self._pairs.restore(state["pairs"])
        self._counts, self._closed = state["counts"].copy(), state["closed"]


@inlined
def _pair_key(view: Record, item: int) -> int:
    """A view with no user is a visitor of its own; with no id either, nothing can refer to it."""
    if view["user"] != NONE:
        return mix(view["user"], item)
    return mix(mix(view["id"], view["ts"] - view["delay"]), item) if view["id"] != NONE else NONE


@kernel
def _write_views(rows: Records, links: Records, views: Records) -> tuple[Ints, Ints]:
    keys, chosen = np.empty(len(links), np.int64), np.empty(len(links), np.int64)
    n = 0
    for row in rows:
        if row["kind"] != VIEW or row["query"] != NONE:
            continue
        for link in range(row["links_at"], row["links_at"] + row["n_links"]):
            if not is_repeat(links, row["links_at"], link):
                item = links[link]["item"]
                views[n]["ts"], views[n]["user"], views[n]["item"] = row["ts"], row["user"], item
                views[n]["clicks"] = views[n]["window_clicks"] = 0
                keys[n], chosen[n] = _pair_key(row, item), link
                n += 1
    return keys[:n], chosen[:n]


@inlined
def _credit(views: Records, opener: int, clicks: int, counts: Ints) -> None:
    was_clicked = views[opener]["window_clicks"] > 0
    views[opener]["window_clicks"] += clicks
    counts[_CLICKED] += int(views[opener]["window_clicks"] > 0) - int(was_clicked)


@kernel
def _chain_views(
    views: Records, first: int, pairs: Ints, entries: Ints, window: int, counts: Ints
) -> Bools:
    """Whether each view adds a triplet. One that takes a later view's place as opener may not."""
    adds = np.empty(len(pairs), np.bool_)
    for i, pair in enumerate(pairs):
        node, before = first + i, counts[_ALL]
        insert(views, entries[pair] - 1 if pair >= 0 else -1, node)
        if pair >= 0:
            entries[pair] = node + 1
        older = views[node]["older"]
        if older >= 0 and views[node]["ts"] < views[views[older]["opener"]]["ts"] + window:
            views[node]["opener"] = views[older]["opener"]
        else:
            views[node]["opener"] = node
            counts[_ALL] += 1
            _move_later_windows(views, node, window, counts)
        adds[i] = counts[_ALL] > before
    return adds


@inlined
def _move_later_windows(views: Records, opener: int, window: int, counts: Ints) -> None:
    node = views[opener]["newer"]
    while node >= 0:
        if views[node]["ts"] >= views[opener]["ts"] + window:
            opener = node
        former = views[node]["opener"]
        if former == opener == node:
            return
        counts[_ALL] += int(opener == node) - int(former == node)
        _credit(views, former, -views[node]["clicks"], counts)
        _credit(views, opener, views[node]["clicks"], counts)
        views[node]["opener"] = opener
        node = views[node]["newer"]


@kernel
def _pairs_of_clicks(clicks: Records) -> Ints:
    keys = np.zeros(len(clicks), np.int64)
    for i, click in enumerate(clicks):
        if click["query"] == NONE:
            keys[i] = _pair_key(click, click["item"])
    return keys


@loop
def _add_clicks(clicks: Records, pairs: Ints, entries: Ints, views: Records, counts: Ints) -> None:
    for i, click in enumerate(clicks):
        if pairs[i] < 0:
            continue
        node, _ = neighbours(views, entries[pairs[i]] - 1, click["ts"] - click["delay"])
        entries[pairs[i]] = node + 1
        # Views with one time share a window, so it does not matter which of them holds the click.
        opener = views[node]["opener"]
        if views[opener]["window_clicks"] == 0:
            click["flags"] |= FIRST_OF_TRIPLET
        if views[node]["ts"] > views[opener]["ts"]:
            click["flags"] |= ON_REPEAT
        views[node]["clicks"] += int(click["weight"])
        _credit(views, opener, int(click["weight"]), counts)


@kernel
def _settled(views: Records, due: Ints) -> Records:
    settled = np.empty(len(due), TRIPLET)
    n = 0
    for node in due:
        view = views[node]
        if view["opener"] == node:
            triplet = settled[n]
            triplet["ts"], triplet["user"], triplet["item"] = view["ts"], view["user"], view["item"]
            triplet["clicked"] = view["window_clicks"] > 0
            n += 1
    return settled[:n]


@loop
def _renumber(views: Records, entries: Ints, numbers: Ints) -> None:
    # Settled views are the oldest of their chains, so any kept ones are found by going newer.
    for pair in range(len(entries)):
        node = entries[pair] - 1
        while node >= 0 and numbers[node] < 0:
            node = views[node]["newer"]
        entries[pair] = numbers[node] + 1
    for view in views:
        view["older"], view["newer"] = numbers[view["older"]], numbers[view["newer"]]
        view["opener"] = numbers[view["opener"]]
