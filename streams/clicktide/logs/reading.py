"""One pass over a log: each source through its reader, and all of them through the sorter."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from copy import copy
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from clicktide.logs import MostlyRejectedError, times, words
from clicktide.logs.decode import Decoder
from clicktide.logs.faults import LINE_BITS, Decoded, Fault
from clicktide.logs.files.sources import Source
from clicktide.logs.formats import FORMATS
from clicktide.logs.order.in_order import unread_blocks
from clicktide.logs.order.item_changes import ItemChanges
from clicktide.logs.order.sealed import seal
from clicktide.logs.order.sorting import Sorter
from clicktide.logs.order.spill import Spill
from clicktide.logs.settings import MAX_RECORD_BYTES, InputSettings
from clicktide.logs.tables.columns import Reading
from clicktide.logs.tables.layout import Layout
from clicktide.logs.tables.pages import Pages
from clicktide.logs.tables.rows import read_rows
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Ints
from clicktide_core.arrays.names import Names
from clicktide_core.events import ITEM, MADE_UP_ID, Events, blank_rows

if TYPE_CHECKING:
    from clicktide.logs.log import Log

FAULTS_KEPT = 100
HOPELESS = 100_000  # records rejected, with under one in a hundred good, end the reading
PROFILES_LEAD = 1_000
"""Tables of users and items start this long before the log, and each chunk is a millisecond later:
the pipeline holds events of one time together, and millions of them would fill its memory."""


@dataclass
class Account:
    """Of one pass. The counters are by the source's number."""

    read: Counter[int] = field(default_factory=Counter)  # records, but for the skipped
    rejected: Counter[int] = field(default_factory=Counter)
    skipped: int = 0
    faults: list[Fault] = field(default_factory=list)
    unseen_paths: set[str] | None = None


class Pass:
    """When `sealing`, JSON lines and faults become sealed records."""

    def __init__(self, log: "Log", user_names: bool, id_names: bool, sealing: bool = False) -> None:
        self._log, self._sealing = log, sealing
        self._user_names, self._id_names = user_names, id_names
        self._now = times.wall_clock()
        self._labels: Counter[str] = Counter()
        self._bad: list[bytes] = []  # sealed at the time of whichever batch comes next
        self._account = log.account = Account()

    def sorted(self, fail_early: bool) -> Iterator[Events]:
        changes = ItemChanges()
        with closing(Spill()) as spill:
            sorter = Sorter(spill)
            if self._fill(sorter, Pages(spill)) and fail_early:
                self._judge(self._log.logs)
            merged = sorter.merged()
            first = next(merged, Events())
            now = int(first.rows["ts"][0]) if len(first) else self._now
            for events in chain(self._profiles(now) if len(first) else (), [first], merged):
                self._log.progress("Processing", sorter.share_merged)
                if len(events := changes.only(events)):
                    yield from self._flush_bad(int(events.rows["ts"][0]))
                    now = int(events.rows["ts"][-1])
                    yield events
            yield from self._flush_bad(now)
        self._judge(self._log.logs)

    def _fill(self, sorter: Sorter, pages: Pages) -> bool:
        """Returns whether every log has been read."""
        log, all_read = self._log, True
        total, done = sum(source.size for source in log.logs) or 1, 0
        for source in log.logs:
            layout = log.layouts.get(source)
            source = copy(source)  # how far it has been read belongs to this pass
            chunks = self._table(source, layout) if layout else self._text(source)
            if layout and (
                blocks := unread_blocks(source, layout, log.settings, chunks, self._now)
            ):
                all_read = False
                for earliest, load in blocks:
                    sorter.add_unread(earliest, load)
            else:
                for events in chunks:
                    sorter.add(pages.take(events) if layout and layout.is_paged else events)
                    log.progress("Reading", (done + source.share_read * source.size) / total)
            done += source.size
        for decoded in pages.merged():
            self._reject(decoded.faults)
            sorter.add(decoded.events)
        return all_read

    def _text(self, source: Source) -> Iterator[Events]:
        return self._json(source) if source.format == "jsonl" else self._converted(source)

    def _json(self, source: Source) -> Iterator[Events]:
        settings = self._log.settings
        decoder = Decoder(settings, self._user_names, self._id_names)
        # A line that needs the settings is sent as the event that it means.
        as_they_are = self._sealing and not (
            decoder.tidier.changes_events or words.type_for(source.name, settings.types)
        )
        for lines, origins in source.lines():
            decoded = decoder.decode(lines, origins, self._now, source.name)
            self._count(origins, decoded.faults, decoded.skipped, stand_ins=not as_they_are)
            yield self._sealed(list(lines), origins, decoded) if as_they_are else decoded.events
        unseen = self._account.unseen_paths
        self._account.unseen_paths = decoder.tidier.unseen & (
            decoder.tidier.unseen if unseen is None else unseen
        )

    def _sealed(self, lines: list[bytes], origins: Ints, decoded: Decoded) -> Events:
        """A bad line takes the place in time of the good one before it, or else of the next."""
        rows = decoded.events.rows
        if len(set(origins.tolist())) < len(origins):  # an array on one line
            self._bad += map(self._stand_in, decoded.faults)
            return decoded.events
        for fault in decoded.faults:
            if len(lines[at := np.searchsorted(origins, fault.origin)]) > MAX_RECORD_BYTES:
                lines[at] = self._stand_in(fault)
        if not len(rows):
            self._bad += lines
            return Events()
        nearest = np.maximum(np.searchsorted(rows["origin"], origins, "right") - 1, 0)
        return seal(lines, raw(rows)[nearest].view(rows.dtype), decoded.events.names)

    def _converted(self, source: Source) -> Iterator[Events]:
        """A line may give several events, and is rejected whole."""
        decoder = Decoder(InputSettings(), self._user_names, self._id_names)
        for frame, faults in FORMATS[source.format].convert(source.lines(), self._label(source)):
            origins = frame["origin"].to_numpy(writable=True)
            decoded = decoder.decode(frame["record"].cast(pl.Binary).to_list(), origins, self._now)
            events, reasons = decoded.events, dict(reversed(faults + decoded.faults))
            if decoded.faults:
                events = events[~np.isin(events.rows["origin"], list(reasons))]
            events.rows["flags"][events.rows["kind"] != ITEM] |= MADE_UP_ID
            lines = np.union1d(origins, np.array(list(reasons), np.int64))
            self._count(lines, [Fault(*fault) for fault in sorted(reasons.items())])
            yield events

    def _table(self, source: Source, layout: Layout) -> Iterator[Events]:
        log, named = self._log, (self._user_names, self._id_names)
        reading = Reading(source, log.settings, log.survey, self._label(source), *named, self._now)
        for batch, origins, ragged in source.tables(layout.used, layout.repeating):
            decoded = read_rows(reading, layout, batch, origins)
            if ragged:
                origins = np.append(origins, [fault.origin for fault in ragged])
            self._count(origins, sorted(ragged + decoded.faults), decoded.skipped)
            yield decoded.events

    def _label(self, source: Source) -> str:
        label = source.label()
        self._labels[label] += 1  # a file that is given twice counts twice, here and in Kafka
        return label if self._labels[label] == 1 else f"{label}-{self._labels[label]}"

    def _profiles(self, start: int) -> Iterator[Events]:
        logs, number = set(self._log.logs), 0
        for source, layout in self._log.layouts.items():
            if source not in logs:
                for events in self._table(copy(source), layout):
                    events.rows["ts"] = max(start - max(PROFILES_LEAD - number, 1), 0)
                    number += 1
                    yield events
                self._judge([source])

    def _count(
        self, origins: Ints, faults: list[Fault], skipped: int = 0, stand_ins: bool = True
    ) -> None:
        account = self._account
        if len(origins):
            account.read[int(origins[0]) >> LINE_BITS] += len(origins) - skipped
        account.skipped += skipped
        self._reject(faults, stand_ins)
        if faults and account.rejected.total() >= max(HOPELESS, 0.99 * account.read.total()):
            self._judge(self._log.sources)

    def _reject(self, faults: list[Fault], stand_ins: bool = True) -> None:
        self._account.rejected.update(fault.origin >> LINE_BITS for fault in faults)
        self._account.faults += faults[: FAULTS_KEPT - len(self._account.faults)]
        if self._sealing and stand_ins:
            self._bad += map(self._stand_in, faults)

    def _judge(self, sources: list[Source]) -> None:
        """Results from the lesser part of an input would mislead."""
        account, chosen = self._account, set(sources)
        numbers = {n for n, source in enumerate(self._log.sources) if source in chosen}
        read = sum(account.read[number] for number in numbers)
        rejected = sum(account.rejected[number] for number in numbers)
        if 2 * rejected > read:
            faults = [
                f for f in account.faults if f.origin >> LINE_BITS in numbers
            ] or account.faults
            [(reason, _)] = Counter(fault.reason for fault in faults).most_common(1)
            origin = next(fault.origin for fault in faults if fault.reason == reason)
            raise MostlyRejectedError(
                f"{rejected:,} of {read:,} records were rejected, such as"
                f" {self._log.where(origin)}: {words.printable(reason)}"
            )
        if account.skipped and not account.read.total():
            raise MostlyRejectedError(f"the settings ignore all {account.skipped:,} records")

    def _stand_in(self, fault: Fault) -> bytes:
        """A record that is no event, and says what it stands for."""
        source = words.printable(self._log.where(fault.origin))
        return msgspec.json.encode({"source": source, "fault": fault.reason})

    def _flush_bad(self, ts: int) -> Iterator[Events]:
        if self._bad:
            rows = blank_rows(len(self._bad))
            rows["ts"] = ts
            bad, self._bad = self._bad, []
            yield seal(bad, rows, Names())
