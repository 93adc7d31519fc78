"""A young item's triplets have not had all their clicks yet, which would make it look worse.

Clicks take time to come, and some come on a repeat view up to a dedup window later. So at each age
of an item, over all items, count the clicks that arrived, and those that triplets opened at that
age got on their first view. A view counts in proportion to the ratio of the two at its item's age.
The weights average the share of clicks that are learned, so CTRs stay per triplet. Without delays
or repeats they are all 1.
"""

import math

import numpy as np

from clicktide_core.arrays.kernels import Floats, inlined

_AGES = 48  # classes, by the square root of the minutes; the last has all over 37 hours
_ALL, _LEARNED = _AGES, _AGES + 1  # totals
_ARRIVED, _BEGUN = range(2)
_PRIOR_CLICKS = 100.0  # where few clicks are on first views, the ratio is noisy
_MOST_CLICKS = 100_000.0  # then the counts are halved


def new_counts() -> Floats:
    return np.zeros((_AGES + 2, 2))


@inlined
def _class_of(age: int) -> int:
    return min(int(math.sqrt(max(age, 0) * (1 / 60_000))), _AGES - 1)


@inlined
def maturity(counts: Floats, age: int) -> float:
    """What a view of an item of this age counts for."""
    own, overall = counts[_class_of(age)], counts[_ALL]
    begun_share = (overall[_BEGUN] + 1) / (overall[_ARRIVED] + 1)
    learned_share = (counts[_LEARNED, _ARRIVED] + 1) / (overall[_ARRIVED] + 1)
    prior = _PRIOR_CLICKS * (1 - begun_share) + 3
    return float((own[_ARRIVED] * begun_share + prior * learned_share) / (own[_BEGUN] + prior))


@inlined
def count_click(counts: Floats, age: int, delay: int, on_repeat: bool, learned: bool) -> None:
    counts[_class_of(age), _ARRIVED] += learned
    counts[_LEARNED, _ARRIVED] += learned
    counts[_ALL, _ARRIVED] += 1
    if not on_repeat:
        counts[_class_of(age - delay), _BEGUN] += 1
        counts[_ALL, _BEGUN] += 1
    if counts[_ALL, _ARRIVED] > _MOST_CLICKS:
        for each in counts:
            each[_ARRIVED] /= 2
            each[_BEGUN] /= 2
