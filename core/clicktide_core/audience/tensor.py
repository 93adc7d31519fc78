"""The tensor model: P(click) = sigmoid(xᵀWz + user bias + item bias + offset).

From Chu et al., "A Case Study of Behavior-driven Conjoint Analysis on Yahoo! Front Page Today
Module" (KDD 2009), fitted here by SGD. Each weight's step is its posterior variance, which starts
at the prior's and shrinks with the curvature that the weight has seen. So the prior regularises
as it does in the batch fit, and there is no learning rate to choose.

A view is learned at once, with gradient p·x, and its click adds -x when it comes.
"""

import math
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, Record, inlined, loop
from clicktide_core.arrays.state import State

HOUR = 3_600_000
USER_VARIANCE, ITEM_VARIANCE, OFFSET_VARIANCE = 0.25, 0.5, 9.0  # of the biases' priors
OFFSET_MEAN = -3.5
_MEMORY = 180 * 24 * HOUR  # over which W drifts back to its prior
_MEAN, _VARIANCE, _ITEM_NOISE = range(3)


class Weights(NamedTuple):
    """The model as kernels take it."""

    crosses: Array  # by item column and user column: the mean and the variance
    scalars: Floats  # the offset's mean and variance, and the item biases' drift in an hour


class Tensor:
    def __init__(self, user_columns: int, item_columns: int, prior_variance: float) -> None:
        self._prior = np.array([0, prior_variance], np.float32)
        crosses = np.empty((item_columns + 1, user_columns + 1, 2), np.float32)
        crosses[:] = self._prior
        self.arrays = Weights(crosses, np.array([OFFSET_MEAN, OFFSET_VARIANCE, 0.003]))

    def matrix(self, user_width: int, item_width: int) -> Array:
        """W, with a row for each user column."""
        return np.ascontiguousarray(self.arrays.crosses[:item_width, :user_width, _MEAN].T)

    def reset(self, user_columns: Ints, item_columns: Ints) -> None:
        self.arrays.crosses[item_columns] = self._prior
        self.arrays.crosses[:, user_columns] = self._prior

    def age(self, elapsed: int, item_noise: float, user_width: int, item_width: int) -> None:
        """Let tastes drift for a time, and set how fast the item biases do from now on."""
        kept = math.exp(-elapsed / _MEMORY)
        crosses = self.arrays.crosses[:item_width, :user_width]
        crosses[..., _MEAN] *= kept
        crosses[..., _VARIANCE] += (1 - kept**2) * (
            self._prior[_VARIANCE] - crosses[..., _VARIANCE]
        )
        self.arrays.scalars[_ITEM_NOISE] = item_noise

    def snapshot(self) -> State:
        return {"crosses": self.arrays.crosses.copy(), "scalars": self.arrays.scalars.copy()}

    def restore(self, state: State) -> None:
        self.arrays = Weights(state["crosses"].copy(), state["scalars"].copy())


@inlined
def sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -16.0), 16.0)))


@inlined
def drift_item(weights: Weights, item: Record, elapsed: int) -> None:
    variance = 1 / (1 / ITEM_VARIANCE + item["evidence"])
    variance += weights.scalars[_ITEM_NOISE] * elapsed / HOUR
    item["evidence"] = max(1 / variance - 1 / ITEM_VARIANCE, 0.0)


@loop
def step(
    weights: Weights,
    x: tuple[Array, Array],
    z: tuple[Array, Array],
    user: Record,
    item: Record,
    views: float,
    clicks: float,
) -> float:
    """Learn views or a click, given (columns, values) vectors. Returns the chance beforehand."""
    (x_columns, x_values), (z_columns, z_values) = x, z
    scalars = weights.scalars
    user_variance = 1 / (1 / USER_VARIANCE + user["evidence"])
    item_variance = 1 / (1 / ITEM_VARIANCE + item["evidence"])
    log_odds = scalars[_MEAN] + user["bias"] + item["bias"]
    variance = scalars[_VARIANCE] + user_variance + item_variance
    for j in range(len(z_columns)):
        row = weights.crosses[z_columns[j]]
        mean = spread = np.float32(0)
        for i in range(len(x_columns)):
            mean += row[x_columns[i], _MEAN] * x_values[i]
            spread += row[x_columns[i], _VARIANCE] * (x_values[i] * x_values[i])
        log_odds += mean * z_values[j]
        variance += spread * z_values[j] * z_values[j]

    chance = sigmoid(log_odds)
    curvature = chance * (1 - chance)
    # Damping keeps an uncertain model from overshooting. Views and clicks must get the same.
    damping = 1 / (1 + curvature * variance * max(views, 1.0))
    push = (clicks - views * chance) * damping
    gained = views * curvature * damping
    for j in range(len(z_columns)):
        row = weights.crosses[z_columns[j]]
        move, shrink = np.float32(push * z_values[j]), np.float32(gained * z_values[j] ** 2)
        for i in range(len(x_columns)):
            column = x_columns[i]
            reach = row[column, _VARIANCE] * x_values[i]
            row[column, _MEAN] += reach * move
            row[column, _VARIANCE] -= reach * reach * shrink
    scalars[_MEAN] += scalars[_VARIANCE] * push
    scalars[_VARIANCE] -= scalars[_VARIANCE] ** 2 * gained
    user["bias"] += user_variance * push
    user["evidence"] += gained
    item["bias"] += item_variance * push
    item["evidence"] += gained
    return chance
