"""The app's counts and progress, put together from what each shard last said."""

from collections import Counter

import msgspec
import numpy as np

from clicktide_core.arrays.kernels import Ints
from clicktide_core.arrays.state import State
from clicktide_core.stream.messages import UNKNOWN, Progress
from clicktide_core.stream.windows import StreamSettings, millis

COUNTS = (
    "views",
    "clicks",
    "duplicates",
    "rejected",
    "late",
    "orphan_clicks",
    "triplets",
    "clicked_triplets",
)
# Every record of the input ends in exactly one of these.
_FATES = ("views", "clicks", "user_events", "item_events", "duplicates", "rejected", "late")


class Tally:
    def __init__(self, settings: StreamSettings) -> None:
        self._shards = settings.shards
        self._quiet_after = millis(settings.quiet_after)
        self._latest: dict[int, Progress] = {}
        # Of every source there has been, since the counts keep the records of former ones.
        self._positions: dict[str, tuple[int, int]] = {}
        self._orphans = 0
        self._orphans_to_come: Ints = np.zeros((2, 0), np.int64)  # times and changes

    def observe(self, progress: Progress) -> None:
        self._latest[progress.shard] = msgspec.structs.replace(
            progress, positions={}, orphan_times=[], orphan_changes=[]
        )
        for source, position in progress.positions.items():
            known = self._positions.setdefault(source, position)
            if position[::-1] > known[::-1]:  # records rise even where a topic was made anew
                self._positions[source] = position
        # Two shards' changes for one click cancel, so they wait until every shard is past them.
        new = np.array([progress.orphan_times, progress.orphan_changes], np.int64)
        waiting = np.concatenate([self._orphans_to_come, new], axis=1)
        due = waiting[0] < self.clock
        self._orphans += int(waiting[1, due].sum())
        self._orphans_to_come = waiting[:, ~due]

    @property
    def _all_shards(self) -> list[Progress]:
        return list(self._latest.values()) if len(self._latest) == self._shards else []

    @property
    def clock(self) -> int:
        return min((shard.clock for shard in self._all_shards), default=UNKNOWN)

    @property
    def frontier(self) -> int:
        """Every row before this time has arrived. A silent shard is no longer caught up."""
        shards = self._all_shards
        heard_since = max((shard.wall for shard in shards), default=0) - self._quiet_after
        return min(
            (shard.frontier if shard.wall >= heard_since else shard.clock for shard in shards),
            default=UNKNOWN,
        )

    @property
    def totals(self) -> Counter[str]:
        """`counts`, with `user_events` and `item_events` too."""
        totals = Counter(orphan_clicks=max(self._orphans, 0))
        for shard in self._latest.values():
            totals.update(shard.counts)
        return totals

    @property
    def counts(self) -> dict[str, int]:
        totals = self.totals
        return {name: totals[name] for name in COUNTS}

    @property
    def offsets(self) -> dict[str, int]:
        """Each source's next offset, as the shard that is furthest on has heard it."""
        return {source: offset for source, (offset, _) in self._positions.items()}

    @property
    def in_flight(self) -> int:
        """The records before `offsets` that have yet to reach the counts."""
        totals = self.totals
        taken = sum(records for _, records in self._positions.values())
        return max(taken - sum(totals[fate] for fate in _FATES), 0)

    def snapshot(self) -> State:
        return {
            "latest": msgspec.to_builtins(list(self._latest.values())),
            "positions": dict(self._positions),
            "orphans": self._orphans,
            "orphans_to_come": self._orphans_to_come.copy(),
        }

    def restore(self, state: State) -> None:
        self._latest = {
            each.shard: each for each in msgspec.convert(state["latest"], list[Progress])
        }
        self._positions = msgspec.convert(state["positions"], dict[str, tuple[int, int]])
        self._orphans, self._orphans_to_come = state["orphans"], state["orphans_to_come"].copy()
