"""A table's feature columns as the entries of its rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells
from clicktide.logs.tables.survey import Survey
from clicktide.logs.words import plain
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Bools, Bytes, Ints, Records, loop
from clicktide_core.arrays.keys import NONE
from clicktide_core.events import CATEGORY, CONTEXT, EMPTY, FEATURE, NUMBER, OWN

NEVER_AMOUNTS = ("gender", "geo")
TILE_ROWS = 2_048
_LIST = r"^\s*\[.*\]\s*$|\|"
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}


class Entries(NamedTuple):
    """Entry i is `kinds[choices[i]]`, of row `rows[i]`. Rows ascend, and EMPTY is left out."""

    rows: Ints
    choices: Ints
    kinds: Records


class FeatureReader:
    """In a text file every cell is text, and the survey says what its column holds."""

    def __init__(self, source: Source, survey: Survey, settings: InputSettings) -> None:
        self._source, self._survey = source, survey
        self._codes = {plain(name): codes for name, codes in settings.values.items()}
        self._categories = {*map(plain, settings.categories), *NEVER_AMOUNTS}

    def read(
        self,
        batch: pa.RecordBatch,
        features: dict[str, str],
        scope: int,
        namer: cells.Namer,
        spelled_lists: bool,
    ) -> Iterator[Entries]:
        if not features:
            return
        every_row = np.arange(len(batch))
        fields = namer.keys(pa.array(list(features)))
        for field, (name, column) in zip(fields, features.items(), strict=True):
            rows, array = every_row, batch[column]
            if pa.types.is_nested(array.type):
                rows, array = cells.flattened(array)
            choices, values = cells.distinct(array)
            may_be_lists = spelled_lists and self._source.is_text
            if may_be_lists and (spelled := pl.Series(values)).str.contains(_LIST).any():
                rows, flat = _entries(spelled.gather(choices))
                choices, values = cells.distinct(flat.to_arrow())
            listed = rows is not every_row
            kinds = np.zeros(len(values), FEATURE)
            kinds["field"], kinds["scope"] = field, scope
            kinds["value"], kinds["form"] = self._values(name, column, values, listed, scope, namer)
            yield Entries(rows, choices, kinds)

    def _values(
        self, name: str, column: str, array: Any, listed: bool, scope: int, namer: cells.Namer
    ) -> tuple[Ints, Bytes]:
        codes = self._codes.get(plain(column)) or self._codes.get(name)
        coded = (listed and scope == OWN) or bool({name, plain(column)} & self._categories)
        untyped = self._source.is_text
        if cells.is_text(array) and not (untyped or codes or name == "age"):
            keys = namer.keys(array)
            return keys, np.where(keys != NONE, CATEGORY, EMPTY)
        values = pl.Series(array)
        if values.dtype.is_numeric() and not coded and not codes:
            amounts = cells.numbers(values)
            return amounts.view(np.int64), np.where(np.isfinite(amounts), NUMBER, EMPTY)

        text = cells.ids(cells.filled(values)) if untyped else cells.texts(values)
        text = text.replace((_BOOLEANS if untyped else {}) | (codes or {}))
        amount = (listed or self._survey.is_amount(column)) if untyped else bool(codes)
        amount |= name == "age"
        if coded or not amount:
            keys = namer.keys(text)
            return keys, np.where(keys != NONE, CATEGORY, EMPTY)
        amounts = cells.numbers(
            text, self._survey.decimal(self._source, column) if untyped else "."
        )
        # Among amounts, a word such as "unknown" or "18-24" is a category.
        words = cells.filled(text.set(pl.Series(~np.isnan(amounts)), None), cells.NO_NUMBER)
        keys, finite = namer.keys(words), np.isfinite(amounts)
        forms = np.where(finite, NUMBER, np.where(keys != NONE, CATEGORY, EMPTY))
        return np.where(finite, amounts.view(np.int64), keys), forms


def _entries(column: pl.Series) -> tuple[Ints, pl.Series]:
    text = pl.lit(column)  # a plain cell is one entry, even with spaces in it
    marked = pl.when(text.str.contains(_LIST)).then(text)
    return cells.entries(pl.select(marked.otherwise('"' + text + '"')).to_series())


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


def by_rank(column: Entries, shown: Ints) -> tuple[Entries, Bools]:
    """A context column whose lists have an entry for each item, and the rows where they do not."""
    sizes = np.bincount(column.rows, minlength=len(shown))
    if sizes.max(initial=0) <= 1:
        return column, np.zeros(len(shown), bool)
    kinds, places = (
        raw(column.kinds).take(column.choices).view(FEATURE),
        np.arange(len(column.rows)),
    )
    ranks = places - np.searchsorted(column.rows, column.rows)
    kinds["scope"] = np.where(sizes[column.rows] > 1, ranks, CONTEXT)
    return Entries(column.rows, places, kinds), (sizes > 1) & (sizes != shown)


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
