"""Intervals and tests that stay valid however often they are looked at."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Floats

# Below these, the log of a CTR is too far from normal for an interval.
FEWEST_CLICKS = 20
FEWEST_GROUPS = 20


class Estimate(NamedTuple):
    """The log of a rate, or of a ratio of rates."""

    log: float
    variance: float

    def over(self, other: "Estimate") -> "Estimate":
        return Estimate(self.log - other.log, self.variance + other.variance)

    def interval(self, error_rate: float, scale: float) -> tuple[float, float]:
        """Robbins's normal-mixture confidence sequence, tightest for effects near `scale`."""
        variance, mixed = self.variance, self.variance + scale**2
        surprise = math.log(mixed / variance) - 2 * math.log(error_rate)
        reach = math.sqrt(variance * mixed / scale**2 * surprise)
        return math.exp(self.log - reach), math.exp(self.log + reach)


def log_ctr(views: Floats, clicks: Floats) -> Estimate | None:
    """From the totals of independent groups of visitors, by the delta method."""
    all_views, all_clicks = float(views.sum()), float(clicks.sum())
    groups = int(np.count_nonzero(clicks))
    if all_clicks < FEWEST_CLICKS or groups < FEWEST_GROUPS or not all_views:
        return None
    ctr = all_clicks / all_views
    residuals = clicks - ctr * views
    # A few groups can agree by luck, so repeat users are never taken to narrow the interval.
    variance = max(float(residuals @ residuals), all_clicks * (1 - ctr), 1) / all_clicks**2
    return Estimate(math.log(ctr), variance * groups / (groups - 1))


def split_p_value(counts: Sequence[float], shares: Sequence[float]) -> float:
    """Against counts being drawn with these shares: 1 over a Dirichlet mixture's Bayes factor."""
    weight = 100.0
    evidence = math.lgamma(weight) - math.lgamma(weight + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        evidence += math.lgamma(weight * share + count) - math.lgamma(weight * share)
        evidence -= count * math.log(share)
    return math.exp(-max(evidence, 0))
