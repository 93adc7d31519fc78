"""Which views were randomised, and among which items.

Few logs say when an item left the page, so it stays a candidate for hours in which the site could
not have shown it, and of which the log can say nothing. Off-policy estimates therefore let a scheme
choose among a view's pool, or else among the items that randomised traffic has shown lately.
"""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Bools, Ints, Record, Records, inlined, kernel
from clicktide_core.arrays.keys import NONE
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table, row_of
from clicktide_core.events import LISTED, VIEW

UNIFORM = -1.0  # a propensity of one in however many items are on offer
_TURNS = 10  # an item that is still on offer misses this many once in 22,000 times
_SHORTEST, _LONGEST = 200, 10_000_000  # waits for an item, in views
_VIEWS, _OFFERED, _RECOUNT_AT = range(3)


class Randomness(NamedTuple):
    """What says that a view was served at random, as kernels take it."""

    bucket: int
    is_assumed: bool


@inlined
def is_random(row: Record, randomness: Randomness) -> bool:
    assumed = randomness.is_assumed and row["propensity"] == 0
    return bool(row["bucket"] == randomness.bucket or assumed)


@inlined
def propensity_of(row: Record, randomness: Randomness) -> float:
    """Of a view's first item, or 0 where the row cannot show what another choice would earn."""
    if row["kind"] != VIEW or row["query"] != NONE or row["propensity"] >= 1:
        return 0.0
    # A page's candidates are its own items, which the propensity is not about.
    if row["n_pool"] == 0 and (row["n_links"] > 1 or row["flags"] & LISTED != 0):
        return 0.0
    if row["propensity"] == 0 and is_random(row, randomness):
        return UNIFORM
    return float(np.float64(row["propensity"]))


class Offers:
    def __init__(self, randomness: Randomness) -> None:
        self._randomness = randomness
        self._until = Table(np.int64)  # by item, the number of the view at which it is given up
        self._counts = np.zeros(3, np.int64)
        self._room = 1 << 10

    def follow(self, rows: Records, candidates: Records) -> Bools:
        """Take the next rows. Returns whether each candidate was on offer before its row."""
        table = self._until
        if len(table) > self._room:
            table.keep(table.rows > self._counts[_VIEWS])
            self._room = max(self._room, 2 * len(table))
        slots = table.intern(_items_drawn(rows, self._randomness))
        return _follow(rows, slots, candidates, table.index, table.keys, table.rows, self._counts)

    def snapshot(self) -> State:
        return {"until": self._until.snapshot(), "counts": self._counts.copy()}

    def restore(self, state: State) -> None:
        self._until.restore(state["until"])
        self._counts[:] = state["counts"]


@kernel
def _items_drawn(rows: Records, randomness: Randomness) -> Ints:
    items = np.zeros(len(rows), np.int64)
    for i, row in enumerate(rows):
        if row["n_pool"] == 0 and propensity_of(row, randomness) != 0:
            items[i] = row["item"]
    return items


@kernel
def _follow(
    rows: Records,
    slots: Ints,
    candidates: Records,
    index: Ints,
    keys: Ints,
    until: Ints,
    counts: Ints,
) -> Bools:
    offered = np.ones(len(candidates), np.bool_)
    at = 0
    for i, slot in enumerate(slots):
        while at < len(candidates) and candidates[at]["row"] == i:
            if slot >= 0:
                item = row_of(index, keys, candidates[at]["key"])
                offered[at] = item >= 0 and until[item] > counts[_VIEWS]
            at += 1
        if slot < 0:
            continue
        counts[_VIEWS] += 1
        propensity = np.float64(rows[i]["propensity"])
        turn = max(1 / propensity if propensity > 0 else 0.0, counts[_OFFERED])
        wait = int(min(max(_TURNS * turn, _SHORTEST), _LONGEST))
        until[slot] = max(until[slot], counts[_VIEWS] + wait)
        if counts[_VIEWS] >= counts[_RECOUNT_AT]:
            counts[_OFFERED] = 0
            for end in until:
                counts[_OFFERED] += end > counts[_VIEWS]
            counts[_RECOUNT_AT] = counts[_VIEWS] + max(counts[_OFFERED], _SHORTEST)
    return offered
