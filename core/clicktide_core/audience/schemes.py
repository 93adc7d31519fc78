"""A scheme: one way to group visitors, with a CTR estimate for each group and item.

Pooled, a segment's log-odds are the item's level over all traffic plus a residual. The level starts
from the appeal of the item's features, and the residual from the tensor model's taste for the
segment. How far to trust either, and how large residuals are, is learned from predictions made
before each event, so where segments do not differ the scheme becomes `emp`.
Unpooled, each segment has a level of its own and nothing else.
"""

import math

import numpy as np

from clicktide_core.arrays.growable import Growable
from clicktide_core.arrays.kernels import Array, Bools, Floats, Ints, Record, Records, inlined, loop
from clicktide_core.arrays.state import State
from clicktide_core.audience import kalman
from clicktide_core.audience.kalman import CELL, Law
from clicktide_core.audience.tensor import OFFSET_MEAN, sigmoid
from clicktide_core.audience.trials import CANDIDATE, CLICKED

# The numbers that a scheme learns. `precision` starts as the prior's, of the logarithm for a
# variance, and stops at `surest` so that the number can go on adapting.
_PARAMETER = np.dtype(
    [
        *((name, "f8") for name in ("value", "precision", "surest", "low", "high")),
        ("is_variance", "?"),
        ("gradient", "f8"),
        ("curvature", "f8"),
    ],
    align=True,
)
_PRIORS = {
    "level": (OFFSET_MEAN, 0.1, 400, -12, 6, False),
    "level_spread": (0.25, 1, 50, 0.005, 4, True),
    "level_noise": (0.003, 0.3, 50, 1e-7, 1, True),
    "decay": (0, 400, 1e8, -2, 2, False),
    "novelty": (0, 25, 1e4, -2, 2, False),
    "appeal_trust": (0.2, 8, 100, 0, 1.5, False),
    "taste_trust": (0.2, 8, 1000, 0, 2, False),
    "residual_spread": (0.01, 0.5, 50, 5e-4, 2, True),
    "residual_noise": (1e-4, 0.5, 50, 1e-7, 0.1, True),
}
_SEGMENT_PRIOR = (0, 10, 2500, -4, 4, False)  # of a segment's readiness to click
_LEVEL, _SPREAD, _NOISE, _DECAY, _NOVELTY, _APPEAL, _TASTE, _R_SPREAD, _R_NOISE, _FIRST = range(10)

_LOSS, _VIEWS, _PENDING = range(3)
_STEP_AFTER = 4.0  # clicks, real and expected, between steps of the parameters


class Scheme:
    def __init__(self, segments: int, *, pooled: bool) -> None:
        self.segments = segments
        self._pooled = pooled
        self._width = segments + pooled  # an item's cells: one a segment, then any shared level
        self._cells = Growable(CELL)
        priors = [*_PRIORS.values(), *[_SEGMENT_PRIOR] * segments]
        self._parameters = np.array([(*prior, 0, 0) for prior in priors], _PARAMETER)
        self._totals = np.zeros(3)

    @property
    def parameters(self) -> dict[str, float]:
        names = list(_PRIORS)[: _FIRST if self._pooled else _APPEAL]
        return dict(zip(names, self._parameters["value"].tolist(), strict=False))

    @property
    def tastes_confirmed(self) -> bool:
        """Whether the segments' tastes have predicted clicks beyond chance. Only pooling tells."""
        trust = self._parameters[_TASTE]
        return bool(trust["value"] * math.sqrt(trust["precision"]) > 2.5)

    @property
    def log_loss(self) -> float | None:
        """Per triplet, of the predictions that were made before learning it."""
        loss, views = self._totals[_LOSS], self._totals[_VIEWS]
        return float(loss / views) if views else None

    @property
    def _grid(self) -> Records:
        return self._cells.rows.reshape(-1, self._width)

    def run(self, trials: Records, items: int) -> Floats:
        """Learn the trials in order. Returns each one's log-odds and variance from before it."""
        self._cells.grow(items * self._width - len(self._cells))
        estimates = np.empty((2, len(trials)))
        spare = np.zeros(3, CELL)
        _run(trials, self._grid, self._parameters, self._pooled, self._totals, spare, estimates)
        return estimates

    def carry_over(self, moves: Ints, items: Ints) -> None:
        """Give each new segment what was known of the old one that most of its users were in."""
        if self.segments == 1:
            return
        sources = np.argmax(moves, axis=0)
        purity = moves.max(axis=0) / np.maximum(moves.sum(axis=0), 1)
        kept = purity if self._pooled else np.ones(self.segments)
        _inherit(self._grid, items, sources, kept, np.zeros(self.segments, CELL))
        readiness = self._parameters[_FIRST:]
        readiness[:] = readiness[sources]
        doubt = (1 - purity) / _SEGMENT_PRIOR[1]
        readiness["precision"] = 1 / (1 / readiness["precision"] + doubt)
        # The tensor model has learned more, so its record counts for less.
        trust = self._parameters[_APPEAL : _TASTE + 1]
        trust["precision"] = np.maximum(0.7 * trust["precision"], _PRIORS["taste_trust"][1])

    def keep(self, items: Bools) -> None:
        self._cells.keep(np.repeat(items, self._width))

    def snapshot(self) -> State:
        return {
            "cells": self._cells.snapshot(),
            "parameters": self._parameters.copy(),
            "totals": self._totals.copy(),
        }

    def restore(self, state: State) -> None:
        self._cells.restore(state["cells"])
        self._parameters[:], self._totals[:] = state["parameters"], state["totals"]


def with_interval(estimates: Floats) -> Array:
    """The CTR and the ends of its 95% interval, from `Scheme.run`'s estimates."""
    log_odds, variance = estimates
    # The filter follows the mean of the odds, which lies above their median.
    median, reach = log_odds - variance / 2, 1.96 * np.sqrt(variance)
    ends = np.stack([log_odds, median - reach, np.maximum(median + reach, log_odds)])
    chances: Array = 1 / (1 + np.exp(-np.clip(ends, -16, 16)))
    return chances


@loop
def _inherit(grid: Records, items: Ints, sources: Ints, kept: Floats, spare: Records) -> None:
    for item in items:
        for segment in range(len(sources)):
            spare[segment] = grid[item, sources[segment]]
            kalman.dilute(spare[segment], kept[segment])
        for segment in range(len(sources)):
            grid[item, segment] = spare[segment]


@loop
def _run(
    trials: Records,
    grid: Records,
    parameters: Records,
    pooled: bool,
    totals: Floats,
    spare: Records,
    estimates: Floats,
) -> None:
    for i, trial in enumerate(trials):
        segment = min(int(np.int64(trial["segment"])), len(parameters) - _FIRST - 1)
        item, slot = trial["item"], grid.shape[1] - 1 if pooled else segment
        if trial["kind"] == CANDIDATE:
            spare[0] = grid[item, slot] if item >= 0 else spare[2]
            spare[1] = grid[item, segment] if item >= 0 else spare[2]
            level, residual = spare[0], spare[1]
        else:
            level, residual = grid[item, slot], grid[item, segment]

        appeal = trial["appeal"] if pooled else 0.0
        level_law = Law(
            parameters[_LEVEL]["value"] + parameters[_APPEAL]["value"] * appeal,
            parameters[_SPREAD]["value"],
            parameters[_NOISE]["value"],
            parameters[_DECAY]["value"],
            parameters[_NOVELTY]["value"],
        )
        residual_law = Law(
            parameters[_FIRST + segment]["value"] + parameters[_TASTE]["value"] * trial["taste"],
            parameters[_R_SPREAD]["value"],
            parameters[_R_NOISE]["value"],
            0.0,
            0.0,
        )
        kalman.predict(level, level_law, trial["ts"])
        log_odds, variance = kalman.mean_of(level, level_law), kalman.variance_of(level, level_law)
        if pooled:
            kalman.predict(residual, residual_law, trial["ts"])
            log_odds += kalman.mean_of(residual, residual_law)
            variance += kalman.variance_of(residual, residual_law)
        estimates[0, i], estimates[1, i] = log_odds, variance
        if trial["kind"] == CANDIDATE:
            continue

        chance, clicked = sigmoid(log_odds), trial["kind"] == CLICKED
        views = 0.0 if clicked else np.float64(trial["weight"])
        error = 1.0 if clicked else -views * chance
        curvature = views * chance * (1 - chance)
        own_view = chance if clicked else 0.0
        _note(parameters[_LEVEL], level["by_prior"], error, curvature)
        by_spread, by_noise = kalman.variance_slopes(level, own_view)
        _note(parameters[_SPREAD], by_spread, error, curvature)
        _note(parameters[_NOISE], by_noise, error, curvature)
        _note(parameters[_DECAY], level["by_decay"], error, curvature)
        _note(parameters[_NOVELTY], level["by_novelty"], error, curvature)
        if pooled:
            _note(parameters[_APPEAL], level["by_prior"] * appeal, error, curvature)
            _note(parameters[_FIRST + segment], residual["by_prior"], error, curvature)
            _note(parameters[_TASTE], residual["by_prior"] * trial["taste"], error, curvature)
            by_spread, by_noise = kalman.variance_slopes(residual, own_view)
            _note(parameters[_R_SPREAD], by_spread, error, curvature)
            _note(parameters[_R_NOISE], by_noise, error, curvature)
            _correct(residual, residual_law, chance, views, clicked)
        _correct(level, level_law, chance, views, clicked)

        # A click takes back its view's loss as a miss, and adds that of a hit.
        totals[_LOSS] -= log_odds if clicked else views * math.log(1 - chance)
        totals[_VIEWS] += views
        totals[_PENDING] += abs(error)
        if totals[_PENDING] >= _STEP_AFTER:
            totals[_PENDING] = 0
            _step(parameters)


@inlined
def _correct(cell: Record, law: Law, chance: float, views: float, clicked: bool) -> None:
    if clicked:
        kalman.click(cell, law, chance)
    else:
        kalman.see(cell, law, chance, views)


@inlined
def _note(parameter: Record, slope: float, error: float, curvature: float) -> None:
    parameter["gradient"] += slope * error
    parameter["curvature"] += slope * slope * curvature


@inlined
def _step(parameters: Records) -> None:
    """A Gauss-Newton step for each parameter."""
    for each in parameters:
        scale = each["value"] if each["is_variance"] else 1.0
        precision = each["precision"] + each["curvature"] * scale**2
        change = min(max(each["gradient"] * scale / precision, -0.5), 0.5)
        value = each["value"] * math.exp(change) if each["is_variance"] else each["value"] + change
        each["value"] = min(max(value, each["low"]), each["high"])
        each["precision"] = min(precision, each["surest"])
        each["gradient"] = each["curvature"] = 0
