"""W's step for a mini-batch: a Newton step, under a prior that is learned from the same data.

The loss's curvature is taken to be the Kronecker product of the covariances of x and of z. Each
mini-batch then gives an estimate of W: the current one plus a Newton step. Their weighted sum is
the `evidence`. Whitened, it is signal plus unit noise, and `shrinkage` tells the two apart.
"""

import math
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.state import State
from clicktide_core.audience.correlation import Correlation, correlate
from clicktide_core.audience.lanes import DOUBTS, KEENNESS, LANES, TASTES
from clicktide_core.audience.sample import Matrix
from clicktide_core.audience.shrinkage import belief
from clicktide_core.audience.tensor import THINNING_NOISE, Weights
from clicktide_core.audience.units import HOUR

_MEMORY = 180 * 24 * HOUR
_RARE = 3.0  # added to a feature's curvature, since a few clicks are far from Gaussian
_SURPRISE = 2.0  # standard errors by which W must fail before its evidence is discounted
# Where items are shown mostly to their fans the curvature is too low, so W seems to fall short.
# Discounting for that would make every later step overshoot.
_ENOUGH_FOUND = 0.6
_DOUBT = 0.5  # the weight of a difference in taste that may be there, against one that is


class Meanings(NamedTuple):
    """What is known of the user columns before any click."""

    fields: Ints
    twins: Ints  # by kind of twin and user column: the item column that means the same, or 0


class Fit:
    def __init__(self, user_columns: int, item_columns: int, prior_variance: float) -> None:
        self._prior_variance = prior_variance
        self.weights = Weights.new(user_columns, item_columns)
        # Column 0 of the items stands for main effects. Users' columns are standardised.
        self._evidence = np.zeros((item_columns, user_columns), np.float32)
        self.information = np.zeros((item_columns, item_columns))  # of z, summed like the evidence
        self.item_sums = np.zeros(item_columns)
        self._deviation_sums = np.zeros(user_columns)
        self._recent = np.zeros((user_columns, 2))  # moments, mostly of the last two batches
        self._basis = np.zeros((user_columns, LANES), np.float32)

    def forget_columns(self, users: Ints, items: Ints) -> None:
        for array in self._evidence.T, self._deviation_sums, self._recent, self.weights.users:
            array[users] = 0
        for array in self._evidence, self.information, self.information.T, self.item_sums:
            array[items] = 0
        self.weights.items[items] = 0

    def step(self, pairs: Floats, sample: Matrix, meanings: Meanings, elapsed: int) -> None:
        """Learn the batch, given its sum of zzᵀ weighted by curvature."""
        weights = self.weights
        if pairs[0, 0] <= 0 or weights.moments[0, 0] <= 0:
            return
        worth = pairs[0, 0] / (pairs[0, 0] + weights.scalars[THINNING_NOISE])
        pairs, weights.scalars[THINNING_NOISE] = worth * pairs, 0
        self._recent[:] = 0.5 * self._recent + weights.moments
        rows = np.flatnonzero(self._recent[1:, 1]) + 1
        columns = np.flatnonzero(pairs.diagonal() + self.information.diagonal())
        means, squares = self._recent[rows].T / self._recent[0, 0]
        total = self.information[0, 0] + pairs[0, 0]
        deviations = np.sqrt(np.maximum(squares - means**2, 0) + _RARE / total)
        correlation = correlate(sample, rows, self._basis, seed=len(sample.values))

        weights.gradient[columns] *= np.float32(worth)
        evidence = self._add_batch(rows, columns, pairs, deviations, correlation, elapsed)
        weights.gradient[columns], weights.moments[:] = 0, 0
        if len(rows):
            # A feature that came late has been seen for less than the whole time.
            scales = np.maximum(
                self._deviation_sums[rows] / self.information[0, 0], 0.6 * deviations
            )
            own = Meanings(meanings.fields[rows], meanings.twins[:, rows])
            users, items = self._solve(evidence, columns, scales, correlation, own)
            users /= scales[:, None]
            weights.users[rows], weights.users[0] = users, -means @ users
            items[0] = -self.item_sums[columns] @ items / self.information[0, 0]
            weights.items[columns, TASTES] = items

    def _add_batch(
        self,
        rows: Ints,
        columns: Ints,
        pairs: Floats,
        deviations: Floats,
        correlation: Correlation,
        elapsed: int,
    ) -> Array:
        """Add to the evidence. Returns it by user column and item column, for those given."""
        weights, square = self.weights, np.ix_(columns, columns)
        size, sums = pairs[0, 0], pairs[0, columns]
        information = pairs[square] - np.outer(sums, sums) / size
        information[0, 0] = size

        gradient = weights.gradient[columns]
        gradient[1:] -= np.outer((sums[1:] / size).astype(np.float32), gradient[0])
        means = (weights.moments[rows, 0] / weights.moments[0, 0]).astype(np.float32)
        gradient = gradient[:, rows] - np.outer(gradient[:, 0], means)
        gradient /= deviations.astype(np.float32)

        users = weights.users[rows] * deviations.astype(np.float32)[:, None]
        items = weights.items[columns]
        items[0] = np.arange(LANES) == KEENNESS
        expected = (information @ items).astype(np.float32) @ correlation.power(1, users).T

        # The new batch puts W to the test. If it finds far less than was expected, tastes moved.
        tested = items[1:] @ users.T
        strength = max(float(np.vdot(tested, expected[1:])), 1e-9)
        found = 1 + float(np.vdot(tested, gradient[1:])) / strength + _SURPRISE / strength**0.5
        kept = max(min(found / _ENOUGH_FOUND, 1), 0.2) ** 3 * math.exp(-min(elapsed / _MEMORY, 5))

        evidence = self._evidence[columns] * np.float32(kept)
        evidence[:, rows] += gradient + expected
        self._evidence[columns] = evidence
        self.information[square] = kept * self.information[square] + information
        self.item_sums[:] = kept * self.item_sums + pairs[0]
        self._deviation_sums *= kept
        self._deviation_sums[rows] += size * deviations
        return evidence[:, rows].T

    def _solve(
        self,
        evidence: Array,
        columns: Ints,
        scales: Floats,
        correlation: Correlation,
        meanings: Meanings,
    ) -> tuple[Array, Array]:
        """The lanes of the standardised user columns, and the items' lanes of taste."""
        size = self.information[0, 0]
        scores = correlation.power(-0.5, evidence)
        families = np.unique(meanings.fields, return_inverse=True)[1]
        prior = _Prior(correlation, self._prior_variance, scales, families)
        users = np.zeros((len(scales), LANES), np.float32)
        items = np.zeros((len(columns), TASTES.stop - TASTES.start))
        users[:, [KEENNESS]] = prior.posterior(scores[:, :1] / size**0.5, np.array([size]))[0]
        doubts = 1e-4 * (correlation.values - 1)

        values, vectors = np.linalg.eigh(self.information[np.ix_(columns[1:], columns[1:])])
        real = values > max(1e-5 * size, 1e-3)
        if real.any():
            values, vectors = values[real], vectors[:, real]
            scores = scores[:, 1:] @ (vectors / np.sqrt(values)).astype(np.float32)
            roots = np.zeros((len(self.item_sums), len(values)), np.float32)
            roots[columns[1:]] = vectors * np.sqrt(values)
            alike = np.zeros_like(scores)
            for twins in meanings.twins[meanings.twins.any(axis=1)]:
                pattern = correlation.power(0.5, roots[twins] * scales.astype(np.float32)[:, None])
                alike += _coefficient(pattern, scores - alike, self._prior_variance) * pattern
            tastes, unknown = prior.posterior(scores - alike, values)
            tastes += alike
            doubts += unknown
            turn = np.linalg.eigh(tastes.T @ tastes)[1][:, ::-1][:, : items.shape[1]]
            users[:, TASTES][:, : turn.shape[1]] = tastes @ turn
            items[1:, : turn.shape[1]] = (vectors * np.sqrt(size / values)) @ turn

        chosen = np.argsort(-doubts, kind="stable")[: DOUBTS.stop - DOUBTS.start]
        doubted = correlation.vectors[:, chosen] * _DOUBT * np.sqrt(doubts[chosen])
        users[:, DOUBTS][:, : len(chosen)] = doubted
        return correlation.power(-0.5, users) / size**0.5, items

    def _arrays(self) -> list[Array]:
        own = self._evidence, self.information, self.item_sums, self._deviation_sums
        return [*self.weights, *own, self._recent, self._basis]

    def snapshot(self) -> State:
        """Only the rows in use, which are few beside the caps."""
        used = [np.flatnonzero(each.reshape(len(each), -1).any(axis=1)) for each in self._arrays()]
        return {"arrays": [[at, each[at]] for at, each in zip(used, self._arrays(), strict=True)]}

    def restore(self, state: State) -> None:
        for array, (used, rows) in zip(self._arrays(), state["arrays"], strict=True):
            array[:] = 0
            array[used] = rows


class _Prior(NamedTuple):
    """Each leading component of the users' features has a variance, and so has each feature."""

    correlation: Correlation
    largest: float
    scales: Floats
    families: Ints

    def posterior(self, scores: Array, information: Floats) -> tuple[Array, Array]:
        """The posterior mean of whitened scores, and the variance that each component has left."""
        vectors, count = self.correlation.vectors, len(self.correlation.values)
        leading = vectors.T @ scores
        rows = np.vstack([leading, scores - vectors @ leading])
        largest = self.largest * np.append(np.ones(count), self.scales**2)
        families = np.append(np.zeros(count, np.int64), self.families + 1)
        shares = belief(rows, largest, families, information)
        rows *= shares
        rest = rows[count:]
        return rest + vectors @ (rows[:count] - vectors.T @ rest), shares[:count].sum(axis=1)


def _coefficient(pattern: Array, scores: Array, prior_variance: float) -> float:
    """How much of a pattern the scores have, or nothing unless it stands out of the noise."""
    size, found = float(np.vdot(pattern, pattern)), float(np.vdot(pattern, scores))
    return found / (size + 1 / prior_variance) * max(1 - 2 * size / max(found**2, 1e-30), 0)
