"""How much less each position is looked at than the top one.

Click rates by position overstate the bias, since better items are shown higher. So clicks are
taken as Poisson, with the position's factor times the entry's appeal, and the appeal as Gamma
around a log-linear function of the entry's features, if there are any. An entry that was shown at
several positions speaks for itself; in a ranking that never changes, the features have to.
"""

import numpy as np
from scipy.sparse import coo_array

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.ranker.linear import Design, minimise

DEEPEST = 100  # positions further down are looked at like this one
_MOST_SLOTS = 300_000  # that the curve is fitted to
_SHAPE = 2.0  # of the Gamma law
_STIFFNESS = 5.0  # of the prior that looks fall as 1 / position, which a small log stays near
_PENALTY = 3.0  # on the features' weights
_LEAST_LOOK = 0.02  # so that one click far down a page cannot outweigh the rest


def positions_of(pages: Pages) -> Ints:
    """Each slot's position, from 0 to DEEPEST - 1."""
    tops = pages.rows["position"].astype(np.int64) - 1
    positions: Ints = np.repeat(tops - pages.starts[:-1], pages.lengths)
    positions += np.arange(len(positions))
    return positions.clip(0, DEEPEST - 1, out=positions)


def position_bias(pages: Pages, features: tuple[Design, Ints] | None = None) -> Floats:
    """By position from 0. `features` are documents' with the row of each entry, or -1."""
    pages = pages[:: len(pages.pair) // _MOST_SLOTS + 1]
    if features:
        design, row = features[0], features[1][pages.pair]
    else:
        distinct, row = np.unique(pages.pair, return_inverse=True)
        design = Design.without_features(len(distinct))
    kept = (row >= 0) & ~pages.repeats
    row, position, clicked = row[kept], positions_of(pages)[kept], pages.order[kept] > 0
    if not clicked.any():
        return np.ones(DEEPEST)
    shown = coo_array((np.ones(len(row)), (row, position)), (design.rows, DEEPEST)).tocsr()
    row_clicks = np.bincount(row, clicked, design.rows)
    position_clicks = np.bincount(position, clicked, DEEPEST)
    usual = -np.log(np.arange(1, DEEPEST + 1))

    def objective(point: Floats) -> tuple[float, Floats]:
        logs, solution = point[:DEEPEST], point[DEEPEST:]
        scores, looks = design.scores(solution), np.exp(logs.clip(max=50))
        prior_appeal = np.exp(scores.clip(max=50))
        expected = prior_appeal * (shown @ looks)
        surprise = (row_clicks + _SHAPE) / (expected + _SHAPE)
        bends = np.diff(logs - usual)
        value = (row_clicks + _SHAPE) @ np.log1p(expected / _SHAPE)
        value -= row_clicks @ scores + position_clicks @ logs
        penalty, by_solution = design.pull_back(
            solution, surprise * expected - row_clicks, _PENALTY
        )
        by_logs = looks * (shown.T @ (surprise * prior_appeal)) - position_clicks
        by_logs -= _STIFFNESS * np.diff(bends, prepend=0, append=0)
        return value + penalty + _STIFFNESS * bends @ bends / 2, np.append(by_logs, by_solution)

    rate = clicked.sum() / np.exp(usual[position]).sum()
    logs = minimise(objective, np.append(usual + np.log(rate), design.zero))[:DEEPEST]
    looks: Floats = np.minimum.accumulate(np.exp(logs - logs[position.min()]).clip(_LEAST_LOOK, 1))
    return looks
