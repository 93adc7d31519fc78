"""What only a whole text column can tell: if it holds amounts, and how it writes them and dates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from clicktide.errors import UserError
from clicktide.logs import times
from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells
from clicktide.logs.tables.cells import Column
from clicktide.logs.tables.layout import Layout
from clicktide.logs.words import plain
from clicktide_core.arrays.kernels import Ints

_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_YEAR_LAST = r"(/(\d{4}|\d\d)|-\d{4})\b"
_OVER_12 = r"(1[3-9]|[23]\d)"
_ORDERS = {
    "dmy": rf"^\D*{_OVER_12}[/-]\d\d?{_YEAR_LAST}",
    "mdy": rf"^\D*\d\d?[/-]{_OVER_12}{_YEAR_LAST}",
}


@dataclass
class _Tally:
    numbers: int = 0
    words: int = 0
    padded: bool = False  # 007 is a code


@dataclass
class _Spelling:
    """Of the numbers in one column of one file."""

    marks: set[str] = field(default_factory=set)  # those that some number shows to be decimal
    unclear: str = ""  # a number like 1,234
    where: str = ""


class Survey:
    """Of a log's tables. A feature is one thing in all of them, and nothing is read until asked."""

    def __init__(self, layouts: dict[Source, Layout], settings: InputSettings) -> None:
        self._layouts, self._settings = layouts, settings
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._spellings: dict[str, dict[str, _Spelling]] = {}  # by file and column
        self._surveyed = False
        self.time_settings = settings

    def is_amount(self, column: str) -> bool:
        self._survey()
        tally = self._tallies[plain(column)]
        return tally.numbers >= tally.words and not tally.padded

    def decimal(self, source: Source, column: str) -> str:
        """The column's decimal mark, as its own numbers show it or else the file's."""
        self._survey()
        if self._settings.decimal:
            return self._settings.decimal
        spellings = self._spellings[source.name]
        own = spellings[column]
        marks = own.marks or {
            mark for name, each in spellings.items() if self.is_amount(name) for mark in each.marks
        }
        where, value = own.where, own.unclear
        # Semicolons come from places where 1.234 is over a thousand.
        if value and len(marks) != 1 and ("," in value or marks or source.delimiter == ";"):
            raise UserError(
                f"{where}: `{column}` has {value}, which may or may not be over a thousand;"
                " name the decimal mark with --set input.decimal=. or --set input.decimal=,"
            )
        return "," if marks == {","} else "."

    def _survey(self) -> None:
        if not self._surveyed:
            self._surveyed = True
            for source, layout in self._layouts.items():
                if source.is_text and layout.features:
                    self.add(source, layout.features)

    def add(self, source: Source, columns: Sequence[str]) -> None:
        spellings = self._spellings[source.name] = {name: _Spelling() for name in columns}
        for name, column, origins in _columns(source, columns):
            text = cells.texts(column.unique(), cells.NO_NUMBER).drop_null()
            spelling, tally = spellings[name], self._tallies[plain(name)]
            point = comma = np.isfinite(cells.numbers(text))
            if cells.holds_any(text, b"," if "." in spelling.marks else b".,"):
                comma = np.isfinite(cells.numbers(text, ","))
                only = {".": point > comma, ",": comma > point}
                spelling.marks |= {mark for mark in only if only[mark].any()}
                unclear = text.filter(cells.matches(cells.undressed(text), _EITHER_WAY)).to_pylist()
                if unclear and "," not in spelling.unclear:
                    spelling.unclear = min(unclear, key=lambda each: ("," not in each, each))
                    row = pc.index(cells.texts(column), spelling.unclear).as_py()
                    spelling.where = source.where(int(origins[row]))
            numbers = int(np.count_nonzero(point | comma))
            tally.numbers, tally.words = tally.numbers + numbers, tally.words + len(text) - numbers
            tally.padded |= bool(cells.matches(text, r"^0\d+$").any())

    def settle_dates(self, where: str, value: str) -> None:
        """Find whether days or months come first, from the dates that can be read one way only."""
        orders = set()
        for source, layout in self._layouts.items():
            dated = [layout.roles[r] for r in ("ts", "date", "click_ts") if r in layout.roles]
            for _, column, _ in _columns(source, dated):
                if cells.is_text(text := cells.distinct(column)[1]):
                    orders |= {o for o, form in _ORDERS.items() if cells.matches(text, form).any()}
        if len(orders) != 1:
            raise UserError(f"{where}: {value} {times.problem(times.AMBIGUOUS)}")
        self.time_settings = replace(self._settings, date_order=orders.pop())


def _columns(source: Source, names: Sequence[str]) -> Iterator[tuple[str, Column, Ints]]:
    names = list(dict.fromkeys(names))
    for batch, origins, _ in copy(source).tables(names) if names else ():
        for name in names:
            yield name, batch[name], origins
