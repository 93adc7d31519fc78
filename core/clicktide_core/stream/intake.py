"""The first stage: keeps one source's clock, and routes its decoded events to the shards."""

import numpy as np

from clicktide_core.arrays.kernels import Ints, Records, kernel
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.state import State
from clicktide_core.events import CLICK, COPY, ITEM, LATE, Events
from clicktide_core.stream.messages import UNKNOWN, Mark, ShardBatch
from clicktide_core.stream.seen import Seen
from clicktide_core.stream.windows import StreamSettings, millis

MEDIAN_OF = 31  # a burst of up to 15 wild times cannot move the clock
FEWEST_TIMES = 3  # the least from which a median can leave one wild time out


class Intake:
    """Events that are `seen` are in the state that the app started from, and are left out."""

    def __init__(self, settings: StreamSettings, source: str, seen: Seen | None = None) -> None:
        self._settings = settings
        self._seen = seen
        self._source = source
        self._clock = UNKNOWN
        self._recent: Ints = np.zeros(0, np.int64)
        self._busy_at = 0
        self.records = 0

    @property
    def clock(self) -> int:
        return self._clock

    def step(
        self,
        events: Events,
        *,
        rejected: int,
        roster: tuple[str, ...],
        offset: int,
        caught_up: bool,
        wall: int,
    ) -> list[ShardBatch]:
        """One batch for each shard, from events in their order of arrival. With none, a tick."""
        times = np.concatenate([self._recent, np.minimum(events.rows["ts"], wall)])
        # Records that are stuck in the past must not keep a source from counting as quiet.
        if len(events) and events.rows["ts"].max() > self._clock:
            self._busy_at = wall
        self._clock = _flag_late(events.rows, times, self._clock, millis(self._settings.lateness))
        self._recent = times[-MEDIAN_OF:]
        if self._seen and (covered := self._seen.covers(events.rows)).any():
            events = events[~covered].compact()
        self.records += len(events) + rejected
        mark = Mark(
            source=self._source,
            roster=roster,
            clock=self._clock,
            recent=tuple(self._recent.tolist()),
            caught_up=caught_up,
            wall=wall,
            busy_at=self._busy_at,
            offset=offset,
            records=self.records,
        )
        return route(events, mark, rejected, self._settings.shards)

    def snapshot(self) -> State:
        """Plain JSON values, few enough to write at every commit."""
        return {
            "clock": self._clock,
            "recent": self._recent.tolist(),
            "busy_at": self._busy_at,
            "records": self.records,
        }

    def restore(self, state: State) -> None:
        self._clock, self._busy_at, self.records = (
            state["clock"],
            state["busy_at"],
            state["records"],
        )
        self._recent = np.array(state["recent"], np.int64)


def route(events: Events, mark: Mark, rejected: int, shards: int) -> list[ShardBatch]:
    """Split by user. A click that names a view goes to every shard, since its user may differ."""
    if shards == 1 or not len(events):
        return [ShardBatch(mark, events, rejected if shard == 0 else 0) for shard in range(shards)]
    homes = _homes(events.rows, shards)
    everywhere = (events.rows["kind"] == CLICK) & (events.rows["ref"] != NONE)
    batches = []
    for shard in range(shards):
        chosen = np.flatnonzero((homes == shard) | everywhere)
        part = events[chosen].compact()
        part.rows["flags"][homes[chosen] != shard] |= COPY
        batches.append(ShardBatch(mark, part, rejected if shard == 0 else 0))
    return batches


@kernel
def _homes(rows: Records, shards: int) -> Ints:
    homes = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        if row["kind"] == ITEM:
            key = row["item"]
        elif row["user"] != NONE:
            key = row["user"]
        else:
            key = row["id"] if row["id"] != NONE else row["origin"]
        homes[i] = mix(key, shards) % shards
    return homes


@kernel
def _flag_late(rows: Records, times: Ints, clock: int, lateness: int) -> int:
    """Run the clock (a rolling median's running maximum) over `times`, which end with `rows`."""
    known = len(times) - len(rows)
    window = np.empty(MEDIAN_OF, np.int64)  # kept sorted
    for i in range(len(times)):
        size = min(i + 1, MEDIAN_OF)
        hole = i if i < MEDIAN_OF else np.searchsorted(window, times[i - MEDIAN_OF])
        while hole + 1 < size and window[hole + 1] < times[i]:
            window[hole] = window[hole + 1]
            hole += 1
        while hole > 0 and window[hole - 1] > times[i]:
            window[hole] = window[hole - 1]
            hole -= 1
        window[hole] = times[i]
        if i >= known:
            if rows[i - known]["ts"] < clock - lateness:
                rows[i - known]["flags"] |= LATE
            if size >= FEWEST_TIMES:
                # Of the first few times, the highest three are never believed by themselves.
                clock = max(clock, window[min((size - 1) // 2, max(size - 4, 0))])
    return clock
