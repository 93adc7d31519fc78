"""The non-linear model's predictions, which sum over the orders of clicks.

To ask only about the slots down to some rank, the chain is censored: the lower slots are taken out
one by one, and each path through one becomes a direct step. The chance of the clicks above a rank
is then that of the censored chain visiting just those slots, in any order.
"""

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints, kernel, loop
from clicktide_core.clickmodels.slots import RANKS, Slots
from clicktide_core.clickmodels.walks import LEAVE, START, Walk, admit, forward

EXACT_CLICKS = 10  # beyond these, a rank is told only of the nearest clicks above it


@loop
def _censor(then: Floats, gone: int, kept: Ints, count: int) -> None:
    """Take a slot out of the chain, which keeps the first `count` slots of `kept`."""
    stays = 1 / max(1 - then[gone, gone], 1e-12)
    for i in range(count + 1):
        origin = kept[i] if i < count else START
        through = then[origin, gone] * stays
        for j in range(count):
            then[origin, kept[j]] += through * then[gone, kept[j]]
        then[origin, LEAVE] += through * then[gone, LEAVE]


@loop
def _sum_orders(
    then: Floats, clicked: Ints, count: int, reach: Floats, members: Ints, work: Floats
) -> tuple[float, float]:
    """The chances of visiting all of `clicked[:count]` and no more: but for the last, and with it.

    `reach[subset, i]` is the chance of having visited just that subset, with i as the newest.
    `work[n]` is `admit`'s visits among the subset's n highest members, which its neighbours share.
    """
    without, whole = then[START, LEAVE], 0.0
    reach[: 1 << count, :count] = 0.0
    for i in range(count):
        reach[1 << i, i] = then[START, clicked[i]]
    spare, places = work[0], members[1]
    for subset in range(1, 1 << count):
        size = 0
        for i in range(count - 1, -1, -1):
            if subset >> i & 1:
                members[0, size], places[size] = clicked[i], i
                size += 1
        for i in range(size - 1):
            for j in range(size - 1):
                work[size, i, j] = work[size - 1, i, j]
        admit(work[size], size - 1, then, members[0], members[0], spare)
        leaves = 0.0
        for j in range(size):
            visits = 0.0
            for i in range(size):
                visits += reach[subset, places[i]] * work[size, i, j]
            leaves += visits * then[members[0, j], LEAVE]
            for i in range(count):
                if not subset >> i & 1:
                    reach[subset | 1 << i, i] += visits * then[members[0, j], clicked[i]]
        if subset == (1 << count - 1) - 1:
            without = leaves
        whole = leaves
    return without, whole


@kernel
def predict(slots: Slots, walk: Walk) -> tuple[Floats, Floats]:
    plain, conditional = np.empty(len(slots.pair)), np.empty(len(slots.pair))
    size, most = RANKS + 1, EXACT_CLICKS + 1
    then, small, visits = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    looks, spare, every = np.empty(size), np.empty((2, size)), np.arange(size)
    clicked, members = np.empty(size, np.int64), np.empty((2, most), np.int64)
    reach, work = np.empty((1 << most, most)), np.empty((most + 1, most, most))
    for page in range(len(slots.top)):
        start, stop = slots.starts[page], slots.starts[page + 1]
        pair, length = slots.pair[start:stop], stop - start
        for step in range(length + 1):
            origin = step if step < length else START
            forward(walk, pair, slots.layout[page], origin, looks, then[origin])

        # A slot is clicked at all as often as it is visited, over its visits once it has been.
        for at in range(length):
            admit(visits, at, then, every, every, spare)
        for at in range(length):
            total = 0.0
            for first in range(length):
                total += then[START, first] * visits[first, at]
            plain[start + at] = total / visits[at, at]

        for at in range(length - 1, -1, -1):
            clicked[0], count = at, 1  # this slot, then the clicks above it, the nearest first
            for above in range(at - 1, -1, -1):
                if slots.order[start + above]:
                    clicked[count], count = above, count + 1
            chain = then
            if count > most:  # the far clicks may or may not happen, so they are censored too
                chain = small
                for i in range(count + 1):
                    origin = clicked[i] if i < count else START
                    for j in range(count + 1):
                        target = clicked[j] if j < count else LEAVE
                        small[origin, target] = then[origin, target]
                while count > most:
                    count -= 1
                    _censor(small, clicked[count], clicked, count)
            clicked[0], clicked[count - 1] = clicked[count - 1], at
            without, whole = _sum_orders(chain, clicked, count, reach, members, work)
            conditional[start + at] = whole / max(without + whole, 1e-300)
            _censor(then, at, every, at)
    return plain, conditional
