"""The kernels of top-down models whose three chances are logistic in what is known of the slot.

Each chance's odds are a product of factors: by pair, by rank, by the clicks above (the slot's
history), and by the page's attributes. Going on after a click is also divided by the utility of
every item clicked so far. Factors are kept as odds so that a slot costs no exponential.
"""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Floats, inlined, kernel
from clicktide_core.clickmodels.attributes import Inputs
from clicktide_core.clickmodels.chain import (
    AFTER_CLICK,
    AFTER_SKIP,
    ATTRACT,
    LONGEST,
    infer_looks,
    next_look,
)
from clicktide_core.clickmodels.slots import Slots, is_clicked, rank_of

# A history is the number of clicks above, up to MOST_CLICKS, and which of the last slots had one.
RECENT, MOST_CLICKS = 5, 5
HISTORIES = (MOST_CLICKS + 1) << RECENT
_MASK = (1 << RECENT) - 1


class Factors(NamedTuple):
    """The last axis is the chance, except in `utility`."""

    pair: Floats  # by pair, and by whether there is a click above
    rank: Floats  # by layout and rank
    history: Floats  # by layout and history
    attribute: Floats
    utility: Floats  # by pair


@inlined
def _after(history: int, clicked: int) -> int:
    count = min((history >> RECENT) + clicked, MOST_CLICKS)
    return count << RECENT | (history << 1 | clicked) & _MASK


@inlined
def _page_odds(slots: Slots, page: int, inputs: Inputs, odds: Factors, base: Floats) -> None:
    """Fill `base` with the factors that do not depend on clicks."""
    start, size = slots.starts[page], slots.starts[page + 1] - slots.starts[page]
    for at in range(size):
        for kind in range(3):
            base[at, kind] = odds.rank[slots.layout[page], rank_of(slots, page, start + at), kind]
    for entry in range(inputs.starts[page], inputs.starts[page + 1]):
        scope = inputs.scope[entry]
        for at in range(max(scope, 0), size if scope < 0 else min(scope + 1, size)):
            for kind in range(3):
                base[at, kind] *= odds.attribute[inputs.column[entry], kind]


@inlined
def _chance(odds: Factors, base: float, pair: int, layout: int, history: int, kind: int) -> float:
    product = base * odds.pair[pair, min(history, 1), kind] * odds.history[layout, history, kind]
    product = min(max(product, 1e-12), 1e12)
    return float(product / (1 + product))


@kernel
def gradient(slots: Slots, inputs: Inputs, odds: Factors, slopes: Factors, bends: bool) -> float:
    """The log-likelihood. Adds its slope in the log of each factor to `slopes`.

    The slope is that of the E step's expected log-likelihood. With `bends`, adds that one's
    curvature instead.
    """
    chances, base, looks = np.empty((LONGEST, 3)), np.empty((LONGEST, 3)), np.empty(LONGEST)
    histories, log_likelihood = np.empty(LONGEST, np.int64), 0.0
    for page in range(len(slots.top)):
        start, stop, layout = slots.starts[page], slots.starts[page + 1], slots.layout[page]
        _page_odds(slots, page, inputs, odds, base)
        history, gained = 0, 1.0
        for at in range(stop - start):
            pair, clicked = slots.pair[start + at], slots.order[start + at] > 0
            move = AFTER_CLICK if clicked else AFTER_SKIP
            if clicked:
                gained *= odds.utility[pair]
                base[at, move] /= gained
            for kind in (ATTRACT, move):
                chances[at, kind] = _chance(odds, base[at, kind], pair, layout, history, kind)
            histories[at], history = history, _after(history, int(clicked))
        log_likelihood += infer_looks(chances, slots.order[start:stop], looks)

        later = 0.0  # what the moves after this click and all lower ones ask of its utility
        errors = base
        for at in range(stop - start - 1, -1, -1):
            pair, clicked = slots.pair[start + at], slots.order[start + at] > 0
            move, rank = AFTER_CLICK if clicked else AFTER_SKIP, rank_of(slots, page, start + at)
            errors[at, AFTER_SKIP] = errors[at, AFTER_CLICK] = 0.0
            for kind in (ATTRACT, move):
                if kind == move and start + at == stop - 1:
                    break
                chance, outcome = chances[at, kind], looks[at + 1] if kind == move else clicked
                error = outcome - looks[at] * chance
                errors[at, kind] = error = looks[at] * chance * (1 - chance) if bends else error
                slopes.pair[pair, min(histories[at], 1), kind] += error
                slopes.rank[layout, rank, kind] += error
                slopes.history[layout, histories[at], kind] += error
            if clicked:
                later += errors[at, move] if bends else -errors[at, move]
                slopes.utility[pair] += later
        for entry in range(inputs.starts[page], inputs.starts[page + 1]):
            scope, size = inputs.scope[entry], stop - start
            for at in range(max(scope, 0), size if scope < 0 else min(scope + 1, size)):
                for kind in range(3):
                    slopes.attribute[inputs.column[entry], kind] += errors[at, kind]
    return log_likelihood


@inlined
def _three(
    odds: Factors, base: Floats, at: int, pair: int, layout: int, history: int, gained: float
) -> tuple[float, float, float]:
    return (
        _chance(odds, base[at, ATTRACT], pair, layout, history, ATTRACT),
        _chance(odds, base[at, AFTER_SKIP], pair, layout, history, AFTER_SKIP),
        _chance(odds, base[at, AFTER_CLICK] / gained, pair, layout, history, AFTER_CLICK),
    )


@kernel
def predict(slots: Slots, inputs: Inputs, odds: Factors, luck: Floats) -> tuple[Floats, Floats]:
    """The plain chance sums over histories. Paths that share one share their mean utility too."""
    plain, conditional = np.zeros(len(slots.pair)), np.empty(len(slots.pair))
    base = np.empty((LONGEST, 3))
    paths = np.zeros((2, HISTORIES, 2))  # chance of a look, and that times the factor of utility
    for page in range(len(slots.top)):
        start, layout = slots.starts[page], slots.layout[page]
        _page_odds(slots, page, inputs, odds, base)
        history, gained, look = 0, 1.0, 1.0
        paths.fill(0.0)
        paths[0, 0, 0] = paths[0, 0, 1] = 1.0
        for at in range(slots.starts[page + 1] - start):
            slot, now = start + at, at % 2
            pair = slots.pair[slot]
            utility = odds.utility[pair]
            for path in range(HISTORIES):
                reach = paths[now, path, 0]
                if reach > 0:
                    mean = paths[now, path, 1] / reach
                    attract, skip, click = _three(
                        odds, base, at, pair, layout, path, mean * utility
                    )
                    plain[slot] += reach * attract
                    skip, click = reach * (1 - attract) * skip, reach * attract * click
                    skipped, chosen = _after(path, 0), _after(path, 1)
                    paths[1 - now, skipped, 0] += skip
                    paths[1 - now, skipped, 1] += skip * mean
                    paths[1 - now, chosen, 0] += click
                    paths[1 - now, chosen, 1] += click * mean * utility
                    paths[now, path, 0] = paths[now, path, 1] = 0.0

            attract, skip, click = _three(odds, base, at, pair, layout, history, gained * utility)
            conditional[slot] = look * attract
            clicked = is_clicked(slots, slot, conditional[slot], luck)
            look, history = (
                next_look(look, clicked, attract, skip, click),
                _after(history, int(clicked)),
            )
            gained *= utility if clicked else 1.0
    return plain, conditional
