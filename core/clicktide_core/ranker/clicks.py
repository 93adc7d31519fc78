"""A log's clicks, laid out for the three ways of learning from them.

An entry is a query with an item: a row of `Pages.pairs`. Here a pair is two entries of one query.
"""

from datetime import timedelta
from functools import cached_property

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.ranker.position import positions_of


def recent(pages: Pages, max_age: timedelta) -> Pages:
    """Without the pages that are more than `max_age` older than the last. 0 keeps all."""
    if not max_age or not len(pages):
        return pages
    times = pages.rows["ts"]
    return pages[times.max() - times <= max_age.total_seconds() * 1000]


class Clicks:
    """Arrays with an element for each click, sorted by entry.

    A click is worth 1 over its position's `bias`. An item that a page lists twice is clicked or
    skipped at its first rank only.
    """

    def __init__(self, pages: Pages, bias: Floats) -> None:
        self.pages, self.entries, self._bias = pages, len(pages.pairs), bias
        slots = np.flatnonzero(pages.order)
        page = np.searchsorted(pages.starts, slots, "right") - 1
        last = np.zeros(len(pages), pages.order.dtype)
        np.maximum.at(last, page, pages.order[slots])

        by_entry = np.argsort(pages.pair[slots], kind="stable")
        self.slot: Ints = slots[by_entry]
        page = page[by_entry]
        self.entry: Ints = pages.pair[self.slot].astype(np.int64)
        self.page_start, self.page_stop = pages.starts[page], pages.starts[page + 1]
        self.is_last = pages.order[self.slot] == last[page]
        self.worth: Floats = 1 / bias[positions_of(pages)[self.slot]]

    @cached_property
    def clicked_entries(self) -> Array:
        """The entry of each slot that was clicked, and -1 for the rest."""
        return np.where(self.pages.order > 0, self.pages.pair, -1)

    @cached_property
    def skipped_entries(self) -> Array:
        """The entry of each slot that was not clicked, and -1 for the rest."""
        return np.where((self.pages.order > 0) | self.pages.repeats, -1, self.pages.pair)

    @cached_property
    def looks(self) -> Floats:
        """About how often each entry was looked at; 0 if it is on no page."""
        looks = self._bias[positions_of(self.pages)]
        return np.bincount(self.pages.pair, looks, self.entries).astype(np.float64)
