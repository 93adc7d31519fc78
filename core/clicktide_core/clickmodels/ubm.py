"""The user browsing model (Dupret and Piwowarski, 2008): its table and its E step.

A click needs a look and an attractive item. The chance of the look depends on the rank and on the
distance to the nearest click above. Every way of fitting the model goes through these functions.
"""

from clicktide_core.arrays.kernels import inlined

NO_CLICK = -1
LOWEST, HIGHEST = 1e-6, 1 - 1e-6  # of any estimated chance


@inlined
def cell_of(rank: int, last_click: int, ranks: int) -> tuple[int, int]:
    """The row and column of the examination table. Ranks are from 0; column 0 is NO_CLICK."""
    distance = 0 if last_click == NO_CLICK else rank - last_click
    return min(rank, ranks - 1), min(distance, ranks - 1)


@inlined
def posteriors(attraction: float, examination: float, clicked: bool) -> tuple[float, float]:
    """The chances that the item was attractive and that it was examined, given what happened."""
    if clicked:
        return 1.0, 1.0
    both = attraction * examination
    return (attraction - both) / (1 - both), (examination - both) / (1 - both)
