"""The second stage: holds what grows with traffic, and sends the learner rows that stand alone."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from clicktide_core.arrays.kernels import Bools, Ints, Records, kernel
from clicktide_core.arrays.keys import mix
from clicktide_core.arrays.names import NameBook, Names
from clicktide_core.arrays.state import State, StateMismatchError
from clicktide_core.events import CLICK, COPY, ITEM, PAGE, USER, VIEW, Events
from clicktide_core.stream.clock import StreamClock
from clicktide_core.stream.gate import ACCEPTED, REDELIVERED, TOO_LATE, Gate
from clicktide_core.stream.join import Join
from clicktide_core.stream.messages import FOREVER, UNKNOWN, LearnerBatch, Progress, ShardBatch
from clicktide_core.stream.reorder import Reorder
from clicktide_core.stream.triplets import Triplets
from clicktide_core.stream.windows import StreamSettings, millis

_COUNT_OF_KIND = {USER: "user_events", ITEM: "item_events", VIEW: "views", CLICK: "clicks"}


@dataclass(frozen=True, slots=True)
class ShardOutput:
    learner: LearnerBatch
    triplets: (
        Records  # settled TRIPLET records; `Shard.names_in` has their text until the next step
    )
    late: Ints  # the `origin` of each late record of the batch


class Shard:
    def __init__(self, settings: StreamSettings, number: int = 0) -> None:
        self._settings = settings
        self._number = number
        self._time = StreamClock(settings)
        self._gate = Gate(settings)
        self._held = Reorder()
        self._join = Join(settings)
        self._triplets = Triplets(settings)
        self._names = NameBook()
        self._counts: Counter[str] = Counter()
        self._tidied_at = 0

    @property
    def sizes(self) -> dict[str, int]:
        """How many entries each part of the state has."""
        return {
            "event_ids": len(self._gate),
            "held_rows": len(self._held),
            "open_impressions": len(self._join),
            "open_views": len(self._triplets),
            "names": len(self._names),
        }

    def step(self, batch: ShardBatch) -> ShardOutput:
        self._tidy()
        late = self._admit(batch)
        self._time.observe(batch.mark)
        parts = self._take_in(self._held.release(self._time.frontier))
        closed = self._join.close(self._time.clock)
        for clicks in closed.moved_clicks:
            self._triplets.add_clicks(clicks)
        triplets = self._triplets.settle(self._time.clock)
        progress = Progress(
            shard=self._number,
            clock=self._time.clock,
            frontier=self._time.frontier,
            wall=self._time.wall,
            counts={**self._counts, **self._triplets.counts},
            positions={name: (m.offset, m.records) for name, m in self._time.marks.items()},
            orphan_times=closed.orphan_times.tolist(),
            orphan_changes=closed.orphan_changes.tolist(),
        )
        rows = self._for_learner([*parts, *closed.pages])
        return ShardOutput(LearnerBatch(progress, rows), triplets, late)

    def names_in(self, triplets: Records) -> Names:
        return self._names.select(np.concatenate([triplets["user"], triplets["item"]]))

    def _admit(self, batch: ShardBatch) -> Ints:
        """Hold the accepted events, count the others, and return the origins of the late ones."""
        self._counts["rejected"] += batch.rejected
        events = batch.events
        if not len(events):
            return np.zeros(0, np.int64)
        clock = UNKNOWN if self._time.is_tentative else self._time.clock
        verdicts = self._gate.judge(events.rows, clock)
        own = events.rows["flags"] & COPY == 0
        late: Ints = events.rows["origin"][own & (verdicts == TOO_LATE)]
        self._counts["late"] += len(late)
        self._counts["duplicates"] += int(np.count_nonzero(own & (verdicts == REDELIVERED)))
        self._names.add(events.names, used=int(events.rows["ts"].max()))
        events = replace(events, names=Names())
        self._held.add(events[verdicts == ACCEPTED] if verdicts.any() else events)
        return late

    def _take_in(self, events: Events) -> list[Events]:
        if not len(events):
            return []
        kinds = events.rows["kind"].copy()
        counts = np.bincount(kinds[events.rows["flags"] & COPY == 0], minlength=CLICK + 1)
        self._counts.update({name: int(counts[kind]) for kind, name in _COUNT_OF_KIND.items()})
        clicks = self._join.add(events[kinds == VIEW], events[kinds == CLICK].rows).sorted()
        self._triplets.add_views(events)
        self._triplets.add_clicks(clicks)
        return [events[kinds != CLICK], clicks]

    def _for_learner(self, parts: list[Events]) -> Events:
        events = Events.concat(parts).sorted()
        if self._settings.view_sample < 1:
            events = events[_sample(events.rows, self._settings.view_sample)]
        if self._time.frontier == FOREVER:
            # A row from the far future is counted, but must not move the models' time.
            events.rows["ts"] = np.minimum(events.rows["ts"], self._time.newest)
        return replace(events, names=self._names.select(events.keys(users=False)))

    def _tidy(self) -> None:
        self._join.drop_closed()
        clock = self._time.clock
        if abs(clock - self._tidied_at) >= millis(self._settings.dedup_window) // 4:
            self._tidied_at = clock
            self._gate.forget(clock)
            self._names.forget(used_before=clock - self._settings.triplet_closes_after)

    def _fixed_settings(self) -> State:
        """The settings that the stored windows and routes were made under."""
        windows = "click_window", "dedup_window", "lateness"
        return {
            "shards": self._settings.shards,
            **{name: f"{millis(getattr(self._settings, name)) / 1000:.15g}s" for name in windows},
        }

    def snapshot(self) -> State:
        return {
            "settings": self._fixed_settings(),
            "time": self._time.snapshot(),
            "gate": self._gate.snapshot(),
            "held": self._held.snapshot(),
            "join": self._join.snapshot(),
            "triplets": self._triplets.snapshot(),
            "names": self._names.snapshot(),
            "counts": dict(self._counts),
            "tidied_at": self._tidied_at,
        }

    def restore(self, state: State) -> None:
        for name, value in self._fixed_settings().items():
            if (stored := state["settings"][name]) != value:
                raise StateMismatchError(f"the stored state has {name} = {stored}, not {value}")
        self._time.restore(state["time"])
        self._gate.restore(state["gate"])
        self._held.restore(state["held"])
        self._join.restore(state["join"])
        self._triplets.restore(state["triplets"])
        self._names.restore(state["names"])
        self._counts, self._tidied_at = Counter(state["counts"]), state["tidied_at"]


@kernel
def _sample(rows: Records, share: float) -> Bools:
    """Keep a share of the views, each with its pages, and weight them up."""
    kept = np.ones(len(rows), np.bool_)
    for i, row in enumerate(rows):
        if row["kind"] == VIEW or row["kind"] == PAGE:
            draw = mix(mix(row["id"], row["origin"]), row["ts"] - row["delay"]) & 0xFFFFFF
            kept[i] = draw < share * 0x1000000
            row["weight"] /= share
    return kept
