"""A table's feature columns as the entries of its rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.logs import cells
from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.kernels import Bytes, Ints, Records, loop
from clicktide_core.events import CATEGORY, EMPTY, FEATURE, NUMBER

NEVER_AMOUNTS = ("gender", "geo")
TILE_ROWS = 2_048


class Entries(NamedTuple):
    """Entry i is `kinds[choices[i]]`, of row `rows[i]`. Rows ascend, and EMPTY is left out."""

    rows: Ints
    choices: Ints
    kinds: Records


class FeatureReader:
    def __init__(self, settings: InputSettings, untyped: bool) -> None:
        """In an `untyped` table every cell is text, so its columns' types have to be judged."""
        self._settings = settings
        self._untyped = untyped
        self._amounts: dict[str, bool] = {}

    def read(
        self, batch: pa.RecordBatch, features: dict[str, str], scope: int, namer: cells.Namer
    ) -> Iterator[Entries]:
        every_row = np.arange(len(batch))
        fields = namer.keys(pl.Series(list(features), dtype=pl.String))
        for field, (name, column) in zip(fields, features.items(), strict=True):
            rows, (choices, values) = every_row, _distinct(batch[column])
            if self._holds_lists(values):
                rows, flat = self._entries(values.gather(choices))
                choices, values = _distinct(flat.to_arrow())
            listed = rows is not every_row
            kinds = np.zeros(len(values), FEATURE)
            kinds["field"], kinds["scope"] = field, scope
            kinds["value"], kinds["form"] = self._values(name, column, values, listed, namer)
            yield Entries(rows, choices, kinds)

    def _holds_lists(self, values: pl.Series) -> bool:
        if self._untyped and values.dtype == pl.String:
            return bool(values.str.contains(r"^\[.*\]$|\|").any())
        return cells.is_list(values)

    def _entries(self, column: pl.Series) -> tuple[Ints, pl.Series]:
        if not cells.is_list(column):  # a plain cell is one entry, even with spaces in it
            text = pl.lit(column)
            marked = pl.when(text.str.contains(r"^\[.*\]$|\|")).then(text)
            column = pl.select(marked.otherwise('"' + text + '"')).to_series()
        return cells.entries(column)

    def _values(
        self, name: str, column: str, values: pl.Series, listed: bool, namer: cells.Namer
    ) -> tuple[Ints, Bytes]:
        settings = self._settings
        codes = settings.values.get(column) or settings.values.get(name)
        coded = listed or name in NEVER_AMOUNTS or {name, column} & set(settings.categories)
        if values.dtype.is_numeric() and not coded and not codes:
            amounts = cells.numbers(values)
            return amounts.view(np.int64), np.where(np.isfinite(amounts), NUMBER, EMPTY)

        text = cells.texts(values)
        if codes:
            text = text.replace(codes)
        if self._untyped:
            text = text.replace(
                {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
            )
        keys = namer.keys(text)
        forms = np.where(keys != 0, CATEGORY, EMPTY)
        if not coded and (self._untyped or codes or name == "age"):
            amounts = cells.numbers(text)
            finite = np.isfinite(amounts)
            if column not in self._amounts and keys.any():
                # Judged once, so that a column does not change type. 007 is a code.
                mostly = 2 * finite.sum() >= np.count_nonzero(keys)
                padded = text.str.contains(r"^0\d").any()
                self._amounts[column] = name == "age" or bool(mostly and not padded)
            if self._amounts.get(column):
                keys[finite], forms[finite] = amounts.view(np.int64)[finite], NUMBER
                forms[text.str.contains(r"(?i)^(nan?|null|[+-]?inf)$").fill_null(False)] = EMPTY
        return keys, forms


def _distinct(array: Any) -> tuple[Ints, pl.Series]:
    """Each cell's place among some values, so that a repeated text is worked on only once."""
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        array = array.dictionary_encode()
    if not pa.types.is_dictionary(array.type):
        return np.arange(len(array)), pl.Series(array)
    values = pa.concat_arrays([array.dictionary, pa.nulls(1, array.dictionary.type)])
    return array.indices.cast(pa.int32()).fill_null(len(values) - 1).to_numpy().astype(
        np.int64
    ), pl.Series(values)


def assemble(columns: Sequence[Entries], n_rows: int) -> tuple[Ints, Records]:
    """How many entries each row has, and all of them in the order of rows, then of columns."""
    counts = np.zeros(n_rows, np.int64)
    for column in columns:
        _count(*column, counts)
    features = np.empty(counts.sum(), FEATURE)
    places = np.cumsum(counts) - counts
    # A few rows at a time, so that the columns write to memory that is in the CPU's cache.
    edges = np.arange(0, n_rows + TILE_ROWS, TILE_ROWS)
    cuts = [np.searchsorted(column.rows, edges).tolist() for column in columns]
    for tile in range(len(edges) - 1):
        for (rows, choices, kinds), cut in zip(columns, cuts, strict=True):
            part = slice(cut[tile], cut[tile + 1])
            _place(rows[part], choices[part], kinds, places, features)
    return counts, features


def entries_of(rows: Records, features: Records, owners: Ints) -> Entries:
    """The features of decoded `rows`, as entries of the table's rows `owners`."""
    return Entries(np.repeat(owners, rows["n_features"]), np.arange(len(features)), features)


@loop
def _count(rows: Ints, choices: Ints, kinds: Records, counts: Ints) -> None:
    for i in range(len(rows)):
        counts[rows[i]] += kinds[choices[i]]["form"] != EMPTY


@loop
def _place(rows: Ints, choices: Ints, kinds: Records, places: Ints, features: Records) -> None:
    for i in range(len(rows)):
        if kinds[choices[i]]["form"] != EMPTY:
            features[places[rows[i]]] = kinds[choices[i]]
            places[rows[i]] += 1
