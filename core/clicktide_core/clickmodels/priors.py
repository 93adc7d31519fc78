"""Chances with Beta priors, and the prior of attraction, which is learned from the training log."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from clicktide_core.arrays.kernels import Floats, Ints, Records, loop
from clicktide_core.arrays.keys import mix_all
from clicktide_core.arrays.table import Table
from clicktide_core.clickmodels.slots import RANKS, Slots, rank_of

LOWEST, HIGHEST = 1e-6, 1 - 1e-6
_STRENGTHS = 2.0 ** np.arange(-2, 8.5, 0.5)  # in clicks
_MOST_GROUPS = 5000  # that a strength is chosen on
_REPEAT = 1e-3  # the prior attraction of an item's second listing


class Chances:
    """An array of parameters. The prior of each is worth `weight` trials that came out `mean`."""

    def __init__(self, mean: ArrayLike, weight: ArrayLike, shape: tuple[int, ...] = ()) -> None:
        self.mean, self.weight = np.asarray(mean, float), np.asarray(weight, float)
        self.values: Floats = self.mean + np.zeros(shape)

    def update(self, successes: Floats, trials: Floats) -> None:
        """The M step."""
        estimate = (successes + self.weight * self.mean) / (trials + self.weight)
        self.values = np.clip(estimate, LOWEST, HIGHEST)

    @property
    def log_prior(self) -> float:
        logs = self.mean * np.log(self.values) + (1 - self.mean) * np.log1p(-self.values)
        return float((self.weight * logs).sum())


@dataclass(frozen=True)
class _Factors:
    """How much more than expected each query, or each item, is clicked."""

    groups: Table
    clicks: Floats  # the last entry of each is for groups that were never seen
    expected: Floats
    strength: float

    @classmethod
    def fit(cls, keys: Ints, clicks: Floats, expected: Floats) -> "_Factors":
        groups = Table()
        rows = groups.intern(_group_keys(keys))
        sums = [np.bincount(rows, each, len(groups) + 1) for each in (clicks, expected)]
        # A pair is predicted from the rest of its group, as an unseen pair will be. It counts as
        # one witness however often it was shown, so groups of a few pairs are not overrated.
        rest = sums[0][rows] - clicks, sums[1][rows] - expected
        step = slice(None, None, len(rows) // (10 * _MOST_GROUPS) + 1)
        losses = []
        for strength in _STRENGTHS:
            rate = expected[step] * (rest[0][step] + strength) / (rest[1][step] + strength)
            losses.append((rate - clicks[step] * np.log(rate + 1e-12)).sum())
        return cls(groups, sums[0], sums[1], float(_STRENGTHS[np.argmin(losses)]))

    def of(self, keys: Ints, clicks: Floats | float = 0, expected: Floats | float = 0) -> Floats:
        """Leaving out a pair's own `clicks` and `expected`, which must not count twice."""
        rows = self.groups.find(_group_keys(keys))
        rest = self.clicks[rows] - clicks, self.expected[rows] - expected
        factors: Floats = (rest[0] + self.strength) / (rest[1] + self.strength)
        return factors


class AttractionPrior:
    """Empirical Bayes: the top slot's click rate, times a factor for the query and for the item.

    All of it comes from clicks against the clicks that the pairs' ranks would lead one to expect.
    """

    def __init__(self, slots: Slots, pairs: Records) -> None:
        by_rank, by_pair = np.zeros((2, RANKS, 2)), np.zeros((len(pairs) + 1, 2))
        _count_ranks(slots, by_rank)
        overall = (by_rank[..., 0].sum() + 0.5) / (by_rank[..., 1].sum() + 1)
        rates = (by_rank[..., 0] + 1) / (by_rank[..., 1] + 1 / overall)
        highest = (by_rank[..., 1] > 0).argmax(axis=1)
        self._top_rates = rates[[0, 1], highest]
        self.rank_bias: Floats = np.clip(rates / self._top_rates[:, None], 0.01, 0.99)

        _count_pairs(slots, rates, by_pair)
        clicks, expected = by_pair[:-1].T
        seen = expected > 0
        # Within its group, a pair's evidence is capped at that of a few clicks.
        share = 1 / (1 + expected / 2)
        own = clicks * share, expected * share
        self._queries = _Factors.fit(pairs["query"][seen], own[0][seen], own[1][seen])
        factors = self._queries.of(pairs["query"], *own)
        own = own[0], own[1] * factors
        self._items = _Factors.fit(pairs["item"][seen], own[0][seen], own[1][seen])
        factors *= self._items.of(pairs["item"], *own)

        mean = self._mean(pairs["query"], factors)
        strength = _strength(clicks[seen], (expected * factors)[seen])
        self.chances = Chances(np.append(mean, _REPEAT), np.append(strength / mean, 1))

    def of_unseen(self, queries: Ints, items: Ints) -> Floats:
        return self._mean(queries, self._queries.of(queries) * self._items.of(items))

    def _mean(self, queries: Ints, factors: Floats) -> Floats:
        top = self._top_rates[(queries != 0).astype(np.int8)]
        mean: Floats = top * factors / (1 - top + top * factors)  # on the odds, to stay below 1
        return mean


def _group_keys(keys: Ints) -> Ints:
    """Keys under which NONE is a group too."""
    return mix_all(np.ones(len(keys), np.int64), np.ascontiguousarray(keys))


def _strength(clicks: Floats, expected: Floats) -> float:
    """The shape of the Gamma law of clicks over expected clicks that makes the log likeliest."""
    step = len(clicks) // _MOST_GROUPS + 1
    clicks, expected, shape = clicks[::step], expected[::step], _STRENGTHS[:, None]
    fit = gammaln(shape + clicks) - gammaln(shape) + shape * np.log(shape)
    fit -= (shape + clicks) * np.log(shape + expected)
    # A weak prior around 2 decides where the log is too small to say.
    return float(_STRENGTHS[np.argmax(fit.sum(axis=1) - np.log(_STRENGTHS / 2) ** 2 / 2)])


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
            counts[slots.pair[slot], 0] += slots.order[slot] > 0
            counts[slots.pair[slot], 1] += rates[slots.layout[page], rank_of(slots, page, slot)]
