"""The models' time, and when periodic work falls due: on rows alone, wherever batches are cut."""

import numpy as np

from clicktide_core.arrays.kernels import Bools, Ints, Records, loop
from clicktide_core.arrays.state import State
from clicktide_core.audience.units import HOUR
from clicktide_core.events import VIEW

# A round steps W and remakes the segments. One falls due when the views have grown by a share that
# goes from a half to a quarter, within these bounds,
_FEWEST_VIEWS, _FEW_VIEWS, _MOST_VIEWS = 250, 60_000, 200_000
# and on a quiet site after this long, once half as many have come.
_LONGEST_WAIT, _VIEWS_WORTH_A_ROUND = 12 * HOUR, 10_000
# Time may go back during the first rows, which are often a test that is stamped now.
_ROWS_ON_TRIAL = 3

_CLOCK = np.dtype(
    [
        (name, "i8")
        for name in ("now", "as_of", "rows", "untidy", "views", "round_views", "round_time")
    ]
)


class Schedule:
    def __init__(self, tidy_every: int) -> None:
        self._tidy_every = tidy_every
        self._clock = np.zeros(1, _CLOCK)
        self._clock["as_of"] = -1

    @property
    def now(self) -> int:
        return int(self._clock["now"][0])

    @property
    def as_of(self) -> int | None:
        newest = int(self._clock["as_of"][0])
        return newest if newest >= 0 else None

    def advance(self, now: int) -> None:
        if self._clock["rows"][0] >= _ROWS_ON_TRIAL:
            self._clock["now"] = max(self.now, now)

    def take(self, rows: Records, learned: Bools) -> tuple[Ints, bool, int | None]:
        """Pass rows up to the next periodic work.

        Returns the time at each, whether tidying is due after them, and if a round of
        segmentation is, the time since the last one.
        """
        times = np.empty(min(len(rows), self._tidy_every), np.int64)
        taken, tidy, elapsed = _take(self._clock, rows, learned, self._tidy_every, times)
        return times[:taken], tidy, elapsed if elapsed >= 0 else None

    def snapshot(self) -> State:
        return {"clock": self._clock.copy()}

    def restore(self, state: State) -> None:
        self._clock = state["clock"].copy()


@loop
def _take(
    clocks: Records, rows: Records, learned: Bools, tidy_every: int, times: Ints
) -> tuple[int, bool, int]:
    clock = clocks[0]
    growth = clock["round_views"] // (2 if clock["round_views"] < _FEW_VIEWS else 4)
    wanted = min(max(growth, _FEWEST_VIEWS), _MOST_VIEWS)
    enough = max(wanted // 2, _VIEWS_WORTH_A_ROUND)
    for i in range(len(times)):
        on_trial = clock["rows"] < _ROWS_ON_TRIAL
        times[i] = rows[i]["ts"] if on_trial else max(clock["now"], rows[i]["ts"])
        if not learned[i]:
            continue
        clock["now"] = times[i]
        clock["as_of"] = times[i] if on_trial else max(clock["as_of"], rows[i]["ts"])
        clock["rows"] += 1
        if on_trial or clock["views"] == 0:
            clock["round_time"] = times[i]
        clock["untidy"] += 1
        clock["views"] += rows[i]["kind"] == VIEW
        views, elapsed = clock["views"] - clock["round_views"], times[i] - clock["round_time"]
        due = views >= wanted or (views >= enough and elapsed >= _LONGEST_WAIT)
        tidy = clock["untidy"] >= tidy_every
        if due:
            clock["round_views"], clock["round_time"] = clock["views"], times[i]
        if tidy:
            clock["untidy"] = 0
        if due or tidy:
            return i + 1, tidy, elapsed if due else -1
    return len(times), False, -1
