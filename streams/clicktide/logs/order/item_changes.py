"""A table repeats an item's features on every row. Only their changes need to be events."""

import numpy as np

from clicktide_core.arrays.kernels import Bools, Ints, Records, loop
from clicktide_core.arrays.keys import mix
from clicktide_core.arrays.table import Table
from clicktide_core.events import FEATURES_ONLY, ITEM, Events


class ItemChanges:
    def __init__(self) -> None:
        self._last = Table(np.int64)  # by item, a hash of its latest row

    def only(self, events: Events) -> Events:
        """Sorted `events`, without the features-only rows that repeat their item's last row."""
        items = np.flatnonzero(events.rows["kind"] == ITEM)
        if not len(items):
            return events
        slots = self._last.intern(events.rows["item"][items])
        kept = np.ones(len(events), bool)
        _mark_repeats(events.rows, events.features, items, slots, self._last.rows, kept)
        return events if kept.all() else events[kept]


@loop
def _mark_repeats(
    rows: Records, features: Records, items: Ints, slots: Ints, last: Ints, kept: Bools
) -> None:
    for i, slot in enumerate(slots):
        row = rows[items[i]]
        content = mix(row["ref"], row["flags"])
        for at in range(row["features_at"], row["features_at"] + row["n_features"]):
            content = mix(mix(content, features[at]["field"]), features[at]["value"])
        kept[items[i]] = row["flags"] != FEATURES_ONLY or last[slot] != content
        last[slot] = content
