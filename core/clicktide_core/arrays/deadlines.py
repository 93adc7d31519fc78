"""A deadline for each row of a growing array, from which the due rows can be taken cheaply."""

import numpy as np

from clicktide_core.arrays.growable import Growable
from clicktide_core.arrays.kernels import Bools, Ints, kernel

NEVER = np.iinfo(np.int64).max
_BLOCK = 1024


@kernel
def _pop(times: Ints, floors: Ints, before: int) -> Ints:
    blocks = [block for block in range(len(floors)) if floors[block] < before]
    due = np.empty(len(blocks) * _BLOCK, np.int64)
    found = 0
    for block in blocks:
        floor = NEVER
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(times))):
            if times[row] < before:
                times[row] = NEVER
                due[found] = row
                found += 1
            floor = min(floor, times[row])
        floors[block] = floor
    return due[:found]


class Deadlines:
    """Rows come in rough time order, so a lower bound for each block lets `pop` skip most."""

    def __init__(self) -> None:
        self._times = Growable(np.int64)
        self._floors = Growable(np.int64)

    @property
    def pending(self) -> Bools:
        return np.not_equal(self._times.rows, NEVER)

    def add(self, times: Ints) -> None:
        first_block = len(self._times) // _BLOCK
        self._times.extend(times)
        self._forget_floors(first_block)

    def _forget_floors(self, first_block: int) -> None:
        self._floors.size = first_block
        self._floors.claim(-(-len(self._times) // _BLOCK) - first_block).fill(-NEVER)

    def pop(self, before: int) -> Ints:
        """The rows whose deadline is before a time. Each is returned only once."""
        return _pop(self._times.rows, self._floors.rows, before)

    def keep(self, kept: Bools) -> None:
        self._times.keep(kept)
        self._forget_floors(0)

    def snapshot(self) -> Ints:
        return self._times.snapshot()

    def restore(self, times: Ints) -> None:
        self._times.restore(times)
        self._forget_floors(0)
