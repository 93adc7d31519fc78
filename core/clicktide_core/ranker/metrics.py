"""Scoring rankers on judged documents, with intervals from a paired bootstrap over queries.

Every metric is a function of sums over queries, so a resample is one matrix product.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.ndcg import ndcg

METRICS = ("ndcg", "fisher", "log_loss", "weighted_log_loss")
RESAMPLES = 1000


def compare(
    query: Ints,
    label: Floats,
    views: Floats,
    predictions: Mapping[str, tuple[Floats, Floats]],
    relevant_from: float,
    seed: int,
) -> dict[str, dict[str, Any]]:
    """Each method's metrics, their change from the first method's, and that change's 95% interval.

    A prediction is the rows' scores and their log-odds. `views` are those of each row's query.
    What the rows cannot tell, such as an interval from one query, is None.
    """
    distinct, query = np.unique(query, return_inverse=True)
    queries = len(distinct)
    sums = np.stack(
        [_sums(query, label, label >= relevant_from, views, *each) for each in predictions.values()]
    )
    values = _metrics(sums.sum(axis=2))
    rng = np.random.default_rng(seed)
    draws = (
        np.bincount(rng.integers(queries, size=queries), minlength=queries)
        for _ in range(RESAMPLES * (queries > 1))
    )
    resampled = _metrics(np.array([sums @ times for times in draws]).reshape(-1, *sums.shape[:2]))
    changes = resampled - resampled[:, :1]
    return {
        name: {
            **_named(values[i]),
            "change": _named(values[i] - values[0]),
            "interval": dict(zip(METRICS, map(_interval, changes[:, i].T), strict=True)),
        }
        for i, name in enumerate(predictions)
    }


def _sums(
    query: Ints, label: Floats, relevant: Any, views: Floats, score: Floats, log_odds: Floats
) -> Floats:
    """A column for each query, in the order that `_metrics` reads."""
    gain = ndcg(query, label, score)
    loss = np.logaddexp(0, np.where(relevant, -log_odds, log_odds))
    centred = score - np.median(score) if len(score) else score
    moments = [side * centred**power for side in (relevant, ~relevant) for power in range(3)]
    by_query = [np.bincount(query, column) for column in (*moments, loss, views * loss, views)]
    return np.stack([np.nan_to_num(gain), ~np.isnan(gain), *by_query])


def _metrics(sums: Floats) -> Floats:
    gain, scored, n1, sum1, squares1, n0, sum0, squares0, loss, view_loss, views = np.moveaxis(
        sums, -1, 0
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        gap = sum1 / n1 - sum0 / n0
        variance = squares1 / n1 - (sum1 / n1) ** 2 + squares0 / n0 - (sum0 / n0) ** 2
        fisher = np.where(gap == 0, 0, gap / np.sqrt(variance))
        values = np.stack([gain / scored, fisher, loss / (n0 + n1), view_loss / views], axis=-1)
    return np.where(np.isfinite(values), values, np.nan)


def _named(values: Floats) -> dict[str, float | None]:
    return {
        name: float(value) if np.isfinite(value) else None
        for name, value in zip(METRICS, values, strict=True)
    }


def _interval(changes: Floats) -> list[float] | None:
    known = changes[np.isfinite(changes)]
    return np.quantile(known, [0.025, 0.975]).tolist() if len(known) else None
