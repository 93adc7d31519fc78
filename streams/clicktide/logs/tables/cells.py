"""A table's columns as texts, lists, numbers, times and keys, whatever types they came in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from clicktide.logs import times
from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.keys import hash_spans
from clicktide_core.arrays.names import Names

NOTHING = ("NULL", "null", "Null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "<NA>", "NaT")
"""What databases, spreadsheets and pandas write in an empty cell of a text file."""
NO_NUMBER = (*NOTHING, "NA", "-")  # as a feature, NA may be a place

_ENTRY = r""""[^"]*"|'[^']*'|[^,|;\s\[\]][^,|;\[\]]*"""
_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(?:\.\d{1,9})?(?:Z|\+00(?::00)?| UTC)?$"
_SPACES = r" '’\x{a0}\x{202f}"  # noqa: RUF001


def is_list(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List | pl.Array)


def texts(column: pl.Series) -> pl.Series:
    """Trimmed text, and null where there is none."""
    if column.dtype.is_float():  # as pandas holds whole numbers with gaps
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_integer():
        return column.cast(pl.String)
    return column.cast(pl.String).str.strip_chars().replace("", None)


def filled(column: pl.Series, nothing: Sequence[str] = NOTHING) -> pl.Series:
    """`texts`, and null for the words that stand for nothing."""
    text = texts(column)
    empty = text.is_in(nothing)
    return text.set(empty.fill_null(False), None) if empty.any() else text


def ids(column: pl.Series) -> pl.Series:
    """`texts`. A column of only 7.0, 12.0 and so on has whole numbers that pandas wrote."""
    text = texts(column)
    if text.str.ends_with(".0").all() and text.str.contains(r"^(0|[1-9]\d*)\.0$").all():
        return text.str.strip_suffix(".0")
    return text


def entries(column: pl.Series) -> tuple[Ints, pl.Series]:
    """The entries of a column of lists, each with its row.

    As text, a list is JSON, or is parted by commas, bars or semicolons, or else by spaces.
    """
    spelled = not is_list(column)
    if spelled:
        text = pl.lit(texts(column).str.replace(r"^[{(](.*)[})]$", "$1"))  # as SQL and tuples do
        parted = pl.when(text.str.contains("""[,|;"']""")).then(text.str.extract_all(_ENTRY))
        column = pl.select(parted.otherwise(text.str.extract_all(r"[^\s\[\]]+"))).to_series()
    rows, flat = flattened(column.to_arrow())
    return rows, pl.Series(flat).str.strip_chars("\"' ") if spelled else pl.Series(flat)


def flattened(lists: Any) -> tuple[Ints, Any]:
    sizes = lists.value_lengths().fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), sizes), lists.flatten()


def numbers(column: pl.Series, decimal: str = ".") -> Floats:
    """NaN where there is no number. Text may have marks between its thousands."""
    if not column.dtype.is_numeric():
        column, other = texts(column), "," if decimal == "." else "."
        if column.str.contains(f"[,{other}{_SPACES}]").any():
            marks = f"[{other}{_SPACES}]"
            grouped = rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?$"
            text = pl.lit(column)
            column = pl.select(
                pl.when(text.str.contains(grouped))
                .then(text.str.replace_all(marks, ""))
                .when(~text.str.contains(other, literal=True))
                .then(text)
                .str.replace(",", ".", literal=True)
            ).to_series()
    return column.cast(pl.Float64, strict=False).to_numpy(writable=True)


def stamps(column: pl.Series, settings: InputSettings) -> Floats:
    """Epoch milliseconds, `times.AMBIGUOUS`, or NaN where there is no time."""
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        return numbers(column.dt.epoch("ms"))
    patterned = "%" in (settings.time_format or "")
    if column.dtype.is_numeric() and not patterned:
        return times.from_numbers(numbers(column), settings)
    column = texts(column)
    found = np.full(len(column), np.nan)
    if not patterned:
        # The usual spellings are read in bulk; `from_texts` reads them the same, and all others.
        whole = column.cast(pl.Int64, strict=False)
        found = times.from_numbers(numbers(whole), settings)
        found[column.str.len_bytes().is_in([8, 14]).fill_null(False).to_numpy()] = np.nan
        if whole.has_nulls():
            usual = column.str.extract(_ISO, 0).str.replace(r"(Z|\+00(:00)?| UTC)$", "")
            moments = usual.str.replace(" ", "T", literal=True).str.to_datetime(
                "%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False
            )
            found = np.where(np.isnan(found), stamps(moments, settings), found)
    rest = np.flatnonzero(np.isnan(found) & column.is_not_null().to_numpy())
    found[rest] = times.from_texts(column.gather(rest).to_list(), settings)
    return found


def distinct(array: Any) -> tuple[Ints, Any]:
    """Each cell's place among some values, so that a repeated text is worked on only once."""
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if is_text(array):
        array = array.dictionary_encode()
    if not pa.types.is_dictionary(array.type):
        return np.arange(len(array)), array
    values, places = array.dictionary, array.indices
    if places.null_count:
        places = places.cast(pa.int64()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    return places.to_numpy().astype(np.int64), values


def is_text(array: Any) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


class Namer:
    """Turns texts into keys, and keeps the names for a batch."""

    def __init__(self) -> None:
        self.parts: list[Names] = []

    def keys(self, column: Any, named: bool = True) -> Ints:
        """Of a polars series or an Arrow array."""
        if isinstance(column, pl.Series):
            column = (column if column.dtype == pl.String else texts(column)).to_arrow()
        if pa.types.is_dictionary(column.type):
            places, values = distinct(column)
            return self.keys(values, named).take(places)
        if not is_text(column):
            return self.keys(pl.Series(column), named)
        text, offsets = _spans(column)
        if text.min(initial=33) <= 32 or text.max(initial=0) > 127:
            text, offsets = _spans(pc.utf8_trim_whitespace(column))
        if not named:
            return hash_spans(text, offsets[:-1], offsets[1:])
        keys, names = Names.from_spans(text, offsets[:-1], offsets[1:])
        self.parts.append(names)
        return keys

    def call(self, keys: Ints, column: pl.Series) -> None:
        """Name keys that were made some other way."""
        text, offsets = _spans(column.to_arrow())
        self.parts.append(Names(keys.copy(), offsets, text))

    @property
    def names(self) -> Names:
        return Names.concat(self.parts)


def _spans(array: Any) -> tuple[Any, Ints]:
    _, offsets, text = (array := array.fill_null("") if array.null_count else array).buffers()
    width = np.int32 if pa.types.is_string(array.type) else np.int64
    ends = np.frombuffer(offsets, width)[array.offset : array.offset + len(array) + 1]
    used = np.frombuffer(text or b"", np.uint8)[ends[0] : ends[-1]]
    return used.copy(), np.subtract(ends, ends[0], dtype=np.int64)
