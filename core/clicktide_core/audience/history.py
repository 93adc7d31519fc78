"""Behaviour features: for each user, the fading sum of the vectors of the items that they clicked.

The sum is divided by the number of clicks plus a few, so one click says little and many say as
much as a profile does. Only the largest entries are kept, and only users who clicked take room.
"""

import math
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.growable import Growable, renumbering
from clicktide_core.arrays.kernels import Array, Ints, Record, Records, inlined, loop
from clicktide_core.arrays.state import State
from clicktide_core.audience.units import HOUR

SLOTS = 15  # the first is the constant's, and so counts the clicks
_HALF_SURE = 8.0  # clicks
_SCALE = 4.0
_RECENT = 24 * HOUR
_FRESH_UNIT = 1 / 256

# A click must be learned with the features that its view had, so what was added since the user's
# last view is marked as fresh.
_HISTORY = np.dtype(
    [
        ("ts", "i8"),
        ("weights", "f4", SLOTS),
        ("columns", "u2", SLOTS),  # of the items' vectors
        ("fresh", "i2", SLOTS),
    ]
)


class Clicks(NamedTuple):
    """Histories as kernels take them. A user's record holds the number of theirs, or 0."""

    histories: Records
    used: Ints  # one number
    reused: Ints  # by item column: when it was last given to another feature
    first_column: int  # of these features in a user's vector
    fading: float  # in a millisecond


class History:
    def __init__(self, first_column: int, item_columns: int, half_life: timedelta) -> None:
        self._histories = Growable(_HISTORY)
        self._histories.grow(1)
        self._used, self._reused = np.ones(1, np.int64), np.zeros(item_columns, np.int64)
        self._constants = first_column, math.log(2) / (half_life / timedelta(milliseconds=1))

    def arrays(self, room: int) -> Clicks:
        self._histories.size = int(self._used[0])
        self._histories.reserve(room)
        return Clicks(self._histories.buffer, self._used, self._reused, *self._constants)

    def forget_columns(self, columns: Ints, now: int) -> None:
        self._reused[columns] = now

    def keep(self, users: Records) -> None:
        """Drop the histories of all other users."""
        self._histories.size = int(self._used[0])
        kept = np.zeros(len(self._histories), np.bool_)
        kept[0] = kept[users["history"]] = True
        users["history"] = renumbering(kept)[users["history"]]
        self._histories.keep(kept)
        self._used[0] = len(self._histories)

    def snapshot(self) -> State:
        self._histories.size = int(self._used[0])
        return {"histories": self._histories.snapshot(), "reused": self._reused.copy()}

    def restore(self, state: State) -> None:
        self._histories.restore(state["histories"])
        self._used[0], self._reused[:] = len(self._histories), state["reused"]


@inlined
def recall(
    clicks: Clicks, number: int, now: int, with_fresh: bool, columns: Array, values: Array, n: int
) -> int:
    """Add a history to a vector of `n` entries, and return its new size."""
    history = clicks.histories[number]
    weights, fresh = history["weights"], history["fresh"]
    kept = math.exp(-clicks.fading * max(now - history["ts"], 0))
    left_out = 0.0 if with_fresh else _FRESH_UNIT
    scale = _SCALE * kept / (kept * max(weights[0] - left_out * fresh[0], 0.0) + _HALF_SURE)
    for slot in range(1, SLOTS):
        column = history["columns"][slot]
        if column == 0:
            break
        if clicks.reused[column] <= history["ts"]:
            columns[n] = clicks.first_column + column
            values[n] = scale * (weights[slot] - left_out * fresh[slot])
            n += 1
    return n


@inlined
def is_recent(clicks: Clicks, number: int, now: int) -> bool:
    return bool(number > 0 and now - clicks.histories[number]["ts"] < _RECENT)


@inlined
def settle(clicks: Clicks, number: int) -> None:
    """The user has had a view."""
    fresh = clicks.histories[number]["fresh"]
    if fresh[0]:
        for slot in range(SLOTS):
            fresh[slot] = 0


@loop
def remember(clicks: Clicks, user: Record, now: int, columns: Array, values: Array) -> None:
    """Add a clicked item's vector to a user's history."""
    if user["history"] == 0:
        user["history"] = clicks.used[0]
        clicks.histories[clicks.used[0]] = clicks.histories[0]
        clicks.used[0] += 1
    history = clicks.histories[user["history"]]
    weights, held, fresh = history["weights"], history["columns"], history["fresh"]
    kept = math.exp(-clicks.fading * max(now - history["ts"], 0))
    for slot in range(SLOTS):
        share = kept if clicks.reused[held[slot]] <= history["ts"] else 0.0
        weights[slot] *= share
        fresh[slot] = round(fresh[slot] * share)
    history["ts"] = now

    for i in range(len(columns)):
        slot = 0 if i == 0 else _slot_for(history, columns[i])
        if held[slot] != columns[i]:
            if abs(weights[slot]) > 2 * abs(values[i]):
                continue
            held[slot], weights[slot], fresh[slot] = columns[i], 0, 0
        weights[slot] += values[i]
        fresh[slot] = min(max(fresh[slot] + round(values[i] / _FRESH_UNIT), -30_000), 30_000)


@inlined
def _slot_for(history: Record, column: int) -> int:
    """The column's slot, else the first free one, else the one with the least in it."""
    least = 1
    for slot in range(1, SLOTS):
        if history["columns"][slot] == column or history["columns"][slot] == 0:
            return slot
        if abs(history["weights"][slot]) < abs(history["weights"][least]):
            least = slot
    return least
