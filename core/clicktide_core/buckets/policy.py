"""The serving policy: a visitor's bucket, and the order in which their candidates are shown.

The first item is drawn from an explicit distribution, so its propensity is exact. The others follow
by their estimates, or in the random bucket at random.
"""

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints, inlined, kernel, loop
from clicktide_core.arrays.keys import NONE, key_of, mix
from clicktide_core.buckets.settings import BucketSettings

Rates = tuple[Floats, Floats, Floats]
"""The candidates' CTRs, and the low and high ends of their intervals."""

_LEAST_WEIGHT = 0.02  # in exploration, so that no candidate's propensity is 0


class Policy:
    def __init__(self, settings: BucketSettings, exploration: float, seed: int) -> None:
        self.buckets = settings.buckets
        self._edges = np.cumsum([bucket.share for bucket in self.buckets])[:-1]
        self._salt = key_of(f"bucket:{settings.salt}")
        self._exploration = exploration
        self._dice = np.array([seed, 0], np.int64)  # and the number of draws so far

    def bucket_of(self, user: int) -> int:
        """By a hash of the user's key. A stranger's is drawn."""
        return _bucket_of(user, self._salt, self._edges, self._dice)

    def buckets_of(self, users: Ints) -> Ints:
        return _buckets_of(users, self._salt, self._edges, self._dice)

    def order(self, rates: Rates, at_random: bool, count: int) -> tuple[Ints, float]:
        """The places of the first `count` candidates, and the propensity of the very first."""
        return _order(*rates, at_random, self._exploration, count, self._dice)

    def orders(self, rates: Rates, at_random: bool, count: int) -> tuple[Ints, Floats]:
        """`order` for each row of the rates."""
        return _orders(*rates, at_random, self._exploration, count, self._dice)


@inlined
def _uniform(key: int) -> float:
    return ((key >> 11) & ((1 << 53) - 1)) / (1 << 53)


@inlined
def _draw(dice: Ints) -> float:
    dice[1] += 1
    return _uniform(mix(dice[1], dice[0]))


@loop
def _bucket_of(user: int, salt: int, edges: Floats, dice: Ints) -> int:
    place = _draw(dice) if user == NONE else _uniform(mix(user, salt))
    bucket = 0
    for edge in edges:
        bucket += place >= edge
    return bucket


@kernel
def _buckets_of(users: Ints, salt: int, edges: Floats, dice: Ints) -> Ints:
    buckets = np.empty(len(users), np.int64)
    for i in range(len(users)):
        buckets[i] = _bucket_of(users[i], salt, edges, dice)
    return buckets


@kernel
def first_chances(ctr: Floats, low: Floats, high: Floats, exploration: float) -> Floats:
    """Each candidate's chance of coming first.

    The best has all but `exploration`, which is shared out by how much of each one's interval lies
    above the best's estimate. That favours new stories, whose intervals are wide.
    """
    best, total = 0, 0.0
    for i in range(len(ctr)):
        if ctr[i] > ctr[best]:
            best = i
    chances = np.empty(len(ctr))
    for i in range(len(ctr)):
        chances[i] = _LEAST_WEIGHT
        if high[i] > ctr[best]:
            chances[i] += (high[i] - ctr[best]) / (high[i] - low[i])
        total += chances[i]
    for i in range(len(ctr)):
        chances[i] = exploration * chances[i] / total + (1 - exploration) * (i == best)
    return chances


@kernel
def _order(
    ctr: Floats,
    low: Floats,
    high: Floats,
    at_random: bool,
    exploration: float,
    count: int,
    dice: Ints,
) -> tuple[Ints, float]:
    merits, propensity = np.empty(len(ctr)), 1 / len(ctr)
    for i in range(len(ctr)):
        merits[i] = _draw(dice) if at_random else ctr[i]
    if not at_random:
        chances, roll, first = first_chances(ctr, low, high, exploration), _draw(dice), 0
        for i in range(len(ctr)):
            if roll >= 0 and chances[i] > 0:
                first = i
            roll -= chances[i]
        merits[first], propensity = np.inf, chances[first]

    places = np.empty(min(count, len(ctr)), np.int64)
    for i in range(len(ctr)):  # an insertion sort that keeps only the best
        at = min(i, len(places))
        while at > 0 and merits[places[at - 1]] < merits[i]:
            if at < len(places):
                places[at] = places[at - 1]
            at -= 1
        if at < len(places):
            places[at] = i
    return places, propensity


@kernel
def _orders(
    ctr: Floats,
    low: Floats,
    high: Floats,
    at_random: bool,
    exploration: float,
    count: int,
    dice: Ints,
) -> tuple[Ints, Floats]:
    places = np.empty((len(ctr), min(count, ctr.shape[1])), np.int64)
    chances = np.empty(len(ctr))
    for i in range(len(ctr)):
        order, chances[i] = _order(ctr[i], low[i], high[i], at_random, exploration, count, dice)
        for j in range(len(order)):
            places[i, j] = order[j]
    return places, chances
