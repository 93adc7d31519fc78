"""The models as kernels take them, and how they see one visitor and one item."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, Records, inlined, loop
from clicktide_core.audience.catalog import Catalog
from clicktide_core.audience.grouping import locate, nearest
from clicktide_core.audience.history import Clicks, recall
from clicktide_core.audience.lanes import LANES, combine, copy
from clicktide_core.audience.profiles import Store, encode, merge, span
from clicktide_core.audience.segments import Partition

_ID_BESIDE_FEATURES = 0.5  # the size of an item's id in its vector, if that has features too
_RECENT = 512


class Recent(NamedTuple):
    """The lanes of the latest candidates. Any item event can change them all."""

    items: Ints  # each one's row plus 2, so that 0 is none
    lanes: Array

    @classmethod
    def new(cls) -> "Recent":
        return cls(np.zeros(_RECENT, np.int64), np.empty((_RECENT, LANES), np.float32))


class Models(NamedTuple):
    users: Store
    items: Store
    clicks: Clicks
    catalog: Catalog
    user_lanes: Array  # W's two factors
    item_lanes: Array
    partition: Partition
    # Of the current visitor and item:
    visitor: Array
    item: Array
    places: Records  # one for each scheme
    memberships: Floats
    recent: Recent


@inlined
def meet(
    models: Models, user: int, own: Records, counting: int, key: int, now: int, with_fresh: bool
) -> tuple[int, int, int]:
    """Make a user (or -1) with some features of their own the current visitor.

    Returns the size of their vector in the users' store, their person and their segment.
    """
    users = models.users
    words = users.arena[span(users, user)]
    if len(own):
        words = users.merged[: merge(users, words, own, counting, key)]
    size, person = encode(users, words, 1.0 if counting else 0.0)
    bias = 0.0
    if user >= 0:
        bias, number = users.owners[user]["bias"], users.owners[user]["history"]
        if number:
            size = recall(models.clicks, number, now, with_fresh, users.columns, users.values, size)
    combine(models.user_lanes, users.columns[:size], users.values[:size], models.visitor)
    segment = nearest(models.partition, models.visitor)
    for place in models.places:
        place["bias"] = bias
        locate(place, models.partition, models.visitor, segment, person, models.memberships)
    return size, person, segment


@inlined
def encode_item(items: Store, status: Records, item: int, uses: float) -> int:
    """Write an item's vector (of item -1, the constant) to the store, and return its size."""
    size, _ = encode(items, items.arena[span(items, item)], uses)
    if item >= 0 and status[item]["column"]:
        items.columns[size] = status[item]["column"]
        items.values[size] = _ID_BESIDE_FEATURES if size > 1 else 1
        size += 1
    return size


@inlined
def take_up(models: Models, item: int, uses: float) -> int:
    """Make an item the current one, and return the size of its vector."""
    items = models.items
    size = encode_item(items, models.catalog.status, item, uses)
    combine(models.item_lanes, items.columns[:size], items.values[:size], models.item)
    return size


@inlined
def take_up_candidate(models: Models, item: int) -> None:
    """`take_up` for an item that is only scored, and whose vector is not needed."""
    at = item & (_RECENT - 1)
    if models.recent.items[at] != item + 2:
        models.recent.items[at] = item + 2
        take_up(models, item, 0.0)
        copy(models.item, models.recent.lanes[at])
    copy(models.recent.lanes[at], models.item)


@inlined
def forget_candidates(models: Models) -> None:
    for at in range(_RECENT):
        models.recent.items[at] = 0


@loop
def item_lanes(items: Store, status: Records, table: Array, rows: Ints, lanes: Array) -> None:
    for i in range(len(rows)):
        size = encode_item(items, status, rows[i], 0.0)
        combine(table, items.columns[:size], items.values[:size], lanes[i])


@loop
def add_up_items(
    items: Store, status: Records, rows: Ints, weights: Floats, pairs: Floats, sums: Floats
) -> None:
    """Add each item's zzᵀ to `pairs` with its first weight, and z to `sums` with its second."""
    for i in range(len(rows)):
        size = encode_item(items, status, rows[i], 0.0)
        for j in range(size):
            column, value = items.columns[j], np.float64(items.values[j])
            sums[column] += weights[1, i] * value
            for k in range(size if weights[0, i] else 0):
                pairs[column, items.columns[k]] += weights[0, i] * value * items.values[k]
