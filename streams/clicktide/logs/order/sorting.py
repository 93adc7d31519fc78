"""Puts a log in the order of `Events.sorted`, in bounded memory.

The log is cut into blocks, each with a bound that none of its rows precedes. Blocks are loaded in
the order of their bounds, and whatever precedes the next bound is passed on. While a log comes
about in order, its chunks are the blocks. After that, blocks are cut from sorted runs. Those that
do not fit in memory wait on disk.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from clicktide.logs.order.spill import Spill, size_of, standalone
from clicktide_core.arrays.names import NameBook
from clicktide_core.events import EventLog, Events

RUN_BYTES = 128 << 20
BLOCK_ROWS = 8_192
BATCH_ROWS = 32_768
_END = 1 << 62, 0


def _order(rows: Any) -> Any:
    """Of one row, or of each of several."""
    return rows["ts"] * 8 + rows["kind"]


class Sorter:
    """Rows of equal time and kind keep the order in which they were added."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._blocks: list[tuple[int, Callable[[], Events]]] = []
        self._run, self._names, self._run_bytes = EventLog(), NameBook(), 0
        self._held_bytes = 0
        self._reached = [0, 0]  # by nearly all rows of the last two chunks; empty once out of order
        self.share_merged = 0.0

    def add(self, events: Events) -> None:
        if not len(events):
            return
        order = _order(events.rows)
        if self._reached and order.min() >= self._reached[0] and len(events) <= 4 * BATCH_ROWS:
            most = len(order) * 99 // 100
            self._reached = [self._reached[1], int(np.partition(order, most)[most]) - 7]
            self._held_bytes += size_of(events)
            spilled = self._held_bytes > RUN_BYTES // 2
            self._blocks.append(
                (int(order.min()), self._spill.write(events) if spilled else lambda: events)
            )
            return
        self._reached = []
        self._run.extend([events])
        self._names.add(events.names)
        self._run_bytes += size_of(events)
        if self._run_bytes > RUN_BYTES:
            self._end_run(spill=True)

    def add_unread(self, earliest: int, load: Callable[[], Events]) -> None:
        """Add a block to be read when it is due. It has no time before `earliest`."""
        self._end_run(spill=True)
        self._blocks.append((earliest * 8, load))

    def merged(self) -> Iterator[Events]:
        self._end_run(spill=False)
        queue = sorted((bound, number) for number, (bound, _) in enumerate(self._blocks))
        loaders = {number: load for number, (_, load) in enumerate(self._blocks)}
        self._blocks = []
        pending: dict[int, Events] = {}
        loaded = 0
        for done, (_, number) in enumerate(queue, 1):
            events = loaders.pop(number)()
            loaded += len(events)
            if pending.keys() == {number - 1} and len(pending[number - 1]) < len(events):
                events = Events.concat([pending.pop(number - 1), events])  # one sort for both
            if len(events):
                pending[number] = events.sorted()
            if loaded >= BATCH_ROWS // 4 or done == len(queue):
                loaded, self.share_merged = 0, done / len(queue)
                if due := _take_before(pending, *(queue[done] if done < len(queue) else _END)):
                    yield from _batches(due[0] if len(due) == 1 else Events.concat(due).sorted())

    def _end_run(self, spill: bool) -> None:
        if not self._run_bytes:
            return
        run, names = self._run.events.sorted(), self._names
        self._run, self._names, self._run_bytes = EventLog(), NameBook(), 0
        size = BLOCK_ROWS if spill else BATCH_ROWS
        for start in range(0, len(run), size):
            block = run[start : start + size]
            load = partial(standalone, block, names)
            self._blocks.append(
                (int(_order(block.rows[0])), self._spill.write(load()) if spill else load)
            )


def _take_before(pending: dict[int, Events], bound: int, block: int) -> list[Events]:
    """Remove and return the rows that precede the next block, whose number settles ties."""
    due = []
    for number, events in sorted(pending.items()):
        limit = bound + (number < block)
        if not (cut := bisect_left(events.rows, limit, key=_order)):
            continue
        due.append(events[:cut])
        rest = pending[number] = events[cut:]
        if not len(rest):
            del pending[number]
        elif 50 * len(rest) < cut:  # a few rows must not keep their whole block in memory
            pending[number] = rest.compact()
    return due


def _batches(events: Events) -> Iterator[Events]:
    if len(events) <= 2 * BATCH_ROWS:
        yield events
        return
    for start in range(0, len(events), BATCH_ROWS):
        yield events[start : start + BATCH_ROWS].compact()
