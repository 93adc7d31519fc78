"""A fitted click model, whose answers are frames with names in place of keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import betaincinv

from clicktide.outputs.names import name_column
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.names import Names
from clicktide_core.clickmodels.model import ClickModel, Predictions
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.scores import Scores
from clicktide_core.clickmodels.ubm import HIGHEST, LOWEST

PREDICTIONS = {
    "model": pl.String,
    "view": pl.String,
    "rank": pl.Int64,
    "p": pl.Float64,
    "p_conditional": pl.Float64,
}
RELEVANCE = {
    **dict.fromkeys(("model", "query", "item"), pl.String),
    **dict.fromkeys(("relevance", "sd", "low", "high"), pl.Float64),
    **dict.fromkeys(("views", "clicks"), pl.Int64),
}
_PAGES_AT_ONCE, _PAIRS_AT_ONCE = 100_000, 500_000


class FittedClickModel:
    def __init__(self, model: ClickModel, pages: Pages) -> None:
        self.model = model.fit(pages)
        self.name = model.name
        self._pages = pages

    def __repr__(self) -> str:
        return f"<{self.name} fitted to {len(self._pages):,} pages>"

    def predict(self, pages: Pages) -> pl.DataFrame:
        """Each slot's chance of a click: `p`, and `p_conditional` given the clicks above it."""
        return pl.concat(self.prediction_frame(*each) for each in self.predictions(pages))

    def score(self, pages: Pages) -> dict[str, Any]:
        """Log-likelihood, and the perplexities overall and by rank."""
        scores = Scores()
        for chunk, predictions in self.predictions(pages):
            scores.add(chunk, predictions)
        return scores.summary()

    def relevance(self) -> pl.DataFrame:
        """Every query and item that it was fitted to, the best items of each query first."""
        return pl.concat(self.relevance_frames())

    def relevance_of(self, query: str | None, items: Sequence[str | int]) -> list[float]:
        """An unseen query or item gets its prior."""
        queries, keys = (keys_of(each) for each in ([query or ""] * len(items), items))
        return [float(each) for each in self.model.relevance(queries, keys)]

    def sample(self, pages: Pages, seed: int | None = None) -> Pages:
        """The same pages, with clicks drawn from the model."""
        return self.model.sample(pages, np.random.default_rng(seed))

    def predictions(self, pages: Pages) -> Iterator[tuple[Pages, Predictions]]:
        for chunk in map(Pages.compact, pages.chunks(_PAGES_AT_ONCE)):
            yield chunk, self.model.predict(chunk)

    def prediction_frame(self, pages: Pages, predictions: Predictions) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "view": _names(pages, pages.rows["view"]).gather(pages.page_of),
                "rank": pages.ranks + 1,
                "p": np.clip(predictions.plain, LOWEST, HIGHEST),
                "p_conditional": np.clip(predictions.conditional, LOWEST, HIGHEST),
            }
        ).select(pl.lit(self.name).alias("model"), pl.all())

    def relevance_frames(self) -> Iterator[pl.DataFrame]:
        pages = self._pages
        views, clicks = pages.totals
        queries, items = pages.pairs["query"], pages.pairs["item"]
        relevance = self.model.relevance(queries, items)
        deviation = self.model.uncertainty(queries, items)
        _, firsts, query_numbers = np.unique(queries, return_index=True, return_inverse=True)
        order = np.lexsort((-relevance, firsts[query_numbers]))
        order = order[views[order] > 0]
        for start in range(0, len(order), _PAIRS_AT_ONCE):
            rows = order[start : start + _PAIRS_AT_ONCE]
            spread = {} if deviation is None else _interval(relevance[rows], deviation[rows])
            columns = {
                "model": self.name,
                "query": _names(pages, queries[rows]),
                "item": _names(pages, items[rows]),
                "relevance": relevance[rows],
                **{name: spread.get(name) for name in ("sd", "low", "high")},
                "views": views[rows],
                "clicks": clicks[rows],
            }
            yield pl.DataFrame(columns).cast(pl.Schema(RELEVANCE))


def pages_frame(pages: Pages) -> pl.DataFrame:
    """A row for each slot. `order` is 1, 2, ... by first click, and 0 where there was none."""
    page_of = pages.page_of
    return pl.DataFrame(
        {
            "view": _names(pages, pages.rows["view"]).gather(page_of),
            "query": _names(pages, pages.rows["query"]).gather(page_of),
            "rank": pages.ranks + 1,
            "item": _names(pages, pages.items),
            "order": pages.order,
        }
    )


def keys_of(names: Sequence[str | int]) -> Ints:
    return Names.from_strings([str(name) for name in names])[0]


def _names(pages: Pages, keys: Ints) -> pl.Series:
    keys = np.ascontiguousarray(keys)
    return name_column(keys, pages.names.select(keys))


def _interval(mean: Floats, deviation: Floats) -> dict[str, Floats]:
    """The middle 95% of the Beta law that has this mean and deviation."""
    size = np.maximum(mean * (1 - mean) / deviation**2 - 1, 0.01)
    low, high = (betaincinv(size * mean, size * (1 - mean), share) for share in (0.025, 0.975))
    return {"sd": deviation, "low": np.minimum(low, mean), "high": np.maximum(high, mean)}
