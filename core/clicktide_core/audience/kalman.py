"""Kalman filters on the log-odds of a click, which learn their own priors and noise levels.

A filter (a cell) is a random walk with a trend by the item's age. It is corrected by each view and
each click as they come, in the form that is exact for a conjugate prior: a view lowers the log-odds
by log(1 + pP) and a click raises them by log(1 + P), where P is their variance. That cannot
overshoot, even when clicks outnumber views.

What all cells share is their `Law`. A cell keeps its mean and variance as linear functions of the
law's numbers, so a better law improves every cell at once, and the same coefficients are the
gradients by which the law is learned from prediction errors (Ljung's recursive prediction error
method). A cell of zeros has seen nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Record, inlined
from clicktide_core.audience.units import HOUR

_MAX_VARIANCE = 2.0  # drift alone takes a cell no further
_LONGEST_DECAY = 24.0  # hours; the trend is not carried across longer gaps
# Nor does it last longer. Over months, the least error in a steady decay would swamp all else.
_DECAY_LASTS = 168.0

_MEAN_PARTS = ("mean", "by_prior", "by_decay", "by_novelty", "by_spread", "by_noise")
_VARIANCE_PARTS = ("variance", "variance_by_spread", "variance_by_noise")
CELL = np.dtype(
    [
        ("ts", "i8"),
        ("age", "f8"),  # 1 plus the hours since its first view
        *((name, "f8") for name in (*_MEAN_PARTS, *_VARIANCE_PARTS)),
    ]
)


class Law(NamedTuple):
    prior: float  # the mean of a new cell
    spread: float  # its variance
    noise: float  # the variance that an hour adds
    decay: float  # the trend, in an hour of an item's first week
    novelty: float  # the trend, in a unit of log age


@inlined
def mean_of(cell: Record, law: Law) -> float:
    return float(
        (cell["mean"] + cell["by_prior"] * law.prior)
        + (cell["by_decay"] * law.decay + cell["by_novelty"] * law.novelty)
        + (cell["by_spread"] * law.spread + cell["by_noise"] * law.noise)
    )


@inlined
def variance_of(cell: Record, law: Law) -> float:
    return float(
        cell["variance"]
        + cell["variance_by_spread"] * law.spread
        + cell["variance_by_noise"] * law.noise
    )


@inlined
def variance_slopes(cell: Record, own_view: float) -> tuple[float, float]:
    """The mean's derivatives by `spread` and `noise`, as they were before a view of this chance.

    A click comes after its own view was learned as a miss, which would count against both.
    """
    return (
        cell["by_spread"] + own_view * cell["variance_by_spread"],
        cell["by_noise"] + own_view * cell["variance_by_noise"],
    )


@inlined
def _passing(cell: Record, law: Law, now: int, trends: bool) -> tuple[float, float, float]:
    """What the time since a cell's last event adds to `by_decay`, `by_novelty` and the noise's."""
    hours = max(now - cell["ts"], 0) * (1 / HOUR)
    room = max(_MAX_VARIANCE - variance_of(cell, law), 0.0)
    noisy = hours if hours * law.noise < room else room / law.noise
    decayed = min(hours, _LONGEST_DECAY, max(_DECAY_LASTS - cell["age"], 0.0))
    return decayed, _log1p(hours / cell["age"]) if trends else 0.0, noisy


@inlined
def peek(cell: Record, law: Law, now: int, trends: bool) -> tuple[float, float]:
    """The mean and variance that a cell would have at a time."""
    if cell["age"] == 0:
        return law.prior, law.spread
    decayed, aged, noisy = _passing(cell, law, now, trends)
    trend = decayed * law.decay + aged * law.novelty if trends else 0.0
    return mean_of(cell, law) + trend, variance_of(cell, law) + noisy * law.noise


@inlined
def predict(cell: Record, law: Law, now: int, trends: bool) -> None:
    """Bring a cell forward to a time."""
    if cell["age"] == 0:
        cell["age"] = cell["by_prior"] = cell["variance_by_spread"] = 1
    else:
        decayed, aged, noisy = _passing(cell, law, now, trends)
        cell["variance_by_noise"] += noisy
        if trends:
            cell["by_decay"] += decayed
            cell["by_novelty"] += aged
            cell["age"] += max(now - cell["ts"], 0) * (1 / HOUR)
    cell["ts"] = now


@inlined
def see(cell: Record, law: Law, chance: float, views: float) -> None:
    surprise = views * chance * variance_of(cell, law)
    damping = 1 / (1 + surprise)
    kept = 1 - surprise * (1 - chance) * damping
    _move(cell, law, -_log1p(surprise), kept, -views * chance * damping)


@inlined
def click(cell: Record, law: Law, chance: float, clicks: float) -> None:
    variance = clicks * variance_of(cell, law)
    _move(cell, law, math.log1p(variance), 1.0, clicks / (1 + variance))
    kept = 1 / (1 + (1 - chance) * variance)
    cell["variance"] = kept**2 * cell["variance"] + kept * (1 - kept) * variance_of(cell, law)
    cell["variance_by_spread"] *= kept**2
    cell["variance_by_noise"] *= kept**2


@inlined
def _move(cell: Record, law: Law, shift: float, by_mean: float, by_variance: float) -> None:
    """Shift the mean, given the new mean's derivatives by the old mean and by the variance."""
    target = mean_of(cell, law) + shift
    cell["by_prior"] *= by_mean
    cell["by_decay"] *= by_mean
    cell["by_novelty"] *= by_mean
    cell["by_spread"] = by_mean * cell["by_spread"] + by_variance * cell["variance_by_spread"]
    cell["by_noise"] = by_mean * cell["by_noise"] + by_variance * cell["variance_by_noise"]
    cell["mean"] += target - mean_of(cell, law)
    if cell["by_prior"] < 1e-30:  # on their way to subnormal numbers, which are slow
        cell["by_prior"] = cell["by_spread"] = cell["variance_by_spread"] = 0


@inlined
def _log1p(x: float) -> float:
    return x * (1 - x * (0.5 - x * (1 / 3))) if x < 0.02 else math.log1p(x)


@inlined
def dilute(cell: Record, kept: float) -> None:
    """Make a cell only partly what it was, and for the rest new."""
    cell["mean"] *= kept
    cell["by_prior"] = kept * cell["by_prior"] + 1 - kept
    cell["by_decay"] *= kept
    cell["by_novelty"] *= kept
    cell["by_spread"] *= kept
    cell["by_noise"] *= kept
    cell["variance"] *= kept**2
    cell["variance_by_spread"] = kept**2 * cell["variance_by_spread"] + 1 - kept**2
    cell["variance_by_noise"] *= kept**2
