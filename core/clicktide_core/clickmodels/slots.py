"""Pages as the models' kernels take them."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, inlined
from clicktide_core.arrays.keys import NONE
from clicktide_core.clickmodels.pages import Pages

RANKS = 100  # with parameters of their own; slots further down share the last
# Pages without a query and pages with one are read differently, so each layout has its parameters.
FRONT, SEARCH = range(2)
NO_LUCK: Floats = np.zeros(0)  # tells a kernel to follow the clicks that are there


class Slots(NamedTuple):
    starts: Ints
    pair: Array  # a row of the pages' pairs, or one past them for an item that is listed again
    order: Array
    top: Array  # each page's first rank, from 0
    layout: Array


def slots_of(pages: Pages, *, repeats_apart: bool) -> Slots:
    """A second listing is never clicked, which says nothing about its item."""
    pair = pages.pair
    if repeats_apart and (repeats := pages.repeats).any():
        pair = np.where(repeats, np.int32(len(pages.pairs)), pair)
    top = np.minimum(pages.rows["position"], RANKS).astype(np.int16) - np.int16(1)
    return Slots(pages.starts, pair, pages.order, top, layouts(pages.rows["query"]))


def layouts(queries: Ints) -> Array:
    return np.not_equal(queries, NONE).astype(np.int8)


@inlined
def rank_of(slots: Slots, page: int, slot: int) -> int:
    return int(min(slots.top[page] + slot - slots.starts[page], RANKS - 1))


@inlined
def is_clicked(slots: Slots, slot: int, chance: float, luck: Floats) -> bool:
    """Whether the slot was clicked. With `luck`, that is drawn here and written down."""
    if len(luck):
        slots.order[slot] = luck[slot] < chance
    return bool(slots.order[slot] > 0)
