"""How users' features go together, which needs no clicks to learn.

The correlation matrix is taken to be the identity but for its leading components. Features that
go together tend to tell of the same taste, so a component learns from all their clicks at once.
"""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Ints
from clicktide_core.audience.lanes import LANES
from clicktide_core.audience.sample import Matrix

_RARE = 0.5  # added to a feature's sum of squares, so that a few users cannot make a component
_MARGIN = 1.05  # over the largest eigenvalue that chance gives


class Correlation(NamedTuple):
    vectors: Array  # by feature and component
    values: Array
    rest: float  # the eigenvalue of every other direction

    def power(self, exponent: float, matrix: Array) -> Array:
        """The correlation matrix to a power, times a matrix."""
        rest = self.rest**exponent
        extra = (self.values**exponent - rest)[:, None] * (self.vectors.T @ matrix)
        product: Array = rest * matrix + self.vectors @ extra
        return product


def correlate(sample: Matrix, columns: Ints, basis: Array, seed: int) -> Correlation:
    """Among some columns, by subspace iteration that goes on from `basis` and updates it."""
    size, (flipped, moments) = len(sample.people), sample.transposed(len(basis))
    means, squares = moments[:, columns]
    variances = np.maximum(squares - means**2, 0)
    scales = ((variances + _RARE / size) ** -0.5).astype(np.float32)[:, None]
    table, centre = np.zeros_like(basis), means.astype(np.float32)

    def times_correlation(vectors: Array) -> Array:
        table[columns, : vectors.shape[1]] = vectors * scales
        table[0] = -centre @ table[columns]
        product = flipped.times(sample.times(table))[columns, : vectors.shape[1]]
        scaled: Array = product * (scales / size)
        return scaled

    # A little noise brings in the features that are new.
    noise = np.random.default_rng(seed).random((len(columns), LANES), np.float32) - 0.5
    vectors = basis[columns] + 0.2 / max(len(columns), 1) ** 0.5 * noise
    vectors = _orthonormal(times_correlation(vectors))
    images = times_correlation(vectors)
    values, turn = np.linalg.eigh(vectors.T @ images)
    values, vectors = values[::-1], _orthonormal_in_order(images @ turn[:, ::-1])
    basis[:] = 0
    basis[columns, : len(values)] = vectors

    # A sample inflates eigenvalues, by the spiked covariance model (Baik and Silverstein 2006).
    ratio = float(variances @ scales[:, 0] ** 2) / size
    real = values > _MARGIN * (1 + ratio**0.5) ** 2
    excess = values[real] - 1 - ratio
    values = 1 + (excess + np.sqrt(excess**2 - 4 * ratio)) / 2
    return Correlation(vectors[:, real], values, float(values[-1]) if real.sum() == LANES else 1.0)


def _orthonormal(vectors: Array) -> Array:
    """A basis of their span."""
    values, turn = np.linalg.eigh(vectors.T.astype(np.float64) @ vectors)
    kept = values > 1e-8 * values.max(initial=0) + 1e-30
    basis: Array = vectors @ (turn[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    return basis


def _orthonormal_in_order(vectors: Array) -> Array:
    """Gram-Schmidt, by a Cholesky factor, which is several times faster than QR."""
    gram = vectors.T.astype(np.float64) @ vectors
    gram += (1e-9 * np.trace(gram) + 1e-30) * np.eye(len(gram))
    basis: Array = vectors @ np.linalg.inv(np.linalg.cholesky(gram)).T.astype(np.float32)
    return basis
