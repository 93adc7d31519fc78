"""The work of `clicktide preferences`: a table of pairs or labels, and files to rank from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from clicktide.clickmodels.loading import names_of
from clicktide.errors import UserError
from clicktide.ranker.inputs import Inputs, click_model
from clicktide.ranker.ranking_files import write_ranking_files
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.ranker.aggregate import aggregate_pairs
from clicktide_core.ranker.clicks import Clicks
from clicktide_core.ranker.documents import Documents
from clicktide_core.ranker.linear import Design
from clicktide_core.ranker.order import order_pairs
from clicktide_core.ranker.position import position_bias
from clicktide_core.ranker.preferences import Preferences
from clicktide_core.ranker.sampling import sample_labels

_PAIR = {"query": pl.String, "preferred": pl.String, "other": pl.String, "weight": pl.Float64}
SCHEMAS: dict[str, dict[str, Any]] = {
    "order": _PAIR | {"count": pl.Int64, "rule": pl.String},
    "aggregate": _PAIR | {"preferred_relevance": pl.Float64, "other_relevance": pl.Float64},
    "sampling": {"query": pl.String, "item": pl.String, "label": pl.Int8, "count": pl.Int64},
}
TOP_GRADE = 4
_ROWS_AT_ONCE = 1 << 18


def schema_of(method: str) -> dict[str, Any]:
    if method not in SCHEMAS:
        raise UserError(f"the method is one of {', '.join(SCHEMAS)}, not {method!r}")
    return SCHEMAS[method]


class Export:
    """One method's table for some pages. Reading `frames` also sums up each entry's `record`."""

    def __init__(
        self, pages: Pages, documents: Documents | None, method: str, settings: Settings
    ) -> None:
        self._pages, self._method, self._settings = pages, method, settings
        queries, items = pages.pairs["query"].copy(), pages.pairs["item"].copy()
        self._query, self._item = names_of(pages, queries), names_of(pages, items)
        features = (
            (Design(documents.features), documents.find(queries, items)) if documents else None
        )
        self._clicks = Clicks(pages, position_bias(pages, features))
        self.record = np.zeros((2, len(queries)))  # wins and losses, or positives and negatives
        self.rows = 0

    def frames(self) -> Iterator[pl.DataFrame]:
        if not len(self._clicks.entry):
            return
        source = {"order": self._order, "aggregate": self._aggregate, "sampling": self._sampling}
        schema = pl.Schema(schema_of(self._method))
        for frame in source[self._method]():
            self.rows += len(frame)
            yield frame.select(schema.names()).cast(schema)

    def _order(self) -> Iterator[pl.DataFrame]:
        for rule in self._settings.ranker.rule_names:
            for pairs in order_pairs(self._clicks, rule):
                yield self._named(pairs).with_columns(rule=pl.lit(rule))

    def _aggregate(self) -> Iterator[pl.DataFrame]:
        pages = self._pages
        model = click_model(self._settings, pages).fit(pages)
        relevance = model.relevance(pages.pairs["query"], pages.pairs["item"])
        found = aggregate_pairs(self._clicks, model, self._settings.ranker)
        for start in range(0, len(found), _ROWS_AT_ONCE):
            pairs = found[start : start + _ROWS_AT_ONCE]
            yield self._named(pairs).with_columns(
                preferred_relevance=relevance[pairs.winner], other_relevance=relevance[pairs.loser]
            )

    def _sampling(self) -> Iterator[pl.DataFrame]:
        labels = sample_labels(self._clicks, self._settings.ranker)
        self.record += labels.positive, labels.negative
        for label, counts in ((1, labels.positive), (0, labels.negative)):
            drawn = np.flatnonzero(counts)
            columns = {
                "query": self._query[drawn],
                "item": self._item[drawn],
                "count": counts[drawn],
            }
            yield pl.DataFrame(columns).with_columns(label=label)

    def _named(self, pairs: Preferences) -> pl.DataFrame:
        np.add.at(self.record[0], pairs.winner, pairs.weight)
        np.add.at(self.record[1], pairs.loser, pairs.weight)
        return pl.DataFrame(
            {
                "query": self._query[pairs.winner],
                "preferred": self._item[pairs.winner],
                "other": self._item[pairs.loser],
                "weight": pairs.weight,
                "count": pairs.count,
            }
        )


def export_for_ranking(
    inputs: Inputs, export: Export, method: str, settings: Settings, out: Path, relevance: bool
) -> dict[str, Any]:
    """Grade each item by its share of wins in `export`, whose frames have been read.

    Relevance from the clicks that gave the grades would be the answer, not a feature. So with it,
    the older half of the pages gives the feature, and the newer half the grades.
    """
    assert inputs.features
    pages, documents = inputs.pages, inputs.features.documents
    extra: Floats | None = None
    if relevance:
        if len(pages) < 2:
            raise UserError("relevance as a feature needs at least two pages")
        older, newer = pages[: len(pages) // 2], pages[len(pages) // 2 :]
        model = click_model(settings, older).fit(older)
        extra = model.relevance(documents.query_key, documents.item_key)
        export = Export(newer, documents, method, settings)
        for _ in export.frames():
            pass
    rows: Ints = documents.find(pages.pairs["query"], pages.pairs["item"])
    wins, losses = export.record
    graded = (rows >= 0) & (wins + losses > 0)
    grades = np.rint(TOP_GRADE * wins[graded] / (wins + losses)[graded]).astype(np.int64)
    return write_ranking_files(out, inputs.features, rows[graded], grades, extra)
