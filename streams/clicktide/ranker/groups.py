"""Groups of test documents by a `context` field, from views or the test file's comments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from clicktide.errors import UserError
from clicktide.ranker.svmlight import FeatureFile
from clicktide_core.arrays.kernels import Ints
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.events import CONTEXT, EMPTY, NUMBER

USUAL_VALUES = 12  # a field with more is split by only when asked for
MOST_VALUES = 200


def context_groups(
    pages: Pages, test: FeatureFile, fields: Sequence[str]
) -> dict[str, dict[str, Ints]]:
    """The test rows for each value of each field. A row is in every group that it was shown in.

    A whole view's value takes in all of its query's rows, and an item's value only that item's.
    """
    members: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for field, value, row in test.context():
        members[field][value].append(row)
    for field, value, rows in _from_views(pages, test):
        members[field][value] += rows
    for field in fields:
        if field not in members:
            known = (
                f"they have {', '.join(map(repr, sorted(members)))}"
                if members
                else "they have none"
            )
            raise UserError(f"no test query's view or comment has the context {field!r}; {known}")
        if len(members[field]) > MOST_VALUES:
            raise UserError(f"{field!r} has more than {MOST_VALUES} values, too many to split by")
    chosen = fields or [name for name in sorted(members) if len(members[name]) <= USUAL_VALUES]
    return {
        field: {value: np.unique(rows) for value, rows in sorted(members[field].items())}
        for field in chosen
    }


def _from_views(pages: Pages, test: FeatureFile) -> Iterator[tuple[str, str, list[int]]]:
    features = pages.features
    kept = (features["scope"] >= CONTEXT) & (features["form"] != EMPTY)
    page = np.repeat(np.arange(len(pages)), np.diff(pages.feature_starts))[kept]
    features = features[kept]
    scope = features["scope"].astype(np.int64)
    item = pages.pairs["item"][pages.pair[pages.starts[page] + scope.clip(0)]]
    seen = pl.DataFrame(
        {name: features[name].copy() for name in ("field", "value", "form")}
        | {"query": pages.rows["query"][page], "item": item * (scope >= 0)}
    ).unique()
    documents = test.documents
    rows = pl.DataFrame({"query": documents.query_key, "item": documents.item_key}).with_row_index()
    is_whole = pl.col("item") == 0
    joined = (
        seen.filter(is_whole).join(rows.drop("item"), on="query"),
        seen.filter(~is_whole).join(rows, on=["query", "item"]),
    )
    groups = pl.concat(joined).group_by("field", "value", "form").agg(pl.col("index").unique())
    names = pages.names.select(np.append(groups["field"], groups["value"])).to_dict()
    for field, value, form, members in groups.iter_rows():
        number = f"{np.int64(value).view(np.float64):.15g}"
        yield names[field], number if form == NUMBER else names.get(value, ""), members
