"""An array that grows at its end."""

from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from clicktide_core.arrays.kernels import Array, Bools, Ints, kernel

_MOST_SPARE = 1 << 30  # bytes
_PIECE = 1 << 13  # rows


@cache
def _opaque(size: int) -> np.dtype[np.void]:
    return np.dtype((np.void, size))


def raw(array: Array) -> Array:
    """View records as opaque bytes, which NumPy copies whole rather than field by field."""
    return array.view(_opaque(array.itemsize)) if array.dtype.names else array


@kernel
def renumbering(kept: Bools) -> Ints:
    """Each row's number once the others are gone, or -1. Index -1 also maps to -1."""
    numbers, count = np.full(len(kept) + 1, -1, np.int64), 0
    for row in range(len(kept)):
        numbers[row] = count if kept[row] else -1
        count += kept[row]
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
            # Pages that are never written cost nothing, so room to spare is cheaper than copying.
            spare = min(3 * self.size, max(_MOST_SPARE // self.buffer.itemsize, self.size // 2))
            self._move(self.size + max(extra, spare))

    def _move(self, capacity: int) -> None:
        buffer = np.empty(capacity, self.buffer.dtype)
        raw(buffer)[: self.size] = raw(self.rows)
        self.buffer = buffer

    def claim(self, extra: int) -> Array:
        """Add rows that hold anything at all, and return them to be written."""
        self.reserve(extra)
        self.size += extra
        return self.buffer[self.size - extra : self.size]

    def grow(self, extra: int) -> Array:
        """Add rows of zeros, and return them."""
        rows = self.claim(extra)
        rows.view(np.uint8).fill(0)
        return rows

    def extend(self, rows: Array) -> None:
        raw(self.claim(len(rows)))[:] = raw(rows)

    def keep(self, kept: Bools) -> None:
        """Drop the other rows in place, a piece at a time: fresh memory is slow to touch."""
        rows, self.size = raw(self.rows), 0
        for start in range(0, len(rows), _PIECE):
            self.extend(rows[start : start + _PIECE][kept[start : start + _PIECE]])
        if self.size < len(rows) // 16:
            self._move(self.size)

    def snapshot(self) -> Array:
        return raw(self.rows).copy().view(self.buffer.dtype)

    def restore(self, rows: Array) -> None:
        self.size = 0
        self.extend(rows)
