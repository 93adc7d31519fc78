"""Empirical Bayes for a matrix of estimates with unit noise: how much of each entry to believe.

An entry's prior variance is its row's times its column's. Rows come in families, such as the
values of one field. A family has a scale, about which its rows vary with heavy tails, and both are
averaged over a grid. So a field that tells nothing fades as a whole, and one telling value in it
still gets through.
"""

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints

_RATIO = 2.5
_GRID = np.append(0, 1e-3 * _RATIO ** np.arange(27))  # of the ratio of signal to noise
_STEPS = np.arange(16)  # down the grid from a row's largest variance
_RISE = _STEPS[:, None] - _STEPS
_ABOUT = np.exp(-np.where(_RISE > 0, 1.3, -0.6) * _RISE)  # by a family's step and its row's
_ABOUT /= _ABOUT.sum(axis=1, keepdims=True)

_FACTORS = 2.0 ** np.arange(-7, 3)  # by which a column's variance may differ
_SLOPES = (0, 0.5, 1)  # of their logarithms, against that of the column's information
_SCATTER = 0.7


def belief(scores: Array, largest: Floats, families: Ints, information: Floats) -> Array:
    """The posterior mean of each score, as a share of it.

    The prior variance of an entry is at most `largest` by row times `information` by column.
    """
    typical = information @ information / information.sum()
    sizes, squares = information / typical, np.square(scores.T, dtype=np.float64)
    tops = np.searchsorted(_GRID, largest * typical, side="right") - 1
    # From here on the rows of `scores` lie along the last axis, where NumPy is quick.
    places = np.maximum(tops - _STEPS[:, None], 0) * len(tops) + np.arange(len(tops))
    rows = _rows(squares, sizes, places, families)
    if len(sizes) > 1:
        sizes = sizes * _column_factors(squares, sizes, rows)
        rows = _rows(squares, sizes, places, families)
    signal = np.outer(_GRID, sizes)
    shares: Array = (rows.T @ (signal / (1 + signal))).astype(np.float32)
    return shares


def _rows(squares: Floats, sizes: Floats, places: Ints, families: Ints) -> Floats:
    """Each row's posterior over the grid."""
    totals = 1 + np.outer(_GRID, sizes)
    fits = -0.5 * ((1 / totals) @ squares + np.log(totals).sum(axis=1, keepdims=True))
    own = _chances(fits.take(places))
    by_scale = _ABOUT @ own
    family_fits: Floats = np.array([np.bincount(families, each) for each in np.log(by_scale)])
    posterior = own * (_ABOUT.T @ (_chances(family_fits).take(families, axis=1) / by_scale))
    sums: Array = np.bincount(places.ravel(), posterior.ravel(), fits.size)
    return sums.reshape(fits.shape)


def _column_factors(squares: Floats, sizes: Floats, rows: Floats) -> Floats:
    totals = 1 + _FACTORS[:, None, None] * sizes[:, None] * _GRID
    terms = squares @ rows.T / totals + rows.sum(axis=1) * np.log(totals)
    fits = _chances(-0.5 * terms.sum(axis=2))
    offsets = (np.log(_FACTORS)[:, None] - slope * np.log(sizes) for slope in _SLOPES)
    joints = [fits * _chances(-0.5 * (each / _SCATTER) ** 2) for each in offsets]
    best = max(joints, key=lambda joint: np.log(joint.sum(axis=0)).sum())
    factors: Floats = _FACTORS @ best / best.sum(axis=0)
    return factors


def _chances(logs: Floats) -> Floats:
    """Along the first axis. Single precision is several times faster, and is enough."""
    odds = np.exp(np.maximum(logs - logs.max(axis=0), -60).astype(np.float32))
    chances: Floats = odds / odds.sum(axis=0, dtype=np.float64)
    return chances
