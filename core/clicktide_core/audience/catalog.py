"""Which items are active, and their titles. Rows are those of the items' profiles."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Bools, Ints, Record, Records, inlined
from clicktide_core.arrays.keys import NONE
from clicktide_core.events import FEATURES_ONLY, RETIRED, REVIVED

STATUS = np.dtype(
    [
        ("active_until", "i8"),
        ("viewed_until", "i8"),  # its last view plus 1, so that 0 is never
        ("first_viewed", "i8"),
        ("title", "i8"),
        ("curvature", "f8"),  # of the tensor model's loss, since its last step
        ("clicks", "f4"),  # recent ones
        ("column", "u2"),  # of its id, if that is a feature
        ("retired", "?"),
    ],
    align=True,
)


class Catalog(NamedTuple):
    """The items as kernels take them."""

    status: Records
    lookup: Ints  # the `index` of their table
    keys: Ints
    window: int
    shortlist: Ints  # its length, then every active item among some that no longer are
    listed: Bools
    lasting: Ints  # how many items are sure to be active, and until when


def active_items(status: Records, now: int) -> Ints:
    return np.flatnonzero((status["active_until"] > now) & ~status["retired"])


def highest(values: Array, count: int) -> Ints:
    """Where the highest values are, in order, with ties going to the earlier."""
    near = np.arange(len(values))
    if len(values) > count:
        near = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return near[np.argsort(-values[near], kind="stable")[:count]]


def shortlist_of(status: Records, now: int) -> tuple[Ints, Bools, Ints]:
    active = active_items(status, now)
    shortlist, listed = np.empty(len(status) + 1, np.int64), np.zeros(len(status), np.bool_)
    shortlist[0], shortlist[1 : len(active) + 1], listed[active] = len(active), active, True
    return shortlist, listed, np.zeros(2, np.int64)


@inlined
def activate(catalog: Catalog, item: int, ts: int) -> None:
    status = catalog.status[item]
    status["active_until"] = max(status["active_until"], ts + catalog.window)
    if len(catalog.listed) and not catalog.listed[item]:
        catalog.listed[item] = True
        catalog.shortlist[0] += 1
        catalog.shortlist[catalog.shortlist[0]] = item


@inlined
def announce(catalog: Catalog, item: int, row: Record) -> None:
    """Take in an item event. A retired item comes back only if one says so outright."""
    status = catalog.status[item]
    if row["ref"] != NONE:
        status["title"] = row["ref"]
    if row["flags"] & (RETIRED | REVIVED):
        status["retired"] = row["flags"] & RETIRED != 0
        catalog.lasting[0] -= status["retired"]
    if not row["flags"] & FEATURES_ONLY:
        activate(catalog, item, row["ts"])


@inlined
def fewest_active(catalog: Catalog, now: int) -> int:
    """A bound that costs nothing, where `prune` looks at every item."""
    return int(catalog.lasting[0]) if now < catalog.lasting[1] else 0


@inlined
def prune(catalog: Catalog, now: int) -> int:
    """Cut the shortlist down to the active items, and return its length."""
    shortlist, n = catalog.shortlist, 0
    catalog.lasting[0], catalog.lasting[1] = 0, now + catalog.window // 16
    for at in range(1, shortlist[0] + 1):
        item = shortlist[at]
        if catalog.status[item]["active_until"] > now and not catalog.status[item]["retired"]:
            n += 1
            shortlist[n] = item
            catalog.lasting[0] += catalog.status[item]["active_until"] > catalog.lasting[1]
        else:
            catalog.listed[item] = False
    shortlist[0] = n
    return n
