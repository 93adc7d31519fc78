"""The attributes of pages, as numbered inputs of a logistic model."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.keys import mix_all
from clicktide_core.arrays.table import Table
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.events import EMPTY, NUMBER

_FEWEST = 5  # entries that an attribute needs to get weights
_STEPS = 8  # that a number's range is cut into


class Inputs(NamedTuple):
    """Page i has the entries `starts[i]:starts[i + 1]`."""

    starts: Ints
    column: Ints
    scope: Array  # the slot of the page that it describes, or below 0 for all of them


def no_inputs(pages: Pages) -> Inputs:
    return Inputs(np.zeros(len(pages) + 1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int16))


class Attributes:
    """A category is one column. A number is cut at its quantiles, so any scale will do."""

    def __init__(self, pages: Pages) -> None:
        numbers = pages.features[pages.features["form"] == NUMBER]
        values, levels = numbers["value"].copy().view(np.float64), np.arange(1, _STEPS) / _STEPS
        self._cuts: dict[int, Floats] = {
            field: np.unique(np.quantile(values[numbers["field"] == field], levels, method="lower"))
            for field in np.unique(numbers["field"]).tolist()
        }
        self._columns = Table()
        rows = self._columns.intern(self._keys(pages))
        self._columns.keep(np.bincount(rows[rows >= 0], minlength=len(self)) >= _FEWEST)

    def __len__(self) -> int:
        return len(self._columns)

    def inputs(self, pages: Pages) -> Inputs:
        columns = self._columns.find(self._keys(pages))
        known = columns >= 0
        starts = np.append(0, np.cumsum(known))[pages.feature_starts]
        return Inputs(starts, columns[known], pages.features["scope"][known])

    def _keys(self, pages: Pages) -> Ints:
        features = pages.features
        fields, values = features["field"].copy(), features["value"].copy()
        for field, cuts in self._cuts.items():
            chosen = (fields == field) & (features["form"] == NUMBER)
            values[chosen] = np.searchsorted(cuts, values[chosen].view(np.float64))
        fields[features["form"] == EMPTY] = 0
        return mix_all(fields, values)
