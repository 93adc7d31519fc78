"""Judgments of relevance, to score the models' own against."""

from typing import Any

import numpy as np
import polars as pl

from clicktide.clickmodels.fitted import keys_of
from clicktide.errors import UserError
from clicktide.logs.settings import InputSettings
from clicktide.logs.small_tables import read_columns
from clicktide_core.arrays.kernels import Floats
from clicktide_core.clickmodels.model import ClickModel
from clicktide_core.clickmodels.pages import Pages, pair_keys
from clicktide_core.ndcg import MAX_LABEL, ndcg


class Labels:
    """From a file or a frame of `query,item,label`. A pair that is judged twice gets the mean."""

    def __init__(self, table: Any, settings: InputSettings) -> None:
        frame = read_columns(table, texts=("query", "item"), numbers=("label",), settings=settings)
        if not frame["label"].is_between(0, MAX_LABEL).all():
            raise UserError(f"labels must be from 0 to {MAX_LABEL}")
        if not (frame["label"] > 0).any():
            raise UserError("no label is above 0, so there is no NDCG")
        frame = frame.group_by("query", "item", maintain_order=True).agg(pl.col("label").mean())
        self._queries, self._items = (keys_of(frame[name].to_list()) for name in ("query", "item"))
        self._labels = frame["label"].to_numpy()

    def ndcg_of(self, model: ClickModel) -> float:
        return self._ndcg(model.relevance(self._queries, self._items))

    def summary(self, pages: Pages) -> dict[str, Any]:
        """How many are in the log, and the NDCG of raw click rates, with their position bias."""
        rows = pages.pair_table.find(pair_keys(self._queries, self._items))
        views, clicks = (np.append(each, 0)[rows] for each in pages.totals)
        if not views.any():
            raise UserError("no labelled query and item is on any page of the log")
        return {
            "pairs": len(rows),
            "pairs_in_log": int(np.count_nonzero(views)),
            "queries": len(np.unique(self._queries[self._labels > 0])),
            "click_rate_ndcg": self._ndcg(clicks / np.maximum(views, 1)),
        }

    def _ndcg(self, scores: Floats) -> float:
        numbers = np.unique(self._queries, return_inverse=True)[1]
        return float(np.nanmean(ndcg(numbers, self._labels, scores)))
