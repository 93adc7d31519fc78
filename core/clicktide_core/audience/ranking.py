"""Ranking for one visitor."""

from typing import NamedTuple

from clicktide_core.arrays.kernels import Floats, Ints


class Ranking(NamedTuple):
    """Items by key, best first, with their CTRs and the ends of the 95% intervals."""

    segment: int
    items: Ints
    ctr: Floats
    low: Floats
    high: Floats
