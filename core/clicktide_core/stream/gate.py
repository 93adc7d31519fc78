"""Which arriving events are accepted: the others are redeliveries, or late."""

import numpy as np

from clicktide_core.arrays.kernels import Bytes, Ints, Records, kernel
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table
from clicktide_core.events import LATE, MADE_UP_ID
from clicktide_core.stream.windows import StreamSettings, millis

ACCEPTED, REDELIVERED, TOO_LATE = range(3)


class Gate:
    def __init__(self, settings: StreamSettings) -> None:
        self._window = millis(settings.dedup_window)
        self._lateness = millis(settings.lateness)
        self._seen = Table(np.int64)  # by type and id, the end of the event's dedup window

    def __len__(self) -> int:
        return len(self._seen)

    def judge(self, rows: Records, clock: int) -> Bytes:
        """A verdict for each row. While its id is held, a redelivery is never called late."""
        slots = self._seen.intern(_identities(rows))
        return _judge(rows, slots, self._seen.rows, self._window, clock - self._lateness)

    def forget(self, clock: int) -> None:
        self._seen.keep(self._seen.rows >= clock - self._lateness)

    def snapshot(self) -> State:
        return self._seen.snapshot()

    def restore(self, state: State) -> None:
        self._seen.restore(state)


@kernel
def _identities(rows: Records) -> Ints:
    keys = np.zeros(len(rows), np.int64)
    for i, row in enumerate(rows):
        if row["id"] != NONE and not row["flags"] & MADE_UP_ID:
            keys[i] = mix(row["id"], row["kind"])
    return keys


@kernel
def _judge(rows: Records, slots: Ints, ends: Ints, window: int, late_before: int) -> Bytes:
    verdicts = np.full(len(rows), ACCEPTED, np.uint8)
    for i, row in enumerate(rows):
        end = row["ts"] + window
        if slots[i] >= 0 and ends[slots[i]] != 0 and abs(end - ends[slots[i]]) < window:
            verdicts[i] = REDELIVERED
        elif row["flags"] & LATE or row["ts"] < late_before:
            verdicts[i] = TOO_LATE
        elif slots[i] >= 0:
            ends[slots[i]] = end
    return verdicts
