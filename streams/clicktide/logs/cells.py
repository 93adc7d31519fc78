"""A table's columns as texts, lists, numbers, times and keys, whatever types they came in."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from clicktide.logs import times
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.keys import hash_spans
from clicktide_core.arrays.names import Names

_ENTRY = r""""[^"]*"|'[^']*'|[^,|;\s\[\]][^,|;\[\]]*"""
_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(?:\.\d{1,9})?(?:Z|\+00:00)?$"


def is_list(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List | pl.Array)


def texts(column: pl.Series) -> pl.Series:
    """Trimmed text, and null where there is none."""
    if column.dtype.is_float():  # as pandas holds whole numbers with gaps
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_integer():
        return column.cast(pl.String)
    trimmed = _trimmed(column)
    return pl.Series(pc.if_else(pc.equal(trimmed, ""), None, trimmed))


def _trimmed(column: pl.Series) -> Any:
    """In Arrow, whose calls cost far less than polars' do on the few values of a dictionary."""
    return pc.utf8_trim_whitespace(column.cast(pl.String).to_arrow())


def entries(column: pl.Series) -> tuple[Ints, pl.Series]:
    """The entries of a column of lists, each with its row.

    As text, a list is JSON, or is parted by commas, bars or semicolons, or else by spaces.
    """
    spelled = not is_list(column)
    if spelled:
        text = pl.lit(texts(column))
        parted = pl.when(text.str.contains("""[,|;"']""")).then(text.str.extract_all(_ENTRY))
        column = pl.select(parted.otherwise(text.str.extract_all(r"[^\s\[\]]+"))).to_series()
    lists = column.to_arrow()
    flat = pl.Series(lists.flatten())
    sizes = lists.value_lengths().fill_null(0).to_numpy()
    rows = np.repeat(np.arange(len(column)), sizes)
    return rows, flat.str.strip_chars("\"' ") if spelled else flat


def numbers(column: pl.Series) -> Floats:
    """NaN where there is no number."""
    if not column.dtype.is_numeric():
        column = texts(column)
    return column.cast(pl.Float64, strict=False).to_numpy(writable=True)


def stamps(column: pl.Series) -> Floats:
    """Epoch milliseconds, and NaN where there is no time."""
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        return numbers(column.dt.epoch("ms"))
    if column.dtype.is_numeric():
        return times.from_epoch(numbers(column))
    column = texts(column)
    found = times.from_epoch(numbers(column))
    found[(column.str.len_bytes() == 8).fill_null(False).to_numpy()] = np.nan
    if np.isnan(found).any():
        # The usual spelling is read in bulk; `from_text` reads it the same, and all the others.
        usual = column.str.extract(_ISO, 0).str.replace(" ", "T", literal=True)
        usual = usual.str.strip_suffix("Z").str.strip_suffix("+00:00")
        moments = usual.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
        found = np.where(np.isnan(found), stamps(moments), found)
        rest = np.flatnonzero(np.isnan(found) & column.is_not_null().to_numpy())
        found[rest] = np.floor([times.from_text(text) for text in column.gather(rest)])
    return found


class Namer:
    """Turns texts into keys, and keeps the names for a batch."""

    def __init__(self) -> None:
        self.parts: list[Names] = []

    def keys(self, column: pl.Series, named: bool = True) -> Ints:
        text, offsets = _spans(
            _trimmed(column) if column.dtype == pl.String else texts(column).to_arrow()
        )
        if not named:
            return hash_spans(text, offsets[:-1], offsets[1:])
        keys, names = Names.from_spans(text, offsets[:-1], offsets[1:])
        self.parts.append(names)
        return keys

    def call(self, keys: Ints, column: pl.Series) -> None:
        """Name keys that were made some other way."""
        text, offsets = _spans(column.to_arrow())
        self.parts.append(Names(keys, offsets, text))

    @property
    def names(self) -> Names:
        return Names.concat(self.parts)


def _spans(array: Any) -> tuple[Any, Ints]:
    array = array.cast(pa.large_string()).fill_null("")
    _, offsets, text = array.buffers()
    ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return np.frombuffer(text or b"", np.uint8).copy(), ends.copy()
