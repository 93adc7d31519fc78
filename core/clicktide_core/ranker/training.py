"""Training on judgments and clicks together, with the weight between them chosen by validation.

Each query counts about once in either source, however many pairs it has, so the weight reads as
the worth of a clicked query in judged queries.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from clicktide_core.arrays.kernels import Bools, Floats, Ints
from clicktide_core.ndcg import ndcg
from clicktide_core.ranker.documents import Documents
from clicktide_core.ranker.linear import Design, LinearModel, Loss, calibrate, label_loss, pair_loss
from clicktide_core.ranker.preferences import Preferences, graded_pairs
from clicktide_core.ranker.sampling import Labels
from clicktide_core.ranker.settings import RankerSettings

WEIGHTS = (0.0, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0)
USUAL_WEIGHT = 1.0
_FOLDS = 5
_ENOUGH_QUERIES = 500  # validation stops at the fold that brings it this many
_HALF_TRUST = 5.0  # a query with this much evidence counts as half a query


class Evidence(Protocol):
    def loss(self, rows: Bools) -> Loss:
        """The loss over the queries that have these rows."""


class PairEvidence:
    """`evidence` is how much is known of each query: by default, its pairs' weight."""

    def __init__(self, pairs: Preferences, query: Ints, evidence: Floats | None = None) -> None:
        query = query[pairs.winner]
        known = np.bincount(query, pairs.weight) if evidence is None else evidence
        share = 1 / (known + _HALF_TRUST)
        weight = pairs.weight * share[query]
        self._pairs = pairs
        self._weight = weight * (known * share)[np.unique(query)].sum() / (weight.sum() or 1)

    def loss(self, rows: Bools) -> Loss:
        kept = rows[self._pairs.winner]
        return pair_loss(self._pairs.winner[kept], self._pairs.loser[kept], self._weight[kept])


class LabelEvidence:
    """The classes weigh the same, so that judgments and samples can share an intercept."""

    def __init__(self, labels: Labels, query: Ints) -> None:
        share = 1 / (np.bincount(query, labels.positive + labels.negative)[query] + _HALF_TRUST)
        sides = labels.positive * share, labels.negative * share
        half = (sides[0].sum() + sides[1].sum()) / 2
        self._positive, self._negative = (side * half / (side.sum() or 1) for side in sides)

    def loss(self, rows: Bools) -> Loss:
        return label_loss(self._positive * rows, self._negative * rows)


@dataclass(frozen=True)
class Trained:
    model: LinearModel
    click_weight: float
    click_queries: int  # whose clicks it learned from
    validation: Floats  # the NDCG of each held-out query; none with fewer than two judged


class Trainer:
    """`documents` must hold no test query. `samples` calibrate where judgments cannot."""

    def __init__(
        self, documents: Documents, design: Design, samples: Labels, settings: RankerSettings
    ) -> None:
        self._documents, self._design = documents, design
        self._samples, self._settings = samples, settings
        query, label = documents.query, documents.label
        self._judged_pairs = graded_pairs(query, label, np.zeros(len(label)), settings.partners)
        cut = settings.relevant_from
        self._judged_labels = Labels((label >= cut).astype(float), (label < cut).astype(float))
        ranked = np.unique(query[self._judged_pairs.winner])
        ranked = np.random.default_rng(settings.seed).permutation(ranked)
        count = min(_FOLDS, len(ranked)) if len(ranked) > 1 else 0
        folds = [ranked[i::count] for i in range(count)]
        self._folds = [
            np.isin(query, fold) for i, fold in enumerate(folds) if i * len(fold) < _ENOUGH_QUERIES
        ]

    def pairwise(self, clicks: Preferences, evidence: Floats | None = None) -> Trained:
        query = self._documents.query
        judged = PairEvidence(self._judged_pairs, query)
        clicked = len(np.unique(query[clicks.winner]))
        return self._train(judged, PairEvidence(clicks, query, evidence), clicked)

    def binary(self) -> Trained:
        query = self._documents.query
        judged = LabelEvidence(self._judged_labels, query)
        clicked = len(np.unique(query[self._samples.positive > 0]))
        return self._train(judged, LabelEvidence(self._samples, query), clicked)

    def _train(self, judged: Evidence, clicks: Evidence, clicked: int) -> Trained:
        weights = WEIGHTS if self._folds else (USUAL_WEIGHT,)
        if not clicked:
            weights = (0.0,)
        elif self._settings.click_weight is not None:
            weights = (self._settings.click_weight,)
        # A fold's clicks are held out with its judgments, as a new query would have neither.
        held_out = np.full((len(weights), len(self._documents)), np.nan)
        for fold in self._folds:
            losses, solution = (judged.loss(~fold), clicks.loss(~fold)), None
            for scores, weight in zip(held_out, weights, strict=True):
                solution = self._fit(*losses, weight, solution)
                scores[fold] = self._design.scores(solution)[fold]
        gains = np.array([self._gains(scores) for scores in held_out])
        best = choose(gains, weights.index(USUAL_WEIGHT)) if len(weights) > 1 else 0

        everything = np.ones(len(self._documents), np.bool_)
        solution = self._fit(judged.loss(everything), clicks.loss(everything), weights[best], None)
        scores = held_out[best] if self._folds else self._design.scores(solution)
        model = self._design.model(solution, *self._calibration(scores))
        return Trained(model, weights[best], clicked, gains[best])

    def _fit(self, judged: Loss, clicks: Loss, weight: float, start: Floats | None) -> Floats:
        def both(scores: Floats) -> tuple[float, Floats]:
            (first, first_slopes), (second, second_slopes) = judged(scores), clicks(scores)
            return first + weight * second, first_slopes + weight * second_slopes

        return self._design.fit(both if weight else judged, self._settings.penalty, start)

    def _gains(self, scores: Floats) -> Floats:
        rows = self._documents.judged & ~np.isnan(scores)
        gains = ndcg(self._documents.query[rows], self._documents.label[rows], scores[rows])
        return gains[~np.isnan(gains)]

    def _calibration(self, scores: Floats) -> tuple[float, float]:
        judged = self._judged_labels
        labels = judged if judged.positive.any() and judged.negative.any() else self._samples
        rows = ~np.isnan(scores)
        return calibrate(scores[rows], labels.positive[rows], labels.negative[rows])


def choose(gains: Floats, usual: int) -> int:
    """The row of queries' NDCG that most surely beats the usual row, or else that one.

    With a handful of judged queries the best mean is mostly luck, so two standard errors come off.
    """
    if gains.shape[1] < 2:
        return usual
    lead = gains - gains[usual]
    sure = lead.mean(axis=1) - 2 * lead.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
    return int(sure.argmax()) if sure.max() > 0 else usual
