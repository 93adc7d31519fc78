"""Some rows of a table, read by role. A bad cell gives its row a reason to be rejected."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.errors import UserError
from clicktide.logs import times
from clicktide.logs.faults import LINE_BITS
from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells
from clicktide.logs.tables.layout import Layout
from clicktide.logs.tables.survey import Survey
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Bools, Floats, Ints, Records
from clicktide_core.events import ROW, blank_rows

_FREE_TEXT = ("query", "title", "item", "bucket")  # where "null" may well be meant
_ROUNDED = r"^\d(?:[.,]\d+)?E\+\d\d$"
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

    def rows(self, kind: int) -> Records:
        model = blank_rows(1)
        model["kind"] = kind
        rows: Records = raw(model).repeat(self.size).view(ROW)
        rows["origin"] = self.origins
        return rows

    def column(self, role: str) -> pl.Series:
        column = pl.Series(self.batch[self.roles[role]])
        if self.reading.source.is_text and role not in _FREE_TEXT:
            return cells.filled(column, (*cells.NOTHING, "NA"))
        return column

    def ids(self, role: str) -> pl.Series:
        column = self.column(role)
        return cells.ids(column) if self.reading.source.is_text else cells.texts(column)

    def keys(self, role: str, named: bool = True) -> Ints:
        if role not in self.roles:
            return np.zeros(self.size, np.int64)
        column: Any = self.batch[self.roles[role]]
        if self.reading.source.is_text and role not in ("query", "title"):
            column = self.ids(role)
            if column.str.contains("E+", literal=True).any():
                rounded = column.str.contains(_ROUNDED).fill_null(False).to_numpy()
                self.reject(rounded, role, "was rounded by a spreadsheet; export it as text")
        return self.namer.keys(column, named)

    def numbers(self, role: str, default: float) -> Floats:
        """NaN for what is no number. No position or chance has thousands, so a comma is decimal."""
        column = self.column(role)
        if column.dtype == pl.String:
            column = column.str.replace(",", ".", literal=True)
        found = cells.numbers(column)
        if len(gaps := np.flatnonzero(np.isnan(found))):
            found[gaps[cells.texts(column.gather(gaps)).is_null().to_numpy()]] = default
        return found

    def times(self, role: str = "ts") -> Floats:
        column = self.column(role)
        if "date" in self.roles and column.dtype in (pl.String, pl.Time):
            clock, date = cells.texts(column), cells.texts(self.column("date"))
            alone = clock.str.contains(r"^\d\d?:\d\d").fill_null(False)
            column = (date + " " + clock).zip_with(alone, clock)
        return self.believable(column, role, np.arange(self.size))

    def believable(self, column: pl.Series, role: str, rows: Ints) -> Floats:
        """The times in `column`, whose cells belong to `rows`. 0 where a row is rejected."""
        survey = self.reading.survey
        stamps = cells.stamps(column, survey.time_settings)
        latest = self.reading.now + times.DAY
        if stamps.min(initial=latest) >= times.DAY and stamps.max(initial=0) <= latest:
            return stamps
        if len(unclear := np.flatnonzero(stamps == times.AMBIGUOUS)):
            survey.settle_dates(self.where(rows[unclear[0]]), cells.texts(column)[int(unclear[0])])
            stamps = cells.stamps(column, survey.time_settings)
        good = (stamps >= 0) & (stamps <= latest)
        self._refuse_days(stamps[good] / 1000, column.filter(good), rows[good])
        for row, stamp in zip(rows[~good].tolist(), stamps[~good].tolist(), strict=True):
            self.reasons.setdefault(row, f"`{self.roles[role]}` {times.problem(stamp)}")
        return np.where(good, stamps, 0)

    def _refuse_days(self, seconds: Floats, column: pl.Series, rows: Ints) -> None:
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
