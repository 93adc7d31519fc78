"""A fitted click model, whose answers are frames with names in place of keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import betaincinv

from clicktide.clickmodels.loading import NamedPages, load_given, names_of
from clicktide.errors import UserError
from clicktide.logs.words import respelled
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.names import Names
from clicktide_core.clickmodels.model import AnyPages, ClickModel, Predictions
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
    """A `log` is pages from `read_pages`, or anything that it reads."""

    def __init__(self, model: ClickModel, pages: Pages, settings: Settings) -> None:
        self.model = model.fit(checked_for(model, pages))
        self.name = model.name
        self._pages, self._settings = pages, settings

    def __repr__(self) -> str:
        return f"<{self.name} fitted to {len(self._pages):,} pages>"

    def predict(self, log: Any) -> pl.DataFrame:
        """Each slot's chance of a click: `p`, and `p_conditional` given the clicks above it."""
        pages = checked_for(self.model, load_given(log, self._settings)[0])
        return pl.concat(self.prediction_frame(*each) for each in self.predictions(pages))

    def score(self, log: Any) -> dict[str, Any]:
        """Log-likelihood, and the perplexities overall and by rank."""
        pages, scores = checked_for(self.model, load_given(log, self._settings)[0]), Scores()
        for chunk, predictions in self.predictions(pages):
            scores.add(chunk, predictions)
        return scores.summary()

    def relevance(self) -> pl.DataFrame:
        """Every query and item that it was fitted to, the best items of each query first."""
        return pl.concat(self.relevance_frames())

    def relevance_of(self, query: str | None, items: Sequence[str | int]) -> list[float]:
        """An unseen query or item gets its prior."""
        queries = keys_of([respelled(str(query or ""))] * len(items))
        return [float(each) for each in self.model.relevance(queries, keys_of(items))]

    def sample(self, log: Any, seed: int | None = None) -> NamedPages:
        """The same pages, with clicks drawn from the model."""
        pages = checked_for(self.model, load_given(log, self._settings)[0])
        return self.model.sample(pages, np.random.default_rng(seed))

    def predictions(self, pages: Pages) -> Iterator[tuple[Pages, Predictions]]:
        for chunk in map(Pages.compact, pages.chunks(_PAGES_AT_ONCE)):
            yield chunk, self.model.predict(chunk)

    def prediction_frame(self, pages: Pages, predictions: Predictions) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "view": names_of(pages, pages.rows["view"]).gather(pages.page_of),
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
                "query": names_of(pages, queries[rows]),
                "item": names_of(pages, items[rows]),
                "relevance": relevance[rows],
                **{name: spread.get(name) for name in ("sd", "low", "high")},
                "views": views[rows],
                "clicks": clicks[rows],
            }
            yield pl.DataFrame(columns).cast(pl.Schema(RELEVANCE))


def checked_for(model: ClickModel, pages: AnyPages) -> AnyPages:
    """The pages, if the model can take them."""
    if reason := model.refusal(pages):
        raise UserError(reason)
    return pages


def keys_of(names: Sequence[str | int]) -> Ints:
    return Names.from_strings([str(name) for name in names])[0]


def _interval(mean: Floats, deviation: Floats) -> dict[str, Floats]:
    """The middle 95% of the Beta law that has this mean and deviation."""
    size = np.maximum(mean * (1 - mean) / deviation**2 - 1, 0.01)
    low, high = (betaincinv(size * mean, size * (1 - mean), share) for share in (0.025, 0.975))
    return {"sd": deviation, "low": np.minimum(low, mean), "high": np.maximum(high, mean)}
