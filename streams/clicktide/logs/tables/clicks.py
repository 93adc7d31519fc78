"""The clicks that the `clicked` column of a table of views holds."""

from typing import NamedTuple

import numpy as np
import polars as pl

from clicktide.logs.tables import cells
from clicktide.logs.tables.columns import Columns
from clicktide_core.arrays.kernels import Bools, Floats, Ints
from clicktide_core.arrays.keys import NONE
from clicktide_core.events import Events

CLICK_DELAY, CLICK_GAP = 3_000, 100  # where the table gives no time: the first click, each next
_YES, _NO = (
    ("1", "1.0", "1,0", "true", "yes", "t", "y"),
    ("0", "0.0", "0,0", "false", "no", "f", "n"),
)


class Clicks(NamedTuple):
    """In the order of their rows."""

    rows: Ints
    items: Ints
    times: Floats  # NaN where the table gives none


def clicks_in(table: Columns, views: Events) -> Clicks:
    if "clicked" not in table.roles:
        return Clicks(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    column, rows, single = table.column("clicked"), views.rows, "items" not in table.roles
    if cells.is_list(column):
        yes, listing = np.zeros(table.size, bool), np.arange(table.size)
    elif single and (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        flags = cells.numbers(column.cast(pl.Float64))
        yes, listing = flags == 1, np.flatnonzero((flags != 0) & (flags != 1) & (flags == flags))
    else:
        yes, listing = _flags(table, cells.texts(column), views)
    owners = np.flatnonzero(yes)
    items = rows["item"][owners]
    table.reject(owners[rows["n_links"][owners] > 1], "clicked", "must list a page's clicked items")
    if len(listing):
        holders, flat = cells.entries(column.gather(listing))
        holders, listed = listing[holders], table.namer.keys(flat)
        table.reject(holders[listed == NONE], "clicked", "holds an empty id")
        if single and not cells.is_list(column):
            stray = holders[listed != rows["item"][holders]]
            table.reject(stray, "clicked", "is not 0, 1 or the row's item")
        elif not single:
            _reject_masks(table, views, holders, listed)
        owners = np.concatenate([holders, owners])
        order = np.argsort(owners, kind="stable")
        owners, items = owners[order], np.concatenate([listed, items])[order]
    return Clicks(owners, items, _times(table, owners))


def _flags(table: Columns, text: pl.Series, views: Events) -> tuple[Bools, Ints]:
    """Which rows say yes, and which have a list. If item 1 is on the page, 1 is that item."""
    words = text.fill_null("0").str.to_lowercase()
    yes, no = words.is_in(_YES).to_numpy(), words.is_in(_NO).to_numpy()
    listed = ~(yes | no)
    if "items" in table.roles:
        sizes = np.diff(views.rows["links_at"], append=len(views.links))
        owners = np.repeat(np.arange(table.size), sizes)
        listed[owners[views.links["item"] == table.namer.keys(text, False)[owners]]] = True
    return yes & ~listed, np.flatnonzero(listed)


def _reject_masks(table: Columns, views: Events, holders: Ints, listed: Ints) -> None:
    """[0, 1, 0] beside three items would be read as clicks on the items 0 and 1."""
    flags = table.namer.keys(pl.Series(["0", "1", "false", "true", "False", "True"]), False)
    shown = views.rows["n_links"]
    marks = np.bincount(holders[np.isin(listed, flags)], minlength=table.size)
    masks = (marks == shown) & (shown > 2)
    table.reject(masks, "clicked", "must list the clicked items' ids, not a flag for each item")


def _times(table: Columns, owners: Ints) -> Floats:
    found = np.full(len(owners), np.nan)
    if "click_ts" not in table.roles:
        return found
    column = table.column("click_ts")
    if column.dtype == pl.String and column.str.contains(r"^\[|\|").any():
        column = (
            column.str.strip_chars("[]").str.replace_all(r"[\"']", "").str.extract_all("[^,|]+")
        )
    if cells.is_list(column):
        holders, flat = cells.entries(column)
        sizes = np.bincount(holders, minlength=table.size)
        wanted = np.bincount(owners, minlength=table.size)
        table.reject((sizes != wanted) & (sizes > 0), "click_ts", "needs a time for each click")
        even = sizes == wanted
        places = np.full(len(owners), len(flat))
        places[even[owners]] = np.flatnonzero(even[holders])
        column = flat.extend_constant(None, 1).gather(places)
    else:
        column = column.gather(owners)
    given = cells.texts(column).is_not_null().to_numpy()
    found[given] = table.believable(column.filter(given), "click_ts", owners[given])
    return found
