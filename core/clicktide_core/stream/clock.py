"""The stream's clock, which a shard works out from its sources' marks.

- `clock` closes windows. It is the slowest source's clock. A quiet source counts as having reached
  the time at which the leading source stood `quiet_after` ago, because history that is being
  published covers hours in a moment and need not reach every partition at once.
- `frontier` releases rows. On a live stream it leaves out the sources that are caught up, so rows
  pass at once. History waits for `clock`, until every source is quiet.
- When every source is quiet, time moves on at the pace of the wall times in the marks.
- A source that says nothing holds both back.
- One or two events may be strays. They start the clock, so that they settle, but they make nothing
  late, and the clock starts again when a third comes.
"""

from bisect import bisect_right
from itertools import compress

import msgspec

from clicktide_core.arrays.state import State
from clicktide_core.stream.intake import FEWEST_TIMES
from clicktide_core.stream.messages import FOREVER, UNKNOWN, Mark
from clicktide_core.stream.windows import StreamSettings, millis


class StreamClock:
    def __init__(self, settings: StreamSettings) -> None:
        self._lateness = millis(settings.lateness)
        self._quiet_after = millis(settings.quiet_after)
        self.marks: dict[str, Mark] = {}
        self.clock = UNKNOWN
        self.frontier = UNKNOWN
        self.wall = 0
        self._heard_until = 0  # the wall time up to which every source has spoken
        self._replayed = UNKNOWN  # how far a replay, which has no wall times, took the clock
        self._leads = [[0, UNKNOWN]]  # recent wall times, with the leading event time at each

    @property
    def newest(self) -> int:
        """The latest time that a released row can believably have."""
        return self.wall if self._is_live else max(self._lead, self.clock)

    @property
    def is_tentative(self) -> bool:
        return sum(len(mark.recent) for mark in self.marks.values()) in range(1, FEWEST_TIMES)

    @property
    def _lead(self) -> int:
        return self._leads[-1][1]

    @property
    def _is_live(self) -> bool:
        return self._lead >= self.wall - self._lateness

    def observe(self, mark: Mark) -> None:
        was_quiet = all(map(self._is_quiet, self.marks.values()))
        was_tentative = self.is_tentative
        self.marks[mark.source] = mark
        if was_tentative and not self.is_tentative:
            self.clock, self._leads = self._replayed, [[0, self._replayed]]
        if not mark.wall:
            self._replayed = mark.clock
        self.wall = max(self.wall, mark.wall)
        self.marks = {name: self.marks[name] for name in mark.roster if name in self.marks}
        if len(self.marks) < len(mark.roster):
            self.frontier = self.clock
            return

        marks = list(self.marks.values())
        quiet = list(map(self._is_quiet, marks))
        all_quiet = all(quiet)
        heard_until = min(each.wall for each in marks)
        lead = self._lead
        if was_quiet and all_quiet and lead != UNKNOWN and self._heard_until:
            lead = min(lead + max(heard_until - self._heard_until, 0), self.wall)
        self._heard_until = heard_until
        self._record_lead(max(lead, self._leading_time(marks, quiet)))

        reached = [self._reached(m) if q else m.clock for m, q in zip(marks, quiet, strict=True)]
        self.clock = max(self.clock, min(reached))
        may_pass = all_quiet or self._is_live
        holding = (
            time
            for each, time in zip(marks, reached, strict=True)
            if not (may_pass and each.caught_up and each.wall > self.wall - self._quiet_after)
        )
        self.frontier = max(self.clock, min(holding, default=FOREVER))

    def _is_quiet(self, mark: Mark) -> bool:
        """Caught up, with nothing new for a while or only what is too late."""
        only_late = max(mark.recent[-FEWEST_TIMES:], default=FOREVER) < self.clock - self._lateness
        return mark.caught_up and (only_late or mark.wall - mark.busy_at >= self._quiet_after)

    def _leading_time(self, marks: list[Mark], quiet: list[bool]) -> int:
        """The newest believable event time. A median lags, so quiet sources' last events count."""
        lead = max(mark.clock for mark in marks)
        tails = [mark.recent for mark in compress(marks, quiet) if mark.recent]
        for tail in tails:
            if len(tail) >= FEWEST_TIMES:
                lead = max(lead, min(tail[-FEWEST_TIMES:]))
        times = sorted(time for tail in tails if max(tail) > lead for time in tail)
        if lead == UNKNOWN and all(quiet) and times:
            lead = times[(len(times) - 1) // 2]
        for time in times:
            if lead != UNKNOWN and lead < time <= lead + self._lateness:
                lead = time
        return lead

    def _record_lead(self, lead: int) -> None:
        # Wall times are rounded up to a few steps of `quiet_after`, to keep the list short.
        step = max(self._quiet_after // 16, 1)
        wall = -(-self.wall // step) * step
        if self._leads[-1][0] == wall:
            self._leads[-1][1] = lead
        else:
            self._leads = [*self._leads[-63:], [wall, lead]]

    def _reached(self, mark: Mark) -> int:
        """The time that a quiet source counts as having reached."""
        earlier = bisect_right(self._leads, mark.wall - self._quiet_after, key=lambda pair: pair[0])
        return max(mark.clock, self._leads[earlier - 1][1] if earlier else UNKNOWN)

    def snapshot(self) -> State:
        return {
            "marks": msgspec.to_builtins(self.marks),
            "times": [self.clock, self.frontier, self.wall, self._heard_until],
            "replayed": self._replayed,
            "leads": [list(pair) for pair in self._leads],
        }

    def restore(self, state: State) -> None:
        self.marks = msgspec.convert(state["marks"], dict[str, Mark])
        self.clock, self.frontier, self.wall, self._heard_until = state["times"]
        self._replayed = state["replayed"]
        self._leads = [list(pair) for pair in state["leads"]]
