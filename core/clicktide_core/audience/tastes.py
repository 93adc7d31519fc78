"""A round: the tensor model takes its step, and the segments and their portraits follow."""

from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from clicktide_core.arrays.kernels import Array, Floats, Ints, Records
from clicktide_core.arrays.state import State
from clicktide_core.audience.catalog import highest
from clicktide_core.audience.columns import Columns
from clicktide_core.audience.fit import Fit
from clicktide_core.audience.history import History
from clicktide_core.audience.lanes import APPEAL, LANES, TASTES
from clicktide_core.audience.models import add_up_items, item_lanes
from clicktide_core.audience.portraits import Portraits
from clicktide_core.audience.profiles import Profiles
from clicktide_core.audience.sample import Sample
from clicktide_core.audience.segments import SEGMENTS_AT, Segments
from clicktide_core.audience.settings import AudienceSettings
from clicktide_core.audience.tensor import ITEM_VARIANCE

_ITEMS_FOR_APPEAL = 20_000  # the latest
_APPEAL_RIDGE = 4.0  # in items


class Tastes:
    def __init__(self, settings: AudienceSettings, users: Profiles, items: Profiles) -> None:
        self._users, self._items = users, items
        self.columns = columns = Columns(settings.features, users, items)
        self.history = History(columns.first_clicked, columns.of_items, settings.features.half_life)
        self.sample = Sample(settings.segments.sample)
        self.fit = Fit(columns.of_users, columns.of_items, settings.tensor.prior_variance)
        self.segments = Segments(settings.segments.count, columns.of_users)
        self.portraits = Portraits(settings.segments.count)

    def item_lanes(self, status: Records, rows: Ints) -> Array:
        lanes = np.empty((len(rows), LANES), np.float32)
        item_lanes(self._items.arrays, status, self.fit.weights.items, rows, lanes)
        return lanes

    def partworths(self) -> Floats:
        """By segment and item column: the mean of Wᵀx, less that of all users."""
        partition = self.segments.partition
        centroids = partition.centroids[SEGMENTS_AT:, TASTES]
        lanes = centroids - partition.shares @ centroids
        worths: Floats = lanes @ self.fit.weights.items[:, TASTES].T
        worths[:, 0] = 0
        return worths

    def likings(self) -> tuple[Floats, Floats]:
        """How much more than others each segment likes the items that have each feature.

        The second is the same for a standard deviation of the feature, so a rare one counts less.
        """
        information, sums = self.fit.information, self.fit.item_sums
        together, spreads = self.partworths() @ information, information.diagonal()
        amounts = np.maximum(sums, spreads)  # a number's sum is near 0
        return together / (amounts + 1e-9), together / (np.sqrt(spreads * sums[0]) + 1e-9)

    def renew(self, status: Records, now: int, elapsed: int) -> Ints:
        """Returns how many of the sample went from each old segment to each new one."""
        # Threads gain nothing at this size, and could change the order of sums.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return self._renew(status, now, elapsed)

    def _renew(self, status: Records, now: int, elapsed: int) -> Ints:
        sample, weights = self.sample.matrix(), self.fit.weights
        before = self.segments.assign(sample.times(weights.users))
        shown = np.flatnonzero(status["curvature"])
        pairs, _ = self._add_up(status, shown, status["curvature"][shown], np.zeros(len(shown)))
        status["curvature"] = 0
        self.fit.step(pairs, sample, self.columns.meanings(), elapsed)
        self._turn_over(status, shown, now)
        self._fit_appeal(status)

        moves = self.segments.update(sample, before, sample.times(weights.users))
        terms = self._users.vocabulary.admitted
        likings, weighted = self.likings()
        if self._items.vocabulary.width > 1:  # ids make poor names, and do not last
            likings[:, self.columns.first_id :] = 0
        self.portraits.update(
            self.segments, likings, weighted, terms["column"][terms["person"] > 0]
        )
        return moves

    def _turn_over(self, status: Records, shown: Ints, now: int) -> None:
        """Hand idle columns to features and ids that are in use."""
        clicked = shown[status["clicks"][shown] > 0]
        ids = self.columns.hand_out_ids(status, clicked[self._items.census(clicked)[0] == 0])
        items = np.append(self._items.vocabulary.turn_over(), ids)
        users = np.append(self._users.vocabulary.turn_over(), self.columns.first_clicked + items)
        self.sample.forget_columns(users[self.segments.traits[:, users].any(axis=0)])
        self.fit.forget_columns(users, items)
        self.history.forget_columns(items, now)

    def _fit_appeal(self, status: Records) -> None:
        """Ridge regression of the items' biases on their features."""
        seen, width = np.flatnonzero(status["viewed_until"]), self._items.vocabulary.width
        if len(seen) > _ITEMS_FOR_APPEAL:
            seen = seen[highest(status["viewed_until"][seen], _ITEMS_FOR_APPEAL)]
        owners = self._items.table.rows
        sureness = 1 - 1 / (1 + ITEM_VARIANCE * owners["evidence"][seen])
        # A bias is already its item's estimate times that sureness.
        pairs, sums = self._add_up(status, seen, sureness, owners["bias"][seen])
        ridge = np.append(1e-6, np.full(width - 1, _APPEAL_RIDGE))
        appeal = np.linalg.solve(pairs[:width, :width] + np.diag(ridge), sums[:width])
        appeal[0] -= appeal @ pairs[0, :width] / (pairs[0, 0] + 1e-6)
        self.fit.weights.items[:width, APPEAL] = appeal

    def _add_up(self, status: Records, rows: Ints, *weights: Array) -> tuple[Floats, Floats]:
        size = self.columns.of_items
        pairs, sums = np.zeros((size, size)), np.zeros(size)
        add_up_items(self._items.arrays, status, rows, np.array(weights, np.float64), pairs, sums)
        return pairs, sums

    def _parts(self) -> dict[str, Any]:
        names = "history", "sample", "fit", "segments", "portraits"
        return {name: getattr(self, name) for name in names}

    def snapshot(self) -> State:
        return {name: part.snapshot() for name, part in self._parts().items()}

    def restore(self, state: State) -> None:
        for name, part in self._parts().items():
            part.restore(state[name])


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
