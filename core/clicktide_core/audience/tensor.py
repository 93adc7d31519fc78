"""The tensor model: P(click) = sigmoid(xᵀWz + user bias + item bias + offset).

From Chu et al., "A Case Study of Behavior-driven Conjoint Analysis on Yahoo! Front Page Today
Module" (KDD 2009), fitted here by stochastic gradient descent. A view is learned at once, with
gradient p·x, and its click adds -x when it comes. The biases take a step at each event, as long as
their posterior variance. W adds up its gradient, and takes a step with each mini-batch (`fit`).
"""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Record, inlined, loop
from clicktide_core.arrays.keys import mix
from clicktide_core.audience.lanes import KEENNESS, LANES
from clicktide_core.audience.units import HOUR, TYPICAL_LOG_ODDS, sigmoid

USER_VARIANCE, ITEM_VARIANCE, OFFSET_VARIANCE = 0.25, 0.5, 9.0  # of the biases' priors
OFFSET, _OFFSET_VARIANCE, ITEM_NOISE, _DRAWS, THINNING_NOISE = range(5)  # the scalars

_CHEAP_CROSSES = 32
_MOST_THINNING_NOISE = 0.12  # as a share of the gradient's variance


class Weights(NamedTuple):
    """W is `users @ items.T`. The constant's rows centre the lanes."""

    users: Array
    items: Array
    scalars: Floats
    # Since the last step:
    gradient: Array  # by item column and user column
    moments: Floats  # by user column: the sums of x and x², weighted by curvature

    @classmethod
    def new(cls, user_columns: int, item_columns: int) -> "Weights":
        items = np.zeros((item_columns, LANES), np.float32)
        items[0, KEENNESS] = 1
        return cls(
            np.zeros((user_columns, LANES), np.float32),
            items,
            np.array([TYPICAL_LOG_ODDS, OFFSET_VARIANCE, 0.003, 0, 0]),
            np.zeros((item_columns, user_columns), np.float32),
            np.zeros((user_columns, 2)),
        )


@inlined
def drift_item(weights: Weights, item: Record, elapsed: int) -> None:
    precision = 1 / ITEM_VARIANCE + item["evidence"]
    noise = weights.scalars[ITEM_NOISE] * max(elapsed, 0) * (1 / HOUR)
    item["evidence"] = max(precision / (1 + precision * noise) - 1 / ITEM_VARIANCE, 0.0)


@inlined
def step_biases(
    weights: Weights, crossed: float, user: Record, item: Record, views: float, clicks: float
) -> tuple[float, float]:
    """Learn views or a click, given xᵀWz. Returns the error and the curvature."""
    scalars = weights.scalars
    user_variance = 1 / (1 / USER_VARIANCE + user["evidence"])
    item_variance = 1 / (1 / ITEM_VARIANCE + item["evidence"])
    variance = scalars[_OFFSET_VARIANCE] + user_variance + item_variance
    chance = sigmoid(scalars[OFFSET] + user["bias"] + item["bias"] + crossed)
    error, curvature = clicks - views * chance, chance * (1 - chance)
    # Damping keeps an uncertain model from overshooting. Views and clicks must get the same.
    damping = 1 / (1 + curvature * variance * max(views, 1.0))
    push, gained = error * damping, views * curvature * damping
    scalars[OFFSET] += scalars[_OFFSET_VARIANCE] * push
    scalars[_OFFSET_VARIANCE] -= scalars[_OFFSET_VARIANCE] ** 2 * gained
    user["bias"] += user_variance * push
    user["evidence"] += gained
    item["bias"] += item_variance * push
    item["evidence"] += gained
    return error, views * curvature


@inlined
def thinning(weights: Weights, crosses: int, error: float) -> int:
    """How many times an event's gradient counts. Of wide views, one in a few stands for them all.

    That costs little, since nearly all the gradient's variance comes from the clicks.
    """
    if error >= 0 or crosses < 2 * _CHEAP_CROSSES:
        return 1
    times = int(min(crosses / _CHEAP_CROSSES, 1 - _MOST_THINNING_NOISE / error))
    weights.scalars[_DRAWS] += 1
    weights.scalars[THINNING_NOISE] += (times - 1) * error * error
    return times if (mix(int(weights.scalars[_DRAWS]), 2) & 0xFFFF) * times < 0x10000 else 0


@loop
def add_gradient(
    gradient: Array,
    moments: Floats,
    x: tuple[Array, Array],
    z: tuple[Array, Array],
    error: float,
    curvature: float,
) -> None:
    (x_columns, x_values), (z_columns, z_values) = x, z
    for j in range(len(z_columns)):
        row, push = gradient[z_columns[j]], np.float32(error * z_values[j])
        for i in range(len(x_columns)):
            row[x_columns[i]] += push * x_values[i]
    for i in range(len(x_columns)):
        weighted = curvature * x_values[i]
        moments[x_columns[i], 0] += weighted
        moments[x_columns[i], 1] += weighted * x_values[i]
