"""Where the rows are cut for the alerts to look: on the rows alone, however they are batched."""

import numpy as np

from clicktide_core.arrays.kernels import Ints, Records, loop
from clicktide_core.arrays.state import State

TICK = 15 * 60_000
FEWEST_ROWS = 1000  # on a quiet site, a tick lasts until the quarter of an hour that has these
_ROWS, _ENDS = range(2)


class Ticks:
    def __init__(self) -> None:
        self._open = np.zeros(2, np.int64)

    def take(self, rows: Records) -> tuple[int, int | None]:
        """How many of the rows belong to the open tick, and its end if another row follows."""
        taken = _take(self._open, rows)
        return taken, int(self._open[_ENDS]) if taken < len(rows) else None

    def snapshot(self) -> State:
        return {"open": self._open.copy()}

    def restore(self, state: State) -> None:
        self._open[:] = state["open"]


@loop
def _take(tick: Ints, rows: Records) -> int:
    for i, row in enumerate(rows):
        if tick[_ROWS] < FEWEST_ROWS:
            tick[_ROWS] += 1
            tick[_ENDS] = (row["ts"] // TICK + 1) * TICK
        elif row["ts"] >= tick[_ENDS]:
            tick[_ROWS] = 0
            return i
    return len(rows)
