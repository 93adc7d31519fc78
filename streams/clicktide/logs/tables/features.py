"""A table's feature columns as the entries of its rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells, lists
from clicktide.logs.tables.cells import Column
from clicktide.logs.tables.survey import Survey
from clicktide.logs.words import plain
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Bools, Bytes, Ints, Records, loop
from clicktide_core.arrays.keys import NONE
from clicktide_core.events import CATEGORY, CONTEXT, EMPTY, FEATURE, NUMBER, OWN

NEVER_AMOUNTS = ("gender", "geo")
TILE_ROWS = 2_048
_MAY_BE_NUMBER = r"^\PL*\d|^(NA|-|-?inf|#.*!)$"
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
            rows, cell_values = every_row, batch[column]
            may_be_spelled = spelled_lists and self._source.is_text
            if lists.is_list(cell_values) or may_be_spelled:
                rows, cell_values = lists.marked_entries(cell_values) or (rows, cell_values)
            choices, values = cells.distinct(cell_values)
            listed = rows is not every_row
            kinds = np.zeros(len(values), FEATURE)
            kinds["field"], kinds["scope"] = field, scope
            kinds["value"], kinds["form"] = self._values(name, column, values, listed, scope, namer)
            yield Entries(rows, choices, kinds)

    def _values(
        self, name: str, column: str, values: Column, listed: bool, scope: int, namer: cells.Namer
    ) -> tuple[Ints, Bytes]:
        """The value and the form of each."""
        codes = self._codes.get(plain(column)) or self._codes.get(name) or {}
        coded = (listed and scope == OWN) or bool({name, plain(column)} & self._categories)
        untyped = self._source.is_text
        if cells.is_numeric(values) and not coded and not codes:
            amounts = cells.numbers(values)
            return amounts.view(np.int64), np.where(np.isfinite(amounts), NUMBER, EMPTY)
        if untyped:
            values = _recoded(cells.ids(cells.texts(values, cells.NOTHING)), _BOOLEANS | codes)
            # Asking the survey makes it read the whole log.
            amount = not coded and bool(cells.matches(values, _MAY_BE_NUMBER).any())
            amount = amount and (listed or name == "age" or self._survey.is_amount(column))
        else:
            values = _recoded(cells.texts(values), codes) if codes else values
            amount = not coded and (name == "age" or bool(codes))
        if not amount:
            keys = namer.keys(values)
            return keys, np.where(keys != NONE, CATEGORY, EMPTY)

        marked = untyped and cells.holds_any(values, b".,")
        amounts = cells.numbers(
            values, self._survey.decimal(self._source, column) if marked else "."
        )
        keys, forms = amounts.view(np.int64), np.where(np.isfinite(amounts), NUMBER, EMPTY)
        # Among amounts, a word such as "unknown" or "18-24" is a category.
        if len(words := np.flatnonzero(np.isnan(amounts))):
            keys[words] = namer.keys(cells.texts(values.take(words), cells.NO_NUMBER))
            forms[words] = np.where(keys[words] != NONE, CATEGORY, EMPTY)
        return keys, forms


def _recoded(text: Column, codes: dict[str, str]) -> Column:
    if not cells.among(text, tuple(codes)).any():
        return text
    return pa.array([codes.get(word, word) for word in text.to_pylist()], pa.string())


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
