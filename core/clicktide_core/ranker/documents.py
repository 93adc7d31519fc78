"""What a ranker ranks: a row of features for each item of each query."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from clicktide_core.arrays.kernels import Bools, Floats, Ints
from clicktide_core.arrays.keys import mix_all
from clicktide_core.arrays.table import Table

Sparse = Any  # scipy's csr_array
FEATURE_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Documents:
    query_key: Ints
    item_key: Ints  # NONE where the item has no name, so that no click can find it
    label: Floats  # NaN where it is not judged
    features: Sparse  # column j is feature j, of FEATURE_LIMIT

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: slice | Bools | Ints) -> Self:
        return type(self)(
            self.query_key[rows], self.item_key[rows], self.label[rows], self.features[rows]
        )

    @cached_property
    def query(self) -> Ints:
        """Each row's query, numbered from 0."""
        return Table().intern(self.query_key)

    @property
    def judged(self) -> Bools:
        return ~np.isnan(self.label)

    def find(self, query_keys: Ints, item_keys: Ints) -> Ints:
        """The first row of each item for its query, or -1."""
        own, first = np.unique(mix_all(self.item_key, self.query_key), return_index=True)
        table = Table(np.int64)
        slots = table.intern(own)
        table.rows[slots[slots >= 0]] = first[slots >= 0]
        return np.append(table.rows, -1)[table.find(mix_all(item_keys, query_keys))]


def select_features(features: Sparse, numbers: Ints) -> Sparse:
    """A column for each of the sorted `numbers`, at no cost for the columns between them."""
    column = np.searchsorted(numbers, features.indices)
    known = np.append(numbers, -1)[column] == features.indices
    starts = np.concatenate([[0], np.cumsum(known)])[features.indptr]
    return csr_array(
        (features.data[known], column[known], starts), shape=(features.shape[0], len(numbers))
    )
