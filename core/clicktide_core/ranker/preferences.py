"""Preferences between two items of one query, and those that follow from a grade for each item."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from clicktide_core.arrays.kernels import Bools, Floats, Ints, kernel


@dataclass(frozen=True)
class Preferences:
    """`winner` and `loser` are entries of a log (see `clicks`), or rows of documents."""

    winner: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    loser: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    count: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # pages that gave the pair
    weight: Floats = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.winner)

    def __getitem__(self, kept: slice | Bools) -> Self:
        return type(self)(self.winner[kept], self.loser[kept], self.count[kept], self.weight[kept])

    def renumbered(self, rows: Ints) -> Self:
        """In other numbers, without the pairs that have an item whose new number is -1."""
        pairs = replace(self, winner=rows[self.winner], loser=rows[self.loser])
        return pairs[(pairs.winner >= 0) & (pairs.loser >= 0)]

    def net(self) -> Self:
        """Each pair once, with its weight less that of its reverse, where some is left."""
        low, high = np.minimum(self.winner, self.loser), np.maximum(self.winner, self.loser)
        both, place = np.unique(low << 32 | high, return_inverse=True)
        lead = np.bincount(place, np.where(self.winner == low, self.weight, -self.weight)) * 1.0
        low, high = both >> 32, both & 0xFFFFFFFF
        winner, loser = np.where(lead > 0, low, high), np.where(lead > 0, high, low)
        count = np.bincount(place, self.count).astype(np.int64)
        return type(self)(winner, loser, count, np.abs(lead))[np.abs(lead) > 1e-9]

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        columns = ((p.winner, p.loser, p.count, p.weight) for p in (cls(), *parts))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))


def graded_pairs(query: Ints, grade: Floats, doubt: Floats, partners: int) -> Preferences:
    """Preferences within a query whose grades differ by more than the root of their summed `doubt`.

    An item with more than `partners` items below it meets that many, evenly spread over their
    grades, and each pair's weight makes up for those left out. NaN grades take no part.
    """
    graded = np.flatnonzero(~np.isnan(grade))
    order = graded[np.lexsort((grade[graded], query[graded]))]
    query, grade, doubt = query[order], grade[order], doubt[order]
    at = np.arange(len(order))
    new_query = (at == 0) | (query != np.roll(query, 1))
    first = np.maximum.accumulate(at * new_query)
    below = np.maximum.accumulate(at * (new_query | (grade != np.roll(grade, 1)))) - first
    winner, loser = _pair_off(grade, doubt, first, below, partners)
    weight = np.maximum(below[winner] / partners, 1)
    return Preferences(order[winner], order[loser], np.ones(len(winner), np.int64), weight)


@kernel
def _pair_off(
    grade: Floats, doubt: Floats, first: Ints, below: Ints, partners: int
) -> tuple[Ints, Ints]:
    room = 0
    for lower in below:
        room += min(lower, partners)
    winner, loser = np.empty(room, np.int64), np.empty(room, np.int64)
    n = 0
    for a in range(len(grade)):
        met = min(below[a], partners)
        shift = a * 0.6180339887498949 % 1  # so that neighbours meet different partners
        for step in range(met):
            b = first[a] + (step * below[a] + int(shift * below[a])) // met
            if (grade[a] - grade[b]) ** 2 > doubt[a] + doubt[b]:
                winner[n], loser[n] = a, b
                n += 1
    return winner[:n], loser[:n]
