"""Which views of a log are going to be clicked.

By the time of a click the models have learned its view, so its candidates must be ranked at the
view. Ranking every view is slow, so replay reads a click window ahead and ranks those that matter.
The models never hear of this: it decides which views are ranked, and not how.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from clicktide_core.arrays.kernels import Bools, Ints, Records, kernel
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table, row_of
from clicktide_core.events import CLICK, VIEW, Events
from clicktide_core.stream.messages import FOREVER
from clicktide_core.stream.windows import EARLY_CLICK, StreamSettings, millis


class Foresight:
    """It errs only by expecting too many clicks. Until it has read ahead, it expects them all."""

    def __init__(self, settings: StreamSettings) -> None:
        self._window = millis(settings.click_window)
        self._memory = settings.view_closes_after
        self._clicks = Table(np.int64)  # the latest click's time, by what it names
        self._has_unnamed = False  # whether any click has named no view
        self._sure_until = 0
        self._room = 1 << 12

    def read_ahead(self, batches: Iterable[Events], *, is_whole: bool) -> Iterator[Events]:
        """The same sorted batches. Unless the log `is_whole`, more clicks may follow its end."""
        waiting: deque[Events] = deque()
        for events in filter(len, batches):
            waiting.append(events)
            self._note(events.rows, oldest=int(waiting[0].rows["ts"][0]))
            self._sure_until = int(events.rows["ts"][-1]) - self._window
            while waiting and self._is_sure_of(waiting[0].rows):
                yield waiting.popleft()
        if is_whole:
            self._sure_until = FOREVER
        yield from waiting

    def _is_sure_of(self, rows: Records) -> bool:
        """A table of users comes all at once, and must not pile up."""
        return bool(rows["ts"][-1] < self._sure_until or not (rows["kind"] == VIEW).any())

    def expects_click(self, rows: Records) -> Bools:
        table = self._clicks
        return _expects(
            rows, table.index, table.keys, table.rows, self._has_unnamed, self._sure_until
        )

    def _note(self, rows: Records, oldest: int) -> None:
        if len(self._clicks) > self._room:
            self._clicks.keep(self._clicks.rows >= oldest - self._memory)
            self._room = max(self._room, 2 * len(self._clicks))
        keys, times, has_unnamed = _click_keys(rows)
        slots = self._clicks.intern(keys)
        np.maximum.at(self._clicks.rows, slots, times)
        self._has_unnamed |= has_unnamed

    def snapshot(self) -> State:
        return {"clicks": self._clicks.snapshot(), "has_unnamed": self._has_unnamed}

    def restore(self, state: State) -> None:
        self._clicks.restore(state["clicks"])
        self._has_unnamed = state["has_unnamed"]


@kernel
def _click_keys(rows: Records) -> tuple[Ints, Ints, bool]:
    """A click's view. Else its user with its item, and for the sake of pages its user alone."""
    keys, times = np.empty(2 * len(rows), np.int64), np.empty(2 * len(rows), np.int64)
    n, has_unnamed = 0, False
    for row in rows:
        if row["kind"] == CLICK and row["ref"] != NONE:
            keys[n], times[n] = row["ref"], row["ts"]
            n += 1
        elif row["kind"] == CLICK:
            keys[n], keys[n + 1] = mix(row["user"], row["item"]), mix(row["user"], NONE)
            times[n] = times[n + 1] = row["ts"]
            n, has_unnamed = n + 2, True
    return keys[:n], times[:n], has_unnamed


@kernel
def _expects(
    rows: Records, index: Ints, keys: Ints, times: Ints, has_unnamed: bool, sure_until: int
) -> Bools:
    expected = np.zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        if row["kind"] != VIEW:
            continue
        by_view, by_user = row_of(index, keys, row["id"]), -1
        if has_unnamed:
            item = row["item"] if row["n_links"] == 1 else NONE
            by_user = row_of(index, keys, mix(row["user"], item))
        expected[i] = row["ts"] >= sure_until
        for click in by_view, by_user:
            expected[i] |= click >= 0 and times[click] >= row["ts"] - EARLY_CLICK
    return expected
