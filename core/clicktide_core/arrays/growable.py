"""An array that grows at its end."""

import numpy as np
from numpy.typing import DTypeLike

from clicktide_core.arrays.kernels import Array, Bools, Ints


def raw(array: Array) -> Array:
    """View records as opaque bytes, which NumPy copies whole rather than field by field."""
    return array.view(f"V{array.itemsize}") if array.dtype.names else array


def renumbering(kept: Bools) -> Ints:
    """Each row's number once the others are gone, or -1. Index -1 also maps to -1."""
    numbers = np.full(len(kept) + 1, -1, np.int64)
    numbers[:-1][kept] = np.arange(np.count_nonzero(kept))
    return numbers


class Growable:
    """`rows` is the part in use. Growing may move it, so do not hold on to it."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.buffer: Array = np.zeros(0, dtype)
        self.size = 0

    def __len__(self) -> int:
        return self.size

    @property
    def rows(self) -> Array:
        return self.buffer[: self.size]

    def reserve(self, extra: int) -> None:
        if self.size + extra > len(self.buffer):
            larger = np.zeros(max(self.size + extra, 2 * self.size), self.buffer.dtype)
            raw(larger)[: self.size] = raw(self.rows)
            self.buffer = larger

    def grow(self, extra: int) -> Array:
        """Add rows of zeros, and return them."""
        self.reserve(extra)
        self.size += extra
        return self.buffer[self.size - extra : self.size]

    def extend(self, rows: Array) -> None:
        raw(self.grow(len(rows)))[:] = raw(rows)

    def keep(self, kept: Bools) -> None:
        self.buffer = raw(self.rows)[kept].view(self.buffer.dtype)
        self.size = len(self.buffer)

    def snapshot(self) -> Array:
        return raw(self.rows).copy().view(self.buffer.dtype)

    def restore(self, rows: Array) -> None:
        self.buffer, self.size = np.zeros(0, self.buffer.dtype), 0
        self.extend(rows)
