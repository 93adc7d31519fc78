"""Puts a log in the order of `Events.sorted`, in bounded memory.

The log is cut into blocks, each with a bound that none of its rows precedes. Blocks are loaded in
the order of their bounds, and whatever precedes the next bound is passed on. Blocks come from
sorted runs, all but the last of which wait on disk, or straight from a file that is about in order.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

import msgspec
import numpy as np

from clicktide.errors import UserError
from clicktide_core.arrays.kernels import Ints
from clicktide_core.arrays.names import NameBook
from clicktide_core.events import EventLog, Events

RUN_BYTES = 128 << 20
BLOCK_ROWS = 8_192
BATCH_ROWS = 32_768
_END = np.iinfo(np.int64).max, 0


def order_of(events: Events) -> Ints:
    return events.rows["ts"] * 8 + events.rows["kind"]  # type: ignore[no-any-return]


class Sorter:
    """Rows of equal time and kind keep the order in which they were added."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, Callable[[], Events]]] = []
        self._run, self._names, self._run_bytes = EventLog(), NameBook(), 0
        self._spill: IO[bytes] | None = None
        self.share_merged = 0.0

    def close(self) -> None:
        if self._spill:
            self._spill.close()

    def add(self, events: Events) -> None:
        self._run.extend([events])
        self._names.add(events.names)
        arrays = events.rows, events.links, events.pool, events.features, events.names.text
        self._run_bytes += sum(array.nbytes for array in arrays)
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
        pending: dict[int, tuple[Events, Ints]] = {}
        loaded = 0
        for done, (_, number) in enumerate(queue, 1):
            events = loaders.pop(number)().sorted()
            pending[number] = events, order_of(events)
            loaded += len(events)
            if loaded >= BATCH_ROWS // 2 or done == len(queue):
                loaded, self.share_merged = 0, done / len(queue)
                if due := _take_before(pending, *(queue[done] if done < len(queue) else _END)):
                    yield from _batches(due[0] if len(due) == 1 else Events.concat(due).sorted())

    def _end_run(self, spill: bool) -> None:
        run, names = self._run.events.sorted(), self._names
        self._run, self._names, self._run_bytes = EventLog(), NameBook(), 0
        size = BLOCK_ROWS if spill or self._spill else BATCH_ROWS
        for start in range(0, len(run), size):
            block = run[start : start + size]
            load = partial(_standalone, block, names)
            self._blocks.append(
                (int(order_of(block[:1])[0]), self._write(load()) if spill else load)
            )

    def _write(self, block: Events) -> Callable[[], Events]:
        data = msgspec.msgpack.encode(block.to_state())
        try:
            # The file has no name, so it goes with the process however that ends.
            spill = self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
            start = spill.tell()
            spill.write(data)
            spill.flush()
        except OSError as error:
            raise UserError(
                f"cannot sort the log in {tempfile.gettempdir()}: {error.strerror};"
                " set TMPDIR to a folder with more room"
            ) from None
        return partial(_read_block, spill, start, len(data))


def _take_before(pending: dict[int, tuple[Events, Ints]], bound: int, block: int) -> list[Events]:
    """Remove and return the rows that precede the next block, whose number settles ties."""
    due = []
    for number, (events, order) in sorted(pending.items()):
        cut = np.searchsorted(order, bound, "right" if number < block else "left")
        if cut:
            due.append(events[:cut])
            pending[number] = events[cut:], order[cut:]
        if cut == len(events):
            del pending[number]
    return due


def _read_block(spill: IO[bytes], start: int, size: int) -> Events:
    spill.seek(start)
    return Events.from_state(msgspec.msgpack.decode(spill.read(size)))


def _standalone(block: Events, names: NameBook) -> Events:
    copy = Events.concat([block])
    return replace(copy, names=names.select(copy.keys()))


def _batches(events: Events) -> Iterator[Events]:
    if len(events) <= 2 * BATCH_ROWS:
        yield events
        return
    for start in range(0, len(events), BATCH_ROWS):
        yield events[start : start + BATCH_ROWS].compact()
