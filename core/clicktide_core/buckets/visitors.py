"""Distinct visitors, counted in fixed memory.

Each slot of a sketch keeps the highest hash that has fallen in it. A visitor who raises a slot has
not been counted before and never will be again, and whether they do has nothing to do with their
bucket. So these arrivals are a fair sample of the visitors, and each stands for 1 over its chance.
"""

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, inlined

SLOTS = 1 << 16
_SPAN = 1 << 32


def empty_sketch() -> tuple[Array, Floats]:
    """The slots, and the sum of their values."""
    return np.zeros(SLOTS, np.uint32), np.zeros(1)


@inlined
def arrive(slots: Array, filled: Floats, key: int) -> float:
    """How many new visitors this one stands for: 0 if seen before, or not in the sample."""
    slot, value = key & (SLOTS - 1), (key >> 32) & (_SPAN - 1)
    if value <= slots[slot]:
        return 0.0
    chance: float = 1 - filled[0] / (SLOTS * _SPAN)
    filled[0] += value - slots[slot]
    slots[slot] = value
    return 1 / chance
