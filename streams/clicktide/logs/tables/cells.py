"""A table's columns as texts, numbers, times and keys, whatever types they came in.

Columns are Arrow arrays. A call to Arrow costs a tenth of one to polars, which is what counts in
wide tables and small files.
"""

import uuid
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from clicktide.logs import times
from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.kernels import Bools, Bytes, Floats, Ints
from clicktide_core.arrays.keys import hash_spans
from clicktide_core.arrays.names import Names

Column = Any  # an Arrow array

NULLS = ("NULL", "\\N")
"""What databases write in an empty cell of a text file, and nobody means as text."""
NOTHING = (*NULLS, "null", "Null", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "<NA>", "NaT")
"""With what spreadsheets and pandas write."""
NO_NUMBER = (*NOTHING, "NA", "-", "#DIV/0!", "#VALUE!")  # as a feature, NA may be a place

_SPACES = r" '’\x{a0}\x{202f}"  # noqa: RUF001
_AMOUNT = rf"(\d[\d.,{_SPACES}]*?)"
_DRESS = {  # how spreadsheets show a number, and what it is
    r"^\x{2212}": "-",
    r"^([-(]?)\p{Sc}\pZ?(-?\d)": r"\1\2",
    r"(\d)\pZ?\p{Sc}(\)?)$": r"\1\2",
    rf"^\({_AMOUNT}\)$": r"-\1",
    rf"^{_AMOUNT}([.,]\d+)-$": r"-\1\2",
    r"(\d)\pZ?%$": r"\1e-2",
}


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_numeric(column: Column) -> bool:
    kind = column.type
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def present(column: Column) -> Bools:
    return np.array(column.is_valid(), bool)


def matches(text: Column, pattern: str) -> Bools:
    """Where a regular expression is found. Null is no match."""
    return np.array(pc.match_substring_regex(text, pattern).fill_null(False), bool)


def among(text: Column, words: tuple[str, ...]) -> Bools:
    if not holds_any(text, bytes({word.encode()[0] for word in words if word})):
        return np.zeros(len(text), bool)
    return np.array(pc.is_in(text, _word_set(words)), bool)


@cache
def _word_set(words: tuple[str, ...]) -> Column:
    return pa.array(words, pa.string())


def holds_any(text: Column, letters: bytes) -> bool:
    """Whether any cell has one of the letters, which is much quicker to tell than a match."""
    found = _spans(text)[0].tobytes()
    return any(letter in found for letter in letters)


def emptied(column: Column, chosen: Bools) -> Column:
    return pc.if_else(chosen, pa.scalar(None, column.type), column) if chosen.any() else column


def texts(column: Column, nothing: tuple[str, ...] = ()) -> Column:
    """Trimmed text, and null where there is none or a word that stands for `nothing`."""
    if pa.types.is_integer(column.type):
        return _as_text(pl.Series(column))
    text = _trimmed(column if is_text(column) else _as_text(pl.Series(column)))
    return emptied(text, (np.asarray(pc.binary_length(text)) == 0) | among(text, nothing))


def _as_text(column: pl.Series) -> Column:
    if column.dtype.is_float():  # as pandas holds whole numbers with gaps
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").to_arrow()
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0*$", "").to_arrow()
    try:
        return column.cast(pl.String).to_arrow()
    except pl.exceptions.ComputeError:
        return pa.array([_spelled_bytes(cell) if cell else None for cell in column], pa.string())


def _spelled_bytes(cell: bytes) -> str:
    return str(uuid.UUID(bytes=cell)) if len(cell) == 16 else cell.hex()


def _trimmed(text: Column) -> Column:
    letters = _spans(text)[0]
    spaceless = letters.min(initial=33) > 32 and letters.max(initial=0) < 128
    return text if spaceless else pc.utf8_trim_whitespace(text)


def ids(text: Column) -> Column:
    """Of `texts`. A column of only 7.0, 12.0 and so on has whole numbers that pandas wrote."""
    if pc.all(pc.ends_with(text, ".0")).as_py():
        whole = matches(text, r"^(0|-?[1-9]\d*)\.0$")
        if np.count_nonzero(whole) + text.null_count == len(text):
            return pc.utf8_slice_codeunits(text, 0, -2)
    return text


def numbers(column: Column, decimal: str = ".") -> Floats:
    """NaN where there is no number. Text may have marks between its thousands."""
    if is_numeric(column):
        return pl.Series(column).cast(pl.Float64).to_numpy(writable=True)
    text = texts(column)
    found = _plain_numbers(text, decimal)
    if len(rest := np.flatnonzero(np.isnan(found) & present(text))):
        text = undressed(text.take(rest))
        marks = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
        grouped = rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?$"
        if (spaced := matches(text, grouped)).any():
            text = pc.if_else(spaced, pc.replace_substring_regex(text, marks, ""), text)
        found[rest] = _plain_numbers(text, decimal)
    return found


def undressed(text: Column) -> Column:
    """$5, 5 €, (5) and 5% as plain numbers."""
    if holds_any(text, b"$(%-\xc2\xe2"):  # the last two start the other signs
        for shown, meant in _DRESS.items():
            text = pc.replace_substring_regex(text, shown, meant)
    return text


def _plain_numbers(text: Column, decimal: str) -> Floats:
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return np.array(text.cast(pa.float64()), float)
    mark = f"[{decimal}]"
    number = rf"(?i)^[-+]?((\d+{mark}?\d*|{mark}\d+)(e[-+]?\d+)?|inf|infinity)$"
    text = pc.replace_substring(emptied(text, ~matches(text, number)), ",", ".")
    return np.array(text.cast(pa.float64()), float)


def stamps(column: Column, settings: InputSettings) -> Floats:
    """Epoch milliseconds, `times.AMBIGUOUS`, or NaN where there is no time."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return numbers(pl.Series(column).dt.epoch("ms").to_arrow())
    if is_numeric(column) and not settings.time_pattern:
        return times.from_numbers(numbers(column), settings)
    text, offsets = _spans(texts(column))
    return times.from_spans(text.copy(), offsets[:-1], offsets[1:], settings)


def distinct(column: Column) -> tuple[Ints, Column]:
    """Each cell's place among some values, so that a repeated text is worked on only once."""
    if is_text(column):
        column = column.dictionary_encode()
    if not pa.types.is_dictionary(column.type):
        return np.arange(len(column)), column
    values, places = column.dictionary, column.indices
    if places.null_count:
        places = places.cast(pa.int64()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    return places.to_numpy().astype(np.int64), values


class Namer:
    """Turns texts into keys, and keeps the names for a batch."""

    def __init__(self) -> None:
        self.parts: list[Names] = []

    def keys(self, column: Column, named: bool = True) -> Ints:
        if named and pa.types.is_integer(column.type):
            column = column.dictionary_encode()  # so that each is spelled once
        if pa.types.is_dictionary(column.type):
            places, values = distinct(column)
            return self._keys(values, named).take(places)
        return self._keys(column, named)

    def _keys(self, column: Column, named: bool) -> Ints:
        text, offsets = _spans(_trimmed(column) if is_text(column) else texts(column))
        if not named:
            return hash_spans(text.copy(), offsets[:-1], offsets[1:])
        keys, names = Names.from_spans(text.copy(), offsets[:-1], offsets[1:])
        self.parts.append(names)
        return keys

    def call(self, keys: Ints, names: Column) -> None:
        """Name keys that were made some other way."""
        text, offsets = _spans(names)
        self.parts.append(Names(keys.copy(), offsets, text.copy()))

    @property
    def names(self) -> Names:
        return Names.concat(self.parts)


def _spans(text: Column) -> tuple[Bytes, Ints]:
    """The letters are read-only. Kernels take a copy, so that they compile only once."""
    _, offsets, letters = (text := text.fill_null("") if text.null_count else text).buffers()
    if not len(text):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    width = np.int32 if pa.types.is_string(text.type) else np.int64
    ends = np.frombuffer(offsets, width)[text.offset : text.offset + len(text) + 1]
    used = np.frombuffer(letters or b"", np.uint8)[ends[0] : ends[-1]]
    return used, np.subtract(ends, ends[0], dtype=np.int64)
