"""Ranking for one visitor, in one call of a kernel that changes nothing."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints, Records, inlined, kernel
from clicktide_core.arrays.table import row_of
from clicktide_core.audience.binding import bound
from clicktide_core.audience.grouping import membership, pose
from clicktide_core.audience.models import Models, meet, take_up_candidate
from clicktide_core.audience.profiles import LOOK
from clicktide_core.audience.schemes import Filters, estimate, rates_of
from clicktide_core.audience.trials import TRIAL
from clicktide_core.audience.vocabulary import ENTRY, Vocabulary, enter
from clicktide_core.events import FEATURE, OWN

_NO_FEATURES = np.zeros(0, FEATURE)


class Ranking(NamedTuple):
    """Items by key, best first, with their CTRs and the ends of the 95% intervals."""

    segment: int
    items: Ints
    ctr: Floats
    low: Floats
    high: Floats


class Lookups(NamedTuple):
    """The `index` and `keys` of the tables of users and of their terms."""

    users: tuple[Ints, Ints]
    terms: tuple[Ints, Ints]
    age_field: int

    @classmethod
    def of(cls, users: tuple[Ints, Ints], vocabulary: Vocabulary) -> "Lookups":
        terms = vocabulary.table
        return cls(users, (terms.index, terms.keys), int(vocabulary.demographics[0]))


class Ranker:
    """One scheme's ranking, for as long as the models do not change."""

    def __init__(self, models: Models, filters: Filters, lookups: Lookups, now: int) -> None:
        self.models = models
        self._fixed = models, filters, lookups, np.zeros(1, TRIAL), now

    def rank(self, user: int, features: Records | None, items: Ints) -> tuple[Ranking, int]:
        """Also returns the size of the visitor's vector, which stays in `models` until the next."""
        own = _NO_FEATURES if features is None else np.ascontiguousarray(features, FEATURE)
        keys = np.array(items, np.int64).ravel()
        rates = np.empty((3, len(keys)))
        group, n, size = _rank(*self._fixed, int(user), own, keys, rates)
        return Ranking(group, keys[:n], rates[0, :n], rates[1, :n], rates[2, :n]), size


@bound
@kernel
def _rank(
    models: Models,
    filters: Filters,
    lookups: Lookups,
    trials: Records,
    now: int,
    user: int,
    features: Records,
    keys: Ints,
    rates: Floats,
) -> tuple[int, int, int]:
    """Sort `keys` in place. Returns the group, how many keys are left, and the vector's size."""
    entries, count = np.empty(len(features), ENTRY), 0
    for feature in features:
        if feature["scope"] == OWN:
            enter(entries[count], feature, lookups.age_field)
            entries[count]["term"] = row_of(*lookups.terms, entries[count]["term"])
            count += 1
    size, _, _ = meet(models, row_of(*lookups.users, user), entries[:count], LOOK, 0, now, True)
    membership(models.partition, models.visitor, models.memberships)

    catalog, trial, place = models.catalog, trials[0], models.places[0]
    scored, heap, n = np.empty((len(keys), 2)), np.empty(len(keys), np.int64), 0
    for i in range(len(keys)):
        item = row_of(catalog.lookup, catalog.keys, keys[i])
        if item < 0 or not catalog.status[item]["retired"]:
            take_up_candidate(models, item)
            pose(trial, place, models.partition.centroids, models.visitor, models.item)
            trial["item"], trial["ts"] = item, now
            scored[i, 0], scored[i, 1] = estimate(filters, trial)
            heap[n] = i
            n += 1

    given, kept = keys.copy(), 0
    for at in range(n // 2 - 1, -1, -1):
        _sift(heap, at, n, scored, given)
    for left in range(n - 1, -1, -1):
        best, heap[0] = heap[0], heap[left]
        _sift(heap, 0, left, scored, given)
        if kept == 0 or keys[kept - 1] != given[best]:
            keys[kept] = given[best]
            rates[0, kept], rates[1, kept], rates[2, kept] = rates_of(
                scored[best, 0], scored[best, 1]
            )
            kept += 1
    return place["group"], kept, size


@inlined
def _sift(heap: Ints, at: int, size: int, scored: Floats, keys: Ints) -> None:
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _beats(heap[child + 1], heap[child], scored, keys):
            child += 1
        if not _beats(heap[child], heap[at], scored, keys):
            break
        heap[at], heap[child], at = heap[child], heap[at], child


@inlined
def _beats(first: int, second: int, scored: Floats, keys: Ints) -> bool:
    gap = scored[first, 0] - scored[second, 0]
    return bool((gap > 0) | ((gap == 0) & (keys[first] < keys[second])))
