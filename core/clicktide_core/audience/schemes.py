"""A scheme's CTR estimates, for each of its groups of visitors and each item.

Pooled, a group's log-odds are the item's level over all traffic plus a residual. The level starts
from the appeal of the item's features, and the residual from the tensor model's taste for the
group. How far to trust either, and how large residuals are, is learned from predictions made
before each event, so where groups do not differ the scheme becomes `emp`.
Unpooled, each group has a level of its own and nothing else.
"""

import math
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.growable import Growable
from clicktide_core.arrays.kernels import Array, Bools, Floats, Ints, Record, Records, inlined, loop
from clicktide_core.arrays.state import State
from clicktide_core.audience import kalman
from clicktide_core.audience.kalman import CELL, Law
from clicktide_core.audience.trials import CANDIDATE, CLICKED
from clicktide_core.audience.units import TYPICAL_LOG_ODDS, sigmoid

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
    "level": (TYPICAL_LOG_ODDS, 0.1, 400, -12, 6, False),
    "level_spread": (0.25, 1, 50, 0.005, 4, True),
    "level_noise": (0.003, 0.3, 50, 1e-7, 1, True),
    "decay": (0, 400, 1e8, -2, 2, False),
    "novelty": (0, 25, 1e4, -2, 2, False),
    "appeal_trust": (0.2, 8, 100, 0, 1.5, False),
    "taste_trust": (0.6, 8, 1000, 0, 2, False),
    "quirk_trust": (0.6, 8, 1000, 0, 2, False),
    "keenness_trust": (0.6, 8, 1000, 0, 3, False),
    "residual_spread": (0.01, 0.5, 50, 5e-4, 2, True),
    "residual_noise": (1e-4, 0.5, 50, 1e-7, 0.1, True),
}
_GROUP_PRIOR = (0, 10, 2500, -4, 4, False)  # of a group's readiness to click
_LEVEL, _SPREAD, _NOISE, _DECAY, _NOVELTY, _APPEAL, _TASTE, _QUIRK, _KEENNESS = range(9)
_R_SPREAD, _R_NOISE, _FIRST = range(9, 12)

VIEWS, CLICKS, EXPECTED_CLICKS, LOSS = range(4)  # of a scheme's `totals`
_PENDING = 4
LOG_ODDS, VARIANCE, CLICKS_BEFORE, LOSS_BEFORE = range(4)  # the rows of what `Scheme.run` returns
_STEP_AFTER = 4.0  # clicks, real and expected, between steps of the parameters


class Filters(NamedTuple):
    """A scheme as kernels take it."""

    grid: Records  # a row for an unknown item, then each item's: a cell a group, then any level
    parameters: Records
    pooled: bool


class Scheme:
    def __init__(self, groups: int, *, pooled: bool) -> None:
        self.groups = groups
        self.pooled = pooled
        self._width = groups + pooled
        self._cells = Growable(CELL)
        priors = [*_PRIORS.values(), *[_GROUP_PRIOR] * groups]
        self._parameters = np.array([(*prior, 0, 0) for prior in priors], _PARAMETER)
        self._totals = np.zeros(5)

    @property
    def totals(self) -> Floats:
        """Views, clicks, expected clicks and log loss, by what was predicted before each."""
        return self._totals[:_PENDING].copy()

    @property
    def parameters(self) -> dict[str, float]:
        names = list(_PRIORS)[: _FIRST if self.pooled else _APPEAL]
        return dict(zip(names, self._parameters["value"].tolist(), strict=False))

    @property
    def tastes_confirmed(self) -> bool:
        """Whether the groups have differed in what they click beyond chance. Only pooling tells."""
        trust, (guess, sureness, *_) = self._parameters[_TASTE], _PRIORS["taste_trust"]
        evidence = trust["value"] * trust["precision"] - guess * sureness
        spread = self._parameters[_R_SPREAD]
        excess = math.log(spread["value"] / _PRIORS["residual_spread"][0])
        scores = evidence / trust["precision"] ** 0.5, excess * spread["precision"] ** 0.5
        return bool(max(scores) > 2.5)

    @property
    def log_loss(self) -> float | None:
        """Per triplet, of the predictions that were made before learning it."""
        loss, views = self._totals[LOSS], self._totals[VIEWS]
        return float(loss / views) if views else None

    def arrays(self, items: int) -> Filters:
        if missing := (1 + items) * self._width - len(self._cells):
            self._cells.grow(missing)
        return Filters(self._cells.rows.reshape(-1, self._width), self._parameters, self.pooled)

    def run(self, trials: Records, items: int) -> Floats:
        """Learn the trials in order. Returns each one's estimate, and the totals from before it."""
        estimates = np.empty((4, len(trials)))
        _run(trials, *self.arrays(items), self._totals, estimates)
        return estimates

    def regroup(self, moves: Ints, seen: Ints, items: int) -> None:
        """Give each new group what was known of the old one that most of its users were in."""
        sources = np.argmax(moves, axis=0)
        purity = moves.max(axis=0) / np.maximum(moves.sum(axis=0), 1)
        kept = purity if self.pooled else np.ones(self.groups)
        _inherit(self.arrays(items).grid, seen + 1, sources, kept, np.zeros(self.groups, CELL))
        readiness = self._parameters[_FIRST:]
        readiness[:] = readiness[sources]
        doubt = (1 - purity) / _GROUP_PRIOR[1]
        readiness["precision"] = 1 / (1 / readiness["precision"] + doubt)

    def reconsider(self) -> None:
        """The tensor model has learned more, so its record counts for less."""
        trust = self._parameters[_APPEAL : _KEENNESS + 1]
        guess, sureness = np.array(list(_PRIORS.values()))[_APPEAL : _KEENNESS + 1, :2].T
        precision = 0.7 * trust["precision"] + 0.3 * sureness
        trust["value"] += (guess - trust["value"]) * 0.3 * sureness / precision
        trust["precision"] = precision

    def keep(self, items: Bools) -> None:
        self.arrays(len(items))
        self._cells.keep(np.repeat(np.append(True, items), self._width))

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
    rates = np.empty((3, estimates.shape[1]))
    _with_intervals(np.ascontiguousarray(estimates), rates)
    return rates


@loop
def _with_intervals(estimates: Floats, rates: Floats) -> None:
    for i in range(estimates.shape[1]):
        log_odds, variance = estimates[LOG_ODDS, i], estimates[VARIANCE, i]
        rates[0, i], rates[1, i], rates[2, i] = rates_of(log_odds, variance)


@inlined
def rates_of(log_odds: float, variance: float) -> tuple[float, float, float]:
    # The filter follows the mean of the odds, which lies above their median.
    median, reach = log_odds - variance / 2, 1.96 * math.sqrt(variance)
    return sigmoid(log_odds), sigmoid(median - reach), sigmoid(max(median + reach, log_odds))


@loop
def _inherit(grid: Records, items: Ints, sources: Ints, kept: Floats, spare: Records) -> None:
    for item in items:
        for group in range(len(sources)):
            spare[group] = grid[item, sources[group]]
            kalman.dilute(spare[group], kept[group])
        for group in range(len(sources)):
            grid[item, group] = spare[group]


@inlined
def _level_law(parameters: Records, appeal: float) -> Law:
    return Law(
        parameters[_LEVEL]["value"] + parameters[_APPEAL]["value"] * appeal,
        parameters[_SPREAD]["value"],
        parameters[_NOISE]["value"],
        parameters[_DECAY]["value"],
        parameters[_NOVELTY]["value"],
    )


@inlined
def _residual_law(parameters: Records, group: int, taste: float) -> Law:
    prior = parameters[_FIRST + group]["value"] + parameters[_TASTE]["value"] * taste
    return Law(prior, parameters[_R_SPREAD]["value"], parameters[_R_NOISE]["value"], 0.0, 0.0)


@inlined
def _member(trial: Record, which: int) -> tuple[int, float, float]:
    """One of a visitor's groups, how far they are in it, and its taste."""
    if which:
        return trial["second"], np.float64(trial["second_share"]), trial["second_taste"]
    return trial["group"], 1.0 - trial["second_share"], trial["taste"]


@inlined
def estimate(filters: Filters, trial: Record) -> tuple[float, float]:
    """A trial's log-odds and their variance."""
    (grid, parameters, pooled), row, now = filters, trial["item"] + 1, trial["ts"]
    log_odds = parameters[_QUIRK]["value"] * trial["quirk"]
    log_odds += parameters[_KEENNESS]["value"] * trial["keenness"]
    variance = 0.0
    if pooled:
        law = _level_law(parameters, trial["appeal"])
        level, variance = kalman.peek(grid[row, grid.shape[1] - 1], law, now, True)
        log_odds += level
    for which in range(2 if trial["second_share"] else 1):
        group, share, taste = _member(trial, which)
        law = _residual_law(parameters, group, taste) if pooled else _level_law(parameters, 0.0)
        mean, own_variance = kalman.peek(grid[row, group], law, now, not pooled)
        log_odds, variance = log_odds + share * mean, variance + share * own_variance
    return log_odds, variance


@loop
def _run(
    trials: Records,
    grid: Records,
    parameters: Records,
    pooled: bool,
    totals: Floats,
    estimates: Floats,
) -> None:
    filters = Filters(grid, parameters, pooled)
    for i, trial in enumerate(trials):
        log_odds, variance = estimate(filters, trial)
        estimates[LOG_ODDS, i], estimates[VARIANCE, i] = log_odds, variance
        estimates[CLICKS_BEFORE, i], estimates[LOSS_BEFORE, i] = totals[CLICKS], totals[LOSS]
        if trial["kind"] == CANDIDATE:
            continue
        chance, clicks = sigmoid(log_odds), 1.0 if trial["kind"] == CLICKED else 0.0
        views = 0.0 if clicks else np.float64(trial["weight"])
        totals[VIEWS] += views
        totals[CLICKS] += clicks
        totals[EXPECTED_CLICKS] += views * chance
        # A click takes back its view's loss as a miss, and adds that of a hit.
        totals[LOSS] -= log_odds if clicks else views * math.log(1 - chance)
        if not trial["withheld"]:
            _learn(filters, trial, _Outcome(chance, views, clicks))
            totals[_PENDING] += clicks + views * chance
        if totals[_PENDING] >= _STEP_AFTER:
            totals[_PENDING] = 0
            _step(parameters)


class _Outcome(NamedTuple):
    chance: float
    views: float
    clicks: float


@inlined
def _learn(filters: Filters, trial: Record, outcome: _Outcome) -> None:
    (grid, parameters, pooled), row, now = filters, trial["item"] + 1, trial["ts"]
    if trial["keenness"]:
        _note(parameters[_QUIRK], trial["quirk"], outcome)
        _note(parameters[_KEENNESS], trial["keenness"], outcome)
    if pooled:
        _learn_level(grid[row, grid.shape[1] - 1], parameters, trial["appeal"], now, outcome)
    for which in range(2 if trial["second_share"] else 1):
        group, share, taste = _member(trial, which)
        own = _Outcome(outcome.chance, share * outcome.views, share * outcome.clicks)
        if pooled:
            _learn_residual(grid[row, group], parameters, group, taste, now, own)
        else:
            _learn_level(grid[row, group], parameters, 0.0, now, own)


@inlined
def _learn_level(
    cell: Record, parameters: Records, appeal: float, now: int, outcome: _Outcome
) -> None:
    law = _level_law(parameters, appeal)
    kalman.predict(cell, law, now, True)
    _note(parameters[_LEVEL], cell["by_prior"], outcome)
    _note(parameters[_APPEAL], cell["by_prior"] * appeal, outcome)
    _note(parameters[_DECAY], cell["by_decay"], outcome)
    _note(parameters[_NOVELTY], cell["by_novelty"], outcome)
    _correct(cell, law, parameters[_SPREAD], parameters[_NOISE], outcome)


@inlined
def _learn_residual(
    cell: Record, parameters: Records, group: int, taste: float, now: int, outcome: _Outcome
) -> None:
    law = _residual_law(parameters, group, taste)
    kalman.predict(cell, law, now, False)
    _note(parameters[_FIRST + group], cell["by_prior"], outcome)
    _note(parameters[_TASTE], cell["by_prior"] * taste, outcome)
    _correct(cell, law, parameters[_R_SPREAD], parameters[_R_NOISE], outcome)


@inlined
def _correct(cell: Record, law: Law, spread: Record, noise: Record, outcome: _Outcome) -> None:
    by_spread, by_noise = kalman.variance_slopes(cell, outcome.chance * outcome.clicks)
    _note(spread, by_spread, outcome)
    _note(noise, by_noise, outcome)
    if outcome.clicks:
        kalman.click(cell, law, outcome.chance, outcome.clicks)
    else:
        kalman.see(cell, law, outcome.chance, outcome.views)


@inlined
def _note(parameter: Record, slope: float, outcome: _Outcome) -> None:
    expected = outcome.views * outcome.chance
    parameter["gradient"] += slope * (outcome.clicks - expected)
    parameter["curvature"] += slope * slope * (expected * (1 - outcome.chance))


@loop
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
