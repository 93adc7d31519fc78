"""How far a sorted log has been read, so that a stream can go on from exactly there."""

import numpy as np

from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Bools, Ints, Records
from clicktide_core.arrays.keys import NONE, mix_all
from clicktide_core.arrays.state import State
from clicktide_core.events import MADE_UP_ID
from clicktide_core.stream.messages import UNKNOWN


class Seen:
    """Every event before `last_event`, and by their fingerprints, some at that very time."""

    def __init__(self) -> None:
        self.last_event = UNKNOWN
        self._prints: list[Ints] = []

    def add(self, rows: Records) -> None:
        """Take the next rows, in time order."""
        if not len(rows):
            return
        if (newest := int(rows["ts"][-1])) > self.last_event:
            self.last_event, self._prints = newest, []
        rows = raw(rows)[rows["ts"] == self.last_event].view(rows.dtype)
        # An id that a reader made up may or may not be on the same event in the stream.
        unnamed = rows[rows["flags"] & MADE_UP_ID != 0]
        unnamed["id"] = NONE
        self._prints += [_fingerprints(rows), _fingerprints(unnamed)]

    def covers(self, rows: Records) -> Bools:
        covered: Bools = rows["ts"] < self.last_event
        if (tied := rows["ts"] == self.last_event).any():
            covered[tied] = np.isin(_fingerprints(rows[tied]), np.concatenate(self._prints))
        return covered

    def snapshot(self) -> State:
        prints = np.unique(np.concatenate([np.zeros(0, np.int64), *self._prints]))
        return {"last_event": self.last_event, "prints": prints}

    def restore(self, state: State) -> None:
        self.last_event, self._prints = state["last_event"], [state["prints"].copy()]


def _fingerprints(rows: Records) -> Ints:
    prints = rows["kind"].astype(np.int64) + 1
    for column in ("id", "user", "item"):
        prints = mix_all(prints, rows[column].copy())
    return prints
