"""The columns of users' and items' vectors, and what they mean.

An item's vector has the constant, its features, and last the ids of the most clicked items. A
user's has the constant, their features, and last their clicks on each item column.
"""

import numpy as np

from clicktide_core.arrays.kernels import Ints, Records
from clicktide_core.arrays.keys import mix_all
from clicktide_core.arrays.names import NameBook
from clicktide_core.arrays.table import Table
from clicktide_core.audience.catalog import highest
from clicktide_core.audience.fit import Meanings
from clicktide_core.audience.profiles import Profiles
from clicktide_core.audience.settings import FeatureSettings
from clicktide_core.events import CATEGORY

_IDS = 96
_CLICKS_FOR_AN_ID = 3, 150  # of an item without features, and with
_KEPT_CLICKS = 0.8  # from one round to the next


class Columns:
    def __init__(self, settings: FeatureSettings, users: Profiles, items: Profiles) -> None:
        self._users, self._items = users, items
        self.first_id = settings.max_item_features + 1
        self.of_items = self.first_id + _IDS
        self.first_clicked = settings.max_user_features + 1
        self.of_users = self.first_clicked + self.of_items

    def hand_out_ids(self, status: Records, featureless: Ints) -> Ints:
        """Give columns to items that are clicked far more than their holders. Returns them."""
        needed = np.full(len(status), _CLICKS_FOR_AN_ID[1])
        needed[featureless] = _CLICKS_FOR_AN_ID[0]
        clicks, columns = status["clicks"], status["column"]
        waiting = np.flatnonzero((columns == 0) & (clicks >= needed) & ~status["retired"])
        rising = waiting[highest(clicks[waiting], _IDS)]
        holders, held = np.flatnonzero(columns), np.zeros(_IDS)
        held[columns[holders] - self.first_id] = clicks[holders]
        fading = highest(-held, len(rising)) if len(rising) else rising
        swapped = clicks[rising] > 2 * held[fading]
        given: Ints = self.first_id + fading[swapped]
        columns[holders[np.isin(columns[holders], given)]] = 0
        columns[rising[swapped]] = given
        clicks *= _KEPT_CLICKS
        return given

    def meanings(self) -> Meanings:
        """A user feature's twin is the item feature that it counts, or one of the same value."""
        users, items = self._users.vocabulary.admitted, self._items.vocabulary.admitted
        fields, twins = np.zeros(self.of_users, np.int64), np.zeros((2, self.of_users), np.int64)
        fields[users["column"]] = users["field"]
        fields[self.first_clicked + items["column"]] = mix_all(items["field"], items["field"])
        twins[0, self.first_clicked :] = np.arange(self.of_items)
        values, items = Table(np.int64), items[items["form"] == CATEGORY]
        rows = values.intern(items["value"])
        values.rows[rows[rows >= 0]] = items["column"][rows >= 0]
        twins[1, users["column"]] = np.append(values.rows, 0)[values.find(users["value"])]
        return Meanings(fields, twins)

    def names(self, status: Records, book: NameBook) -> tuple[list[str], list[str]]:
        """Of the user columns and the item columns, with "" for those that are not in use."""
        items = self._items.vocabulary.column_names(book)
        items += [""] * (self.of_items - len(items))
        holders = np.flatnonzero(status["column"])
        ids = book.strings(self._items.table.keys[holders])
        for column, name in zip(status["column"][holders].tolist(), ids, strict=True):
            items[column] = f"item={name}"
        users = self._users.vocabulary.column_names(book)
        users += [""] * (self.first_clicked - len(users))
        return users + [name and f"clicked {name}" for name in items], items
