"""Chances with Beta priors, and the prior of attraction, which is learned from the training log."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from clicktide_core.arrays.kernels import Floats, Ints, Records, loop
from clicktide_core.arrays.keys import mix_all
from clicktide_core.arrays.table import Table
from clicktide_core.clickmodels.slots import RANKS, Slots, layouts, rank_of
from clicktide_core.clickmodels.ubm import HIGHEST, LOWEST

PRIOR_CLICKS = 1.0  # the weight of a pair's prior attraction
_STRENGTHS = 2.0 ** np.arange(-2, 8.5, 0.5)  # of a group's prior, in clicks
_MOST_PAIRS = 50_000  # that a strength is chosen on
_REPEAT = 1e-3  # the prior attraction of an item's second listing


class Chances:
    """An array of parameters. The prior of each is worth `weight` trials that came out `mean`."""

    def __init__(self, mean: ArrayLike, weight: ArrayLike, shape: tuple[int, ...] = ()) -> None:
        self.values: Floats = np.add(mean, np.zeros(shape))
        self.yes: Floats = np.multiply(weight, self.values)
        self.no: Floats = np.subtract(weight, self.yes)

    def update(self, successes: Floats, trials: Floats) -> None:
        """The M step."""
        estimate = (successes + self.yes) / (trials + self.yes + self.no)
        self.values = np.clip(estimate, LOWEST, HIGHEST)

    def leap(self, before: Floats, share: float) -> None:
        """Go on by this share of the way that the log-odds have come since `before`."""
        odds = self.values / (1 - self.values)
        odds *= (odds * (1 - before) / before) ** share
        self.values = np.clip(odds / (1 + odds), LOWEST, HIGHEST)

    @property
    def log_prior(self) -> float:
        # Not a dot product, after which BLAS would keep every other core spinning for a while.
        return float((self.yes * np.log(self.values) + self.no * np.log(1 - self.values)).sum())


class _Factors:
    """How much more than expected each query, or each item, is clicked.

    `evidence` is by half of the log, then clicks and expected clicks, then pair. A pair's factor
    comes from the rest of its group, as an unseen pair's will. If it is in one half only, that half
    is left out as well, or clicks that come together on one page would pass for a good query.
    """

    def __init__(self, keys: Ints, evidence: Floats) -> None:
        self._groups = Table()
        rows = self._groups.intern(_group_keys(keys))
        size = len(self._groups) + 1  # the last is for groups that were never seen
        sums = np.array([[np.bincount(rows, each, size) for each in half] for half in evidence])
        seen = evidence[:, 1] > 0
        rest = ((sums[..., rows] - evidence) * (seen[::-1] | ~seen)[:, None]).sum(axis=0)

        step = len(rows) // _MOST_PAIRS + 1
        clicks, expected = evidence[..., ::step].sum(axis=0)
        strengths = _STRENGTHS[:, None]
        rates = expected * (rest[0, ::step] + strengths) / (rest[1, ::step] + strengths)
        fits = (xlogy(clicks, rates) - rates).sum(axis=1)
        # A weak pull towards 2 decides where the log is too small to say.
        strength = _STRENGTHS[np.argmax(fits - np.log(_STRENGTHS / 2) ** 2 / 2)]
        self.of_pairs: Floats = (rest[0] + strength) / (rest[1] + strength)
        clicks, expected = sums.sum(axis=0)
        self._of_groups: Floats = (clicks + strength) / (expected + strength)

    def of(self, keys: Ints) -> Floats:
        return self._of_groups[self._groups.find(_group_keys(keys))]


class AttractionPrior:
    """Empirical Bayes: the top slot's click rate, times a factor for the query and for the item.

    All of it comes from clicks against the clicks that the pairs' ranks would lead one to expect.
    """

    def __init__(self, slots: Slots, pairs: Records) -> None:
        by_rank, by_pair = np.zeros((2, RANKS, 2)), np.zeros((len(pairs) + 1, 2, 2))
        _count_ranks(slots, by_rank)
        overall = (by_rank[..., 0].sum() + 0.5) / (by_rank[..., 1].sum() + 1)
        rates = (by_rank[..., 0] + 1) / (by_rank[..., 1] + 1 / overall)
        highest = (by_rank[..., 1] > 0).argmax(axis=1)
        self.top_rates: Floats = rates[[0, 1], highest]  # by layout
        self.rank_bias: Floats = rates / self.top_rates[:, None]

        _count_pairs(slots, rates, by_pair)
        evidence = by_pair[:-1].transpose(1, 2, 0)
        expected = evidence[:, 1].sum(axis=0)
        # In its group, a pair counts for a few clicks at most, however often it was shown.
        evidence = evidence / (1 + expected / 2)
        self._known = expected / (expected + 2)
        self._queries = _Factors(pairs["query"], evidence)
        evidence[:, 1] *= self._queries.of_pairs
        self._items = _Factors(pairs["item"], evidence)
        self._pairs, self._factors = pairs, self._queries.of_pairs * self._items.of_pairs

    def chances(self) -> Chances:
        """By `Slots.pair`."""
        mean = self._mean(self._pairs["query"], self._factors)
        return Chances(np.append(mean, _REPEAT), np.append(PRIOR_CLICKS / mean, 1))

    def centre_on(self, fitted: Floats) -> None:
        """Scale the prior to the well-known pairs. The top slot holds better ones than most."""
        queries = self._pairs["query"]
        found, prior = (
            np.bincount(layouts(queries), self._known * each, 2) + 1
            for each in (fitted[:-1], self._mean(queries, self._factors))
        )
        self.top_rates = np.minimum(self.top_rates * found / prior, 0.99)

    def of_unseen(self, queries: Ints, items: Ints) -> Floats:
        return self._mean(queries, self._queries.of(queries) * self._items.of(items))

    def _mean(self, queries: Ints, factors: Floats) -> Floats:
        top = self.top_rates[layouts(queries)]
        mean: Floats = top * factors / (1 - top + top * factors)  # on the odds, to stay below 1
        return mean


def _group_keys(keys: Ints) -> Ints:
    """Keys under which NONE is a group too."""
    return mix_all(np.ones(len(keys), np.int64), np.ascontiguousarray(keys))


@loop
def _count_ranks(slots: Slots, counts: Floats) -> None:
    for page in range(len(slots.top)):
        for slot in range(slots.starts[page], slots.starts[page + 1]):
            counts[slots.layout[page], rank_of(slots, page, slot), 0] += slots.order[slot] > 0
            counts[slots.layout[page], rank_of(slots, page, slot), 1] += 1


@loop
def _count_pairs(slots: Slots, rates: Floats, counts: Floats) -> None:
    for page in range(len(slots.top)):
        for slot in range(slots.starts[page], slots.starts[page + 1]):
            pair, half, rank = (
                slots.pair[slot],
                2 * page // len(slots.top),
                rank_of(slots, page, slot),
            )
            counts[pair, half, 0] += slots.order[slot] > 0
            counts[pair, half, 1] += rates[slots.layout[page], rank]
