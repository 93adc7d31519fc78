"""The clicks that the `clicked` column of a table of views holds."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clicktide.logs.tables import cells, lists
from clicktide.logs.tables.cells import Column
from clicktide.logs.tables.columns import Columns
from clicktide_core.arrays.kernels import Bools, Floats, Ints
from clicktide_core.arrays.keys import NONE
from clicktide_core.events import Events

CLICK_DELAY, CLICK_GAP = 3_000, 100  # where the table gives no time: the first click, each next
_YES = "1", "1.0", "1,0", "true", "yes", "t", "y"
_NO = "0", "0.0", "0,0", "false", "no", "f", "n"


class Clicks(NamedTuple):
    """In the order of their rows."""

    rows: Ints
    items: Ints
    times: Floats  # NaN where the table gives none


def clicks_in(table: Columns, views: Events) -> Clicks:
    if "clicked" not in table.roles:
        return Clicks(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    column, rows, single = table.column("clicked"), views.rows, "items" not in table.roles
    if lists.is_list(column):
        yes, listing = np.zeros(table.size, bool), np.arange(table.size)
    elif single and (cells.is_numeric(column) or column.type == pa.bool_()):
        flags = cells.numbers(column.cast(pa.uint8()) if column.type == pa.bool_() else column)
        yes, listing = flags == 1, np.flatnonzero((flags != 0) & (flags != 1) & (flags == flags))
    else:
        yes, listing = _flags(table, cells.ids(cells.texts(column)), views)
    owners = np.flatnonzero(yes)
    items = rows["item"][owners]
    table.reject(owners[rows["n_links"][owners] > 1], "clicked", "must list a page's clicked items")
    if len(listing):
        holders, flat = lists.entries(column.take(listing), ~(table.spaced[listing] | single))
        flat = flat if lists.is_list(column) else cells.ids(flat)
        holders, listed = listing[holders], table.namer.keys(flat)
        table.reject(holders[listed == NONE], "clicked", "holds an empty id")
        if single and not lists.is_list(column):
            stray = holders[listed != rows["item"][holders]]
            table.reject(stray, "clicked", "is not 0, 1 or the row's item")
        elif not single:
            _reject_masks(table, views, holders, listed)
        owners = np.concatenate([holders, owners])
        order = np.argsort(owners, kind="stable")
        owners, items = owners[order], np.concatenate([listed, items])[order]
    return Clicks(owners, items, _times(table, owners))


def _flags(table: Columns, text: Column, views: Events) -> tuple[Bools, Ints]:
    """Which rows say yes, and which have a list. If item 1 is on the page, 1 is that item."""
    words = pc.ascii_lower(text.fill_null("0"))
    yes, no = cells.among(words, _YES), cells.among(words, _NO)
    listed = ~(yes | no)
    if "items" in table.roles:
        owners = _owners(views)
        listed[owners[views.links["item"] == table.namer.keys(text, False)[owners]]] = True
    return yes & ~listed, np.flatnonzero(listed)


def _owners(views: Events) -> Ints:
    """The row of each link."""
    sizes = np.diff(views.rows["links_at"], append=len(views.links))
    return np.repeat(np.arange(len(views)), sizes)


def _reject_masks(table: Columns, views: Events, holders: Ints, listed: Ints) -> None:
    """[0, 1, 0] beside three items would be read as clicks on the items 0 and 1."""
    flags = table.namer.keys(pa.array(["0", "1", "false", "true", "False", "True"]), False)
    if not (flagged := np.isin(listed, flags)).any():
        return
    shown = views.rows["n_links"]
    marks = np.bincount(holders[flagged], minlength=table.size)
    # On a page of the items 0 and 1, they are ids.
    alike = np.bincount(_owners(views)[np.isin(views.links["item"], flags)], minlength=table.size)
    masks = (marks == shown) & (alike < shown)
    table.reject(masks, "clicked", "must list the clicked items' ids, not a flag for each item")


def _times(table: Columns, owners: Ints) -> Floats:
    found = np.full(len(owners), np.nan)
    if "click_ts" not in table.roles:
        return found
    column = table.column("click_ts")
    if parted := lists.marked_entries(column, spaces=False):
        holders, flat = parted
        sizes = np.bincount(holders, minlength=table.size)
        wanted = np.bincount(owners, minlength=table.size)
        table.reject((sizes != wanted) & (sizes > 0), "click_ts", "needs a time for each click")
        even = sizes == wanted
        places = np.full(len(owners), len(flat))
        places[even[owners]] = np.flatnonzero(even[holders])
        column = pa.concat_arrays([flat, pa.nulls(1, flat.type)]).take(places)
    else:
        column = column.take(owners)
    given = cells.present(cells.texts(column))
    found[given] = table.believable(column.filter(given), "click_ts", owners[given])
    return np.where(found == 0, np.nan, found)  # exports write 0 for none
