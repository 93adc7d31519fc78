"""What only a whole text column can tell: if it holds amounts, and how it writes them and dates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from clicktide.errors import UserError
from clicktide.logs import times
from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells
from clicktide.logs.tables.layout import Layout
from clicktide.logs.words import plain
from clicktide_core.arrays.kernels import Ints

_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass
class _Tally:
    numbers: int = 0
    words: int = 0
    padded: bool = False  # 007 is a code


class Survey:
    """Of a log's tables. A feature is one thing in all of them, and nothing is read until asked."""

    def __init__(self, layouts: dict[Source, Layout], settings: InputSettings) -> None:
        self._layouts, self._settings = layouts, settings
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._marks: dict[tuple[str, str], set[str]] = defaultdict(set)  # by file and column
        self._unclear: dict[tuple[str, str], tuple[str, str]] = {}  # a place, and its 1,234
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
        marks = self._marks.get((source.name, column)) or set().union(
            *(
                m
                for (name, c), m in self._marks.items()
                if name == source.name and self.is_amount(c)
            )
        )
        where, value = self._unclear.get((source.name, column), ("", ""))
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
        for name, column, origins in _columns(source, columns):
            text = cells.filled(column.unique(), cells.NO_NUMBER).drop_nulls()
            point, comma = (np.isfinite(cells.numbers(text, mark)) for mark in ".,")
            tally, numbers = self._tallies[plain(name)], int(np.count_nonzero(point | comma))
            tally.numbers, tally.words = tally.numbers + numbers, tally.words + len(text) - numbers
            tally.padded |= bool(text.str.contains(r"^0\d+$").any())
            key = source.name, name
            self._marks[key] |= {
                m for m, only in ((".", point > comma), (",", comma > point)) if only.any()
            }
            unclear = text.filter(text.str.contains(_EITHER_WAY)).to_list()
            if unclear and "," not in self._unclear.get(key, ("", ""))[1]:
                value = min(unclear, key=lambda each: ("," not in each, each))
                row = cells.texts(column).index_of(value)
                self._unclear[key] = source.where(int(origins[row])), value

    def settle_dates(self, where: str, value: str) -> None:
        """Find whether days or months come first, from the dates that can be read one way only."""
        orders = set()
        for source, layout in self._layouts.items():
            dated = [layout.roles[r] for r in ("ts", "date", "click_ts") if r in layout.roles]
            for _, column, _ in _columns(source, dated):
                if column.dtype == pl.String:
                    parts = column.str.extract_groups(rf"^\D*{times.SLASHED}").struct.unnest()
                    first, second, _ = (part.cast(pl.Int64, strict=False) for part in parts)
                    orders |= {
                        o for o, day in (("dmy", first), ("mdy", second)) if (day > 12).any()
                    }
        if len(orders) != 1:
            raise UserError(f"{where}: {value} {times.problem(times.AMBIGUOUS)}")
        self.time_settings = replace(self._settings, date_order=orders.pop())


def _columns(source: Source, names: Sequence[str]) -> Iterator[tuple[str, pl.Series, Ints]]:
    names = list(dict.fromkeys(names))
    for batch, origins, _ in copy(source).tables(names) if names else ():
        for name in names:
            yield name, pl.Series(batch[name]), origins
