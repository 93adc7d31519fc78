"""A log: files or frames of events, in order of time."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from copy import copy
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from clicktide.errors import UserError
from clicktide.logs import times
from clicktide.logs.decode import Decoded, Decoder, Fault
from clicktide.logs.in_order import unread_blocks
from clicktide.logs.item_changes import ItemChanges
from clicktide.logs.layout import Layout, log_layout, side_layout
from clicktide.logs.sealed import Record, seal, to_records
from clicktide.logs.settings import MAX_RECORD_BYTES, InputSettings
from clicktide.logs.sorting import Sorter
from clicktide.logs.sources import LINE_BITS, Source, is_frame
from clicktide.logs.table import TableReader
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Ints
from clicktide_core.arrays.names import Names
from clicktide_core.events import Events, blank_rows

FAULTS_KEPT = 100
PROFILES_LEAD = 1_000
"""Tables of users and items start this long before the log, and each chunk is a millisecond later:
the pipeline holds events of one time together, and millions of them would fill its memory."""


class Log:
    """`paths`, `users` and `items` are files, or polars or pandas frames.

    `progress` is called with the name of a stage and the share of it that is done. `rejected` and
    `faults` start anew with each pass, and are complete at its end.
    """

    def __init__(
        self,
        paths: Any,
        settings: InputSettings,
        users: Any = None,
        items: Any = None,
        user_names: bool = False,
        id_names: bool = False,
        progress: Callable[[str, float], None] | None = None,
    ) -> None:
        given = [paths] if isinstance(paths, str | os.PathLike) or is_frame(paths) else paths
        self.settings = settings
        self.logs = [Source(path, number, settings.format) for number, path in enumerate(given)]
        self.sources = list(self.logs)
        self.layouts: dict[Source, Layout] = {}
        self.unused_columns: list[str] = []
        for source in self.logs:
            if source.format != "jsonl":
                schema = source.schema()
                self._note_layout(source, schema.names, log_layout(source.name, schema, settings))
        for role, table in (("user", users), ("item", items)):
            if table is not None:
                source = Source(table, len(self.sources), None)
                if source.format == "jsonl":
                    raise UserError(f"{source.name} is not a table; give {role} events as a log")
                self.sources.append(source)
                schema = source.schema()
                self._note_layout(
                    source, schema.names, side_layout(source.name, schema, role, settings)
                )
        self.progress = progress or (lambda stage, share: None)
        self._named = user_names, id_names
        self.rejected = 0
        self.faults: list[Fault] = []

    def _note_layout(self, source: Source, columns: Sequence[str], layout: Layout) -> None:
        self.layouts[source] = layout
        known = {*layout.used, *self.unused_columns}
        self.unused_columns += [column for column in columns if column not in known]

    def where(self, origin: int) -> str:
        """The file and line of a row or a fault."""
        return self.sources[origin >> LINE_BITS].where(origin)

    def batches(self) -> Iterator[Events]:
        """The good events, as `Events.sorted` orders them and otherwise by file and line."""
        return _Pass(self, *self._named, sealing=False).sorted()

    def records(self) -> Iterator[list[Record]]:
        """The log for Kafka. Bad lines and rows are there too, for the worker to reject."""
        return map(to_records, _Pass(self, True, True, sealing=True).sorted())


class _Pass:
    """One reading of a log. When `sealing`, JSON lines and faults become sealed records."""

    def __init__(self, log: Log, user_names: bool, id_names: bool, sealing: bool) -> None:
        self._log, self._sealing = log, sealing
        self._user_names, self._id_names = user_names, id_names
        self._now = times.wall_clock()
        self._labels: Counter[str] = Counter()
        self._bad: list[bytes] = []  # sealed at the time of whichever batch comes next
        log.rejected, log.faults = 0, []

    def sorted(self) -> Iterator[Events]:
        changes = ItemChanges()
        with closing(Sorter()) as sorter:
            self._fill(sorter)
            merged = sorter.merged()
            first = next(merged, Events())
            now = int(first.rows["ts"][0]) if len(first) else self._now
            profiles = self._profiles(now) if len(first) else ()
            for events in chain(profiles, [first], merged):
                self._log.progress("Processing", sorter.share_merged)
                if len(events := changes.only(events)):
                    yield from self._flush_bad(int(events.rows["ts"][0]))
                    now = int(events.rows["ts"][-1])
                    yield events
            yield from self._flush_bad(now)

    def _fill(self, sorter: Sorter) -> None:
        total, done = sum(source.size for source in self._log.logs) or 1, 0
        for source in self._log.logs:
            layout = self._log.layouts.get(source)
            source = copy(source)  # how far it has been read belongs to this pass
            chunks = self._table(source, layout) if layout else self._lines(source)
            if layout and (blocks := unread_blocks(source, layout, chunks, self._now)):
                for earliest, load in blocks:
                    sorter.add_unread(earliest, load)
            else:
                for events in chunks:
                    sorter.add(events)
                    self._log.progress("Reading", (done + source.share_read * source.size) / total)
            done += source.size

    def _lines(self, source: Source) -> Iterator[Events]:
        decoder = Decoder(
            self._log.settings, self._user_names, self._id_names and not self._sealing
        )
        for lines, origins in source.lines():
            decoded = decoder.decode(lines, origins, self._now)
            self._count(decoded.faults)
            yield self._sealed(lines, origins, decoded) if self._sealing else decoded.events

    def _sealed(self, lines: list[bytes], origins: Ints, decoded: Decoded) -> Events:
        """A bad line takes the place in time of the good one before it, or else of the next."""
        rows = decoded.events.rows
        for fault in decoded.faults:
            if len(lines[at := np.searchsorted(origins, fault.origin)]) > MAX_RECORD_BYTES:
                lines[at] = self._stand_in(fault)
        if not len(rows):
            self._bad += lines
            return Events()
        nearest = np.maximum(np.searchsorted(rows["origin"], origins, "right") - 1, 0)
        return seal(lines, raw(rows)[nearest].view(rows.dtype), decoded.events.names)

    def _table(self, source: Source, layout: Layout) -> Iterator[Events]:
        label = source.label()
        self._labels[label] += 1  # a file that is given twice counts twice, here and in Kafka
        reader = TableReader(
            source,
            layout,
            self._log.settings,
            label=label if self._labels[label] == 1 else f"{label}-{self._labels[label]}",
            user_names=self._user_names,
            id_names=self._id_names,
            now=self._now,
        )
        chunks = source.tables(layout.used, layout.features)
        for batch, origins, ragged in _as_one(chunks) if "page" in layout.roles else chunks:
            decoded = reader.read(batch, origins)
            faults = sorted(ragged + decoded.faults)
            self._count(faults)
            if self._sealing:
                self._bad += map(self._stand_in, faults)
            yield decoded.events

    def _profiles(self, start: int) -> Iterator[Events]:
        tables = self._log.sources[len(self._log.logs) :]
        chunks = (self._table(table, self._log.layouts[table]) for table in tables)
        for number, events in enumerate(chain.from_iterable(chunks)):
            events.rows["ts"] = max(start - max(PROFILES_LEAD - number, 1), 0)
            yield events

    def _count(self, faults: list[Fault]) -> None:
        self._log.rejected += len(faults)
        self._log.faults += faults[: FAULTS_KEPT - len(self._log.faults)]

    def _stand_in(self, fault: Fault) -> bytes:
        """A record that is no event, and says what it stands for."""
        return msgspec.json.encode({"source": self._log.where(fault.origin), "fault": fault.reason})

    def _flush_bad(self, ts: int) -> Iterator[Events]:
        if self._bad:
            rows = blank_rows(len(self._bad))
            rows["ts"] = ts
            bad, self._bad = self._bad, []
            yield seal(bad, rows, Names())


def _as_one(
    chunks: Iterator[tuple[pa.RecordBatch, Ints, list[Fault]]],
) -> Iterator[tuple[pa.RecordBatch, Ints, list[Fault]]]:
    """A page's rows may be anywhere in its table, so the whole table is one chunk."""
    if parts := list(chunks):
        batches, origins, faults = zip(*parts, strict=True)
        yield pa.concat_batches(batches), np.concatenate(origins), list(chain(*faults))
