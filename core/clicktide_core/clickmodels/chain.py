"""Inference for a user who reads from the top and, after each slot, goes on or leaves for good.

A page is given as three chances for each slot: of a click once it is looked at, of going on after
a skip, and of going on after a click.
"""

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, inlined

ATTRACT, AFTER_SKIP, AFTER_CLICK = range(3)
LONGEST = 1 << 16  # no page has this many slots


@inlined
def infer_looks(chances: Floats, order: Array, looks: Floats) -> float:
    """Fill `looks` with each slot's chance of having been looked at, given all the page's clicks.

    Returns the log-likelihood of those clicks.
    """
    size = last = len(order)
    last -= 1
    # Backward, up to the last click: the chance of no click from a slot on, if it is looked at.
    quiet = 1.0
    while last >= 0 and order[last] == 0:
        go = chances[last, AFTER_SKIP]
        looks[last] = quiet = (1 - chances[last, ATTRACT]) * (1 - go + go * quiet)
        last -= 1
    log_likelihood, product = 0.0, 1.0
    for at in range(last + 1):
        looks[at], click = 1.0, chances[at, ATTRACT]
        product *= click if order[at] else 1 - click
        if at < last:
            product *= chances[at, AFTER_CLICK if order[at] else AFTER_SKIP]
        if product < 1e-100:
            log_likelihood, product = log_likelihood + np.log(product), 1.0
    reach = chances[last, AFTER_CLICK] if last >= 0 else 1.0
    tail = max(1 - reach + reach * quiet, 1e-200)
    reach /= tail
    for at in range(last + 1, size):
        looks[at] *= reach
        reach *= (1 - chances[at, ATTRACT]) * chances[at, AFTER_SKIP]
    return float(log_likelihood + np.log(product * tail))


@inlined
def next_look(look: float, clicked: bool, attract: float, skip: float, click: float) -> float:
    """The chance of a look at the next slot, knowing the clicks down to this one."""
    return click if clicked else skip * look * (1 - attract) / (1 - look * attract)
