"""Linear scores, fitted to pairs or to labels by L-BFGS.

Both losses are logistic. A pair's margin is its winner's score minus its loser's; a labelled row's
margin is its score plus an intercept, negated for a negative.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.ranker.documents import Sparse, select_features

_MAX_STEPS = 300
_TOLERANCE = 1e-7

Loss = Callable[[Floats], tuple[float, Floats]]
"""From the scores of all rows to a loss, and its gradient in the scores."""


@dataclass(frozen=True)
class LinearModel:
    """A score sums weight × value. The chance of relevance is σ(slope × score + bias)."""

    numbers: Ints  # of the features, sorted; others have no weight
    weights: Floats
    slope: float = 1
    bias: float = 0

    def score(self, features: Sparse) -> Floats:
        scores: Floats = select_features(features, self.numbers) @ self.weights
        return scores

    def log_odds(self, scores: Floats) -> Floats:
        return self.slope * scores + self.bias


class Design:
    """Features centred and brought to one scale, so that their units do not matter."""

    def __init__(self, features: Sparse) -> None:
        self._numbers = np.unique(features.indices).astype(np.int64)
        matrix = select_features(features, self._numbers)
        matrix.eliminate_zeros()
        rows, width = matrix.shape
        present = np.bincount(matrix.indices, minlength=width)
        mean = np.bincount(matrix.indices, matrix.data, width) / rows
        squares = np.bincount(matrix.indices, (matrix.data - mean[matrix.indices]) ** 2, width)
        # Dividing by the rows that have a feature, not by all, keeps a rare one from growing large.
        spread = np.sqrt((squares + (rows - present) * mean**2) / np.maximum(present, 1))
        varies = spread > 1e-12 * np.abs(mean) + 1e-150
        self._scale = np.divide(1, spread, out=np.zeros(width), where=varies)
        matrix.data *= self._scale[matrix.indices]
        self._matrix = matrix.toarray() if 3 * matrix.nnz > rows * width else matrix
        self._mean = mean * self._scale
        self.rows: int = rows
        self.zero = np.zeros(width + 1)

    @classmethod
    def without_features(cls, rows: int) -> "Design":
        return cls(csr_array((rows, 1)))

    def scores(self, solution: Floats) -> Floats:
        """A solution is the scaled features' weights, then the intercept."""
        weights = solution[:-1]
        scores: Floats = self._matrix @ weights + (solution[-1] - self._mean @ weights)
        return scores

    def pull_back(self, solution: Floats, slopes: Floats, penalty: float) -> tuple[float, Floats]:
        """The penalty's cost, and the gradient of it plus a loss with these slopes by score."""
        weights, total = solution[:-1], slopes.sum()
        gradient = self._matrix.T @ slopes - self._mean * total + penalty * weights
        return penalty * float(weights @ weights) / 2, np.append(gradient, total)

    def fit(self, loss: Loss, penalty: float, start: Floats | None = None) -> Floats:
        """The solution that minimises `loss` + penalty × |weights|² / 2."""

        def objective(solution: Floats) -> tuple[float, Floats]:
            value, slopes = loss(self.scores(solution))
            cost, gradient = self.pull_back(solution, slopes, penalty)
            return value + cost, gradient

        return minimise(objective, self.zero if start is None else start)

    def model(self, solution: Floats, slope: float, bias: float) -> LinearModel:
        """The model for features in their own units. `slope` and `bias` apply to `scores`."""
        offset = solution[-1] - self._mean @ solution[:-1]
        weights = solution[:-1] * self._scale
        return LinearModel(self._numbers, weights, slope, float(bias + slope * offset))


def pair_loss(winner: Ints, loser: Ints, weight: Floats) -> Loss:
    def loss(scores: Floats) -> tuple[float, Floats]:
        value, pull = _logistic(scores[winner] - scores[loser], weight)
        rows = len(scores)
        return value, np.bincount(loser, pull, rows) - np.bincount(winner, pull, rows).astype(float)

    return loss


def label_loss(positive: Floats, negative: Floats) -> Loss:
    """Each row has a weight as a positive and a weight as a negative."""

    def loss(scores: Floats) -> tuple[float, Floats]:
        as_positive, up = _logistic(scores, positive)
        as_negative, down = _logistic(-scores, negative)
        return as_positive + as_negative, down - up

    return loss


def calibrate(scores: Floats, positive: Floats, negative: Floats) -> tuple[float, float]:
    """Platt's scaling: a slope of at least 0 and a bias that turn scores into log-odds."""
    total_up, total_down = positive.sum(), negative.sum()
    # Targets short of 0 and 1 keep the slope finite when the scores part the classes.
    target = positive * (total_up + 1) / (total_up + 2) + negative / (total_down + 2)
    loss = label_loss(target, positive + negative - target)
    centre, spread = float(scores.mean()), float(scores.std()) or 1.0
    standard = (scores - centre) / spread

    def objective(line: Floats) -> tuple[float, Floats]:
        value, slopes = loss(line[0] * standard + line[1])
        return value, np.array([slopes @ standard, slopes.sum()])

    slope, bias = minimise(objective, np.zeros(2), [(0, None), (None, None)])
    return float(slope / spread), float(bias - slope * centre / spread)


def _logistic(margin: Floats, weight: Floats) -> tuple[float, Floats]:
    """The weighted sum of log(1 + e^-margin), and how hard each term pulls its margin up."""
    losses = np.log1p(np.exp(-np.abs(margin))) + np.maximum(-margin, 0)
    return float(weight @ losses), weight * expit(-margin)


def minimise(objective: Loss, start: Floats, bounds: object = None) -> Floats:
    options = {"maxiter": _MAX_STEPS, "ftol": _TOLERANCE}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(found.x)
