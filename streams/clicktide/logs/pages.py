"""Rows that share a `page` value, as one view."""

import numpy as np
import polars as pl

from clicktide.logs.table_features import Entries, assemble
from clicktide_core.arrays.kernels import Ints
from clicktide_core.events import CONTEXT, LINK, OWN, Events


def merge_pages(views: Events, pages: Ints, positioned: bool) -> tuple[Events, Ints, Ints]:
    """The pages, the page of each of the one-item `views`, and the view at the top of each page.

    A page takes its fields from its top row, and the time of its earliest. If positions were given,
    a row that repeats another's position and item is left out.
    """
    rows = views.rows
    frame = pl.DataFrame({"page": pages, **{n: rows[n].copy() for n in ("position", "item", "ts")}})
    frame = frame.with_row_index("row").with_columns(
        page=pl.col("row").min().over("page").rank("dense").cast(pl.Int64) - 1,
        row=pl.col("row").cast(pl.Int64),
    )
    page_of = frame["page"].to_numpy(writable=True)
    if positioned:
        frame = frame.unique(["page", "position", "item"], keep="first", maintain_order=True)
    frame = frame.sort("page", "position", "row")
    shown, page = frame["row"].to_numpy(), frame["page"].to_numpy()
    sizes = np.bincount(page)
    starts = np.cumsum(sizes) - sizes
    tops = shown[starts]

    merged = views[tops].rows
    merged["ts"] = np.minimum.reduceat(frame["ts"].to_numpy(), starts)
    merged["links_at"], merged["n_links"] = starts, sizes
    links = np.zeros(len(shown), LINK)
    links["item"] = rows["item"][shown]

    features = Events.concat([views[shown]]).features
    owner = np.repeat(np.arange(len(shown)), rows["n_features"][shown])
    entries = pl.DataFrame(
        {
            "page": page[owner],
            "rank": owner - starts[page[owner]],
            "size": sizes[page[owner]],
            **{name: features[name].copy() for name in ("field", "value", "scope")},
        }
    ).with_row_index("entry")
    # Context that every row of a page agrees on is the page's. The rest is each item's.
    agreed = pl.len().over("page", "field", "value", "scope") >= pl.col("size")
    scope = pl.when((pl.col("scope") == OWN) | agreed).then("scope").otherwise("rank")
    entries = (
        entries.with_columns(scope=scope)
        .filter((pl.col("scope") > CONTEXT) | (pl.col("rank") == 0))
        .sort("page", pl.col("scope") != OWN, "field", "entry")
    )
    chosen = entries["entry"].cast(pl.Int64).to_numpy(writable=True)
    features["scope"][chosen] = entries["scope"].to_numpy()
    owners = entries["page"].to_numpy(writable=True)
    counts, features = assemble([Entries(owners, chosen, features)], len(merged))
    merged["features_at"], merged["n_features"] = np.cumsum(counts) - counts, counts
    return Events(merged, links, views.pool, features), page_of, tops
