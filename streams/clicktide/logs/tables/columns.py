"""Some rows of a table, read by role. A bad cell gives its row a reason to be rejected."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from clicktide.errors import UserError
from clicktide.logs import times
from clicktide.logs.faults import LINE_BITS
from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells
from clicktide.logs.tables.cells import Column
from clicktide.logs.tables.layout import Layout
from clicktide.logs.tables.survey import Survey
from clicktide.logs.words import squashed
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Bools, Floats, Ints, Records
from clicktide_core.events import ROW, blank_rows

_FREE_TEXT = ("query", "title", "item", "bucket")  # where "null" may well be meant
_ROUNDED = r"^\d(?:[.,]\d+)?E\+\d\d$"
_EXACT_BELOW = {pa.float32(): 2**24, pa.float64(): 2**53}
_SPREADSHEET_DAYS = 36_526, 54_789  # the years 2000 to 2050


@dataclass(frozen=True)
class Reading:
    """What stays the same for all of a table. Ids that are made up read `label:line`."""

    source: Source
    settings: InputSettings
    survey: Survey
    label: str
    user_names: bool
    id_names: bool
    now: int


class Columns:
    def __init__(
        self, reading: Reading, layout: Layout, batch: pa.RecordBatch, origins: Ints
    ) -> None:
        self.reading, self.layout, self.batch, self.origins = reading, layout, batch, origins
        self.roles, self.size = layout.roles, len(batch)
        self.namer = cells.Namer()
        self.reasons: dict[int, str] = {}
        self.spaced = np.zeros(self.size, bool)  # the rows whose `items` have spaces in their ids

    def rows(self, kind: int) -> Records:
        model = blank_rows(1)
        model["kind"] = kind
        rows: Records = raw(model).repeat(self.size).view(ROW)
        rows["origin"] = self.origins
        return rows

    def column(self, role: str) -> Column:
        column = self.batch[self.roles[role]]
        if not self.reading.source.is_text:
            return column
        return cells.texts(column, cells.NULLS if role in _FREE_TEXT else (*cells.NOTHING, "NA"))

    def ids(self, role: str) -> Column:
        column = self.column(role)
        return cells.ids(column) if self.reading.source.is_text else column

    def keys(self, role: str, named: bool = True) -> Ints:
        if role not in self.roles:
            return np.zeros(self.size, np.int64)
        if role in ("query", "title"):
            return self.namer.keys(self.column(role), named)
        column = self.ids(role)
        if self.reading.source.is_text and cells.holds_any(column, b"+"):
            rounded = cells.matches(column, _ROUNDED)
            self.reject(rounded, role, "was rounded by a spreadsheet; export it as text")
        elif limit := _EXACT_BELOW.get(column.type):
            rounded = np.abs(cells.numbers(column)) >= limit
            self.reject(rounded, role, "was rounded to a float; store it as an integer or text")
        return self.namer.keys(column, named)

    def numbers(self, role: str, default: float) -> Floats:
        """NaN for what is no number. No position or chance has thousands, so a comma is decimal."""
        column = self.column(role)
        if not cells.is_numeric(column):
            column = pc.replace_substring(cells.texts(column), ",", ".")
        found = cells.numbers(column)
        if len(gaps := np.flatnonzero(np.isnan(found))):
            found[gaps[~cells.present(cells.texts(column.take(gaps)))]] = default
        return found

    def times(self) -> Floats:
        column = self.column("ts")
        if "date" in self.roles and (cells.is_text(column) or pa.types.is_time(column.type)):
            clock, date = cells.texts(column), cells.texts(self.column("date"))
            both = (pl.Series(date) + " " + pl.Series(clock)).to_arrow()
            column = pc.if_else(cells.matches(clock, r"^\d\d?:\d\d"), both, clock)
        return self.believable(column, "ts", np.arange(self.size))

    def believable(self, column: Column, role: str, rows: Ints) -> Floats:
        """The times in `column`, whose cells belong to `rows`. 0 where a row is rejected."""
        survey = self.reading.survey
        stamps = cells.stamps(column, survey.time_settings)
        latest = self.reading.now + times.DAY
        if stamps.min(initial=latest) >= times.DAY and stamps.max(initial=0) <= latest:
            return stamps
        if len(unclear := np.flatnonzero(stamps == times.AMBIGUOUS)):
            survey.settle_dates(self.where(rows[unclear[0]]), str(column[int(unclear[0])]))
            stamps = cells.stamps(column, survey.time_settings)
        good = (stamps >= 0) & (stamps <= latest)
        self._refuse_days(stamps[good] / 1000, column.filter(good), rows[good])
        self._refuse_other_header(rows[~good], role)
        for row, stamp in zip(rows[~good].tolist(), stamps[~good].tolist(), strict=True):
            self.reasons.setdefault(row, f"`{self.roles[role]}` {times.problem(stamp)}")
        return np.where(good, stamps, 0)

    def _refuse_other_header(self, untimed: Ints, role: str) -> None:
        """After a header in another order, users could pass for items."""
        if not self.reading.source.is_text:
            return
        names = self.batch.schema.names
        known, said = set(map(squashed, names)), self.batch[self.roles[role]].take(untimed)
        for row, word in zip(untimed.tolist(), said.to_pylist(), strict=True):
            if word and len(word) < 200 and squashed(word) in known:
                found = [squashed(column[row].as_py() or "") for column in self.batch.columns]
                if set(found) == known and found != list(map(squashed, names)):
                    raise UserError(
                        f"{self.where(row)}: a header with the columns in another order;"
                        " give the parts of the file as files of their own"
                    )

    def _refuse_days(self, seconds: Floats, column: Column, rows: Ints) -> None:
        first, last = _SPREADSHEET_DAYS
        # Counted seconds also pass through that range, but not at the top of a file.
        unsettled = (
            self.origins[0] % (1 << LINE_BITS) < 100 and not self.reading.settings.time_format
        )
        if unsettled and len(seconds) and first < seconds.min() <= seconds.max() < last:
            raise UserError(
                f"{self.where(rows[0])}: {column[0]} looks like a spreadsheet's date; if it is,"
                " add --set input.time_format=days, and else input.time_format=s"
            )

    def where(self, row: int) -> str:
        return self.reading.source.where(int(self.origins[row]))

    def reject(self, rows: Bools | Ints, role: str, problem: str) -> None:
        reason = f"`{self.roles[role]}` {problem}"
        for row in (np.flatnonzero(rows) if rows.dtype == bool else rows).tolist():
            self.reasons.setdefault(row, reason)

    def good(self) -> Bools:
        good = np.ones(self.size, bool)
        good[list(self.reasons)] = False
        return good
