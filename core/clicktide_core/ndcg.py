"""NDCG, for click models' relevance and rankers' scores alike."""

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints

MAX_LABEL = 100  # so that its gain is finite, and can be summed


def ndcg(query: Ints, label: Floats, score: Floats, depth: int = 10) -> Floats:
    """NDCG at `depth` of each query 0, 1, ...; NaN for one that has no label above 0.

    The gain is 2^label - 1. Items with equal scores share their ranks' discounts, so the order of
    the rows never matters.
    """
    gain = np.exp2(label) - 1
    with np.errstate(invalid="ignore"):
        return _dcg(query, gain, score, depth) / _dcg(query, gain, gain, depth)


def _dcg(query: Ints, gain: Floats, score: Floats, depth: int) -> Floats:
    order = np.lexsort((-score, query))
    query, gain, score = query[order], gain[order], score[order]
    rank = np.arange(len(query)) - np.searchsorted(query, query)
    discount = np.where(rank < depth, 1 / np.log2(rank + 2), 0)
    tie = np.cumsum((rank == 0) | (score != np.roll(score, 1))) - 1
    shared = np.bincount(tie, discount) / np.bincount(tie)
    return np.bincount(query, gain * shared[tie]).astype(np.float64)
