import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, ndcg_score

from clicktide_core.ranker.documents import Documents
from clicktide_core.ranker.linear import Design, calibrate, label_loss, pair_loss
from clicktide_core.ranker.metrics import compare
from clicktide_core.ranker.preferences import graded_pairs
from clicktide_core.ranker.sampling import Labels
from clicktide_core.ranker.settings import RankerSettings
from clicktide_core.ranker.training import Trainer

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
QUERY = np.repeat(np.arange(60), 10)
LABEL = np.digitize(X @ [1, -0.5, 0] + 0.5 * rng.normal(size=600), [0.3, 1.2]).astype(float)


def test_the_learners_find_scikit_learns_optimum_in_any_units():
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    units = np.array([1e9, 1e-6, 1])
    design = Design(csr_array(X * units + [0, 0, 1e6]))

    binary = design.fit(label_loss((LABEL > 0) * 1.0, (LABEL == 0) * 1.0), penalty=2)
    reference = LogisticRegression(C=1 / 2, tol=1e-8).fit(standard, LABEL > 0)
    assert design.scores(binary) == pytest.approx(reference.decision_function(standard), abs=0.01)

    pairs = graded_pairs(QUERY, LABEL, np.zeros(600), 50)
    solution = design.fit(pair_loss(pairs.winner, pairs.loser, pairs.weight), penalty=2)
    gaps = standard[pairs.winner] - standard[pairs.loser]
    reference = LogisticRegression(C=1 / 4, fit_intercept=False, tol=1e-8)
    reference.fit(np.vstack([gaps, -gaps]), np.repeat([1, 0], len(gaps)))
    weights = design.model(solution, 1, 0).weights * units * X.std(axis=0)
    assert weights == pytest.approx(reference.coef_[0], abs=0.01)


def test_calibration_finds_the_line_behind_the_labels():
    scores = np.linspace(0, 100, 5000)
    chance = expit(0.05 * scores - 3)
    assert calibrate(scores, chance, 1 - chance) == pytest.approx((0.05, -3), rel=0.01)


@pytest.mark.parametrize("helpful", [True, False])
def test_validation_turns_misleading_clicks_down(helpful):
    label = np.where(QUERY < 20, LABEL, np.nan)
    documents = Documents(QUERY + 1, np.arange(600) + 1, label, csr_array(X))
    clicks = graded_pairs(QUERY, LABEL if helpful else X[:, 2], np.zeros(600), 50)
    nothing = Labels(np.zeros(600), np.zeros(600))
    trainer = Trainer(documents, Design(documents.features), nothing, RankerSettings())
    weight = trainer.pairwise(clicks).click_weight
    assert weight >= 0.3 if helpful else weight <= 0.1


def test_metrics_match_their_definitions():
    views, relevant = (QUERY % 7).astype(float), LABEL >= 1
    good, tied = X[:, 0], np.round(X[:, 2])
    found = compare(QUERY, LABEL, views, {"a": (tied, tied), "b": (good, 2 * good)}, 1, seed=0)
    for name, score, log_odds in (("a", tied, tied), ("b", good, 2 * good)):
        scored = LABEL.reshape(60, 10).any(axis=1)
        gains, scores = (each.reshape(60, 10)[scored] for each in (2**LABEL - 1, score))
        yes, no = score[relevant], score[~relevant]
        expected = {
            "ndcg": ndcg_score(gains, scores, k=10),
            "fisher": (yes.mean() - no.mean()) / np.sqrt(yes.var() + no.var()),
            "log_loss": log_loss(relevant, expit(log_odds)),
            "weighted_log_loss": log_loss(relevant, expit(log_odds), sample_weight=views),
        }
        assert {metric: found[name][metric] for metric in expected} == pytest.approx(expected)

    by_query = [
        ndcg_score([gain], [new], k=10) - ndcg_score([gain], [old], k=10)
        for gain, new, old in zip(gains, scores, tied.reshape(60, 10)[scored], strict=True)
    ]
    change, margin = np.mean(by_query), 1.96 * np.std(by_query) / np.sqrt(len(by_query))
    assert found["b"]["change"]["ndcg"] == pytest.approx(change)
    interval = [change - margin, change + margin]
    assert found["b"]["interval"]["ndcg"] == pytest.approx(interval, abs=margin / 5)
