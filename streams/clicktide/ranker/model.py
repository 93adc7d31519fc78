"""A trained ranker, as programs load it and score with it. Its file is a small JSON object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import expit

from clicktide.errors import UserError
from clicktide.outputs.files import write_text
from clicktide.ranker.svmlight import read_features
from clicktide_core.arrays.kernels import Floats
from clicktide_core.ranker.documents import FEATURE_LIMIT, Sparse
from clicktide_core.ranker.linear import LinearModel


class _Saved(msgspec.Struct):
    format: Literal["clicktide-ranker-1"]
    method: str
    slope: float
    bias: float
    weights: dict[Annotated[int, msgspec.Meta(ge=0, lt=FEATURE_LIMIT)], float]


@dataclass(frozen=True)
class Ranker:
    """Scores rows of features. A higher score ranks first.

    Rows are mappings such as `{1: 0.3, 7: 2.0}`, or a dense or sparse matrix laid out as
    scikit-learn reads the training file: column 0 is feature 1, unless that file had a feature 0.
    """

    method: str
    linear: LinearModel

    @property
    def weights(self) -> dict[int, float]:
        return dict(zip(self.linear.numbers.tolist(), self.linear.weights.tolist(), strict=True))

    def score(self, rows: Any) -> Floats:
        features = _from_mappings(rows) if _are_mappings(rows) else self._from_matrix(rows)
        if not np.isfinite(features.data).all():
            raise UserError("features must be finite numbers")
        return self.linear.score(features)

    def probability(self, rows: Any) -> Floats:
        """The chance that each row is relevant."""
        chances: Floats = expit(self.linear.log_odds(self.score(rows)))
        return chances

    def score_file(self, path: Path | str, not_judged: float = -1) -> pl.DataFrame:
        """The query, item and score of each line of an SVMlight file."""
        file = read_features(path, not_judged)
        scores = self.linear.score(file.documents.features)
        return file.lines.select("query", "item", score=pl.Series(scores))

    def save(self, path: Path | str) -> None:
        linear = self.linear
        saved = _Saved("clicktide-ranker-1", self.method, linear.slope, linear.bias, self.weights)
        write_text(Path(path), msgspec.json.format(msgspec.json.encode(saved)).decode() + "\n")

    @classmethod
    def load(cls, path: Path | str) -> Self:
        try:
            saved = msgspec.json.decode(Path(path).read_bytes(), type=_Saved)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UserError(f"{path} is not a saved ranker: {error}") from None
        numbers = sorted(saved.weights)
        weights = np.array([saved.weights[number] for number in numbers])
        linear = LinearModel(np.array(numbers, np.int64), weights, saved.slope, saved.bias)
        return cls(saved.method, linear)

    def _from_matrix(self, rows: Any) -> Sparse:
        matrix = csr_array(rows, dtype=np.float64)
        numbers = self.linear.numbers
        first = 0 if 0 in numbers else 1
        width = numbers.max(initial=0) + 1 - first
        if matrix.ndim != 2 or matrix.shape[1] != width:
            raise UserError(
                f"the ranker takes rows of {width} columns, from feature {first}, "
                f"not a matrix of shape {matrix.shape}"
            )
        parts = matrix.data, matrix.indices + first, matrix.indptr
        return csr_array(parts, shape=(matrix.shape[0], FEATURE_LIMIT))


def _are_mappings(rows: Any) -> bool:
    return isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows)


def _from_mappings(rows: Sequence[Mapping[int, float]]) -> Sparse:
    numbers = np.array([int(number) for row in rows for number in row], np.int64)
    values = np.array([value for row in rows for value in row.values()], np.float64)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_array((values, numbers, starts), shape=(len(rows), FEATURE_LIMIT))
