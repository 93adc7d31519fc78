"""The walk of the non-linear model over one page, and its E step.

After a click, the user leaves or jumps to any rank, and reads down from there until the next click
or until they tire. So the clicks are a Markov chain, whose states are the slots and the start. It
may come back to an item that it has clicked, and only first clicks are observed.
"""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, inlined, kernel, loop
from clicktide_core.clickmodels.slots import RANKS, Slots

START = RANKS  # as the origin of a jump
LEAVE = RANKS  # as its target, and as what follows a click
SATISFIES, KEEPS, LENDS = range(3)


class Walk(NamedTuple):
    """The parameters, or with a first axis of successes and trials, their counts."""

    attraction: Floats  # by pair
    effect: Floats  # by the pair last clicked: SATISFIES, KEEPS and LENDS
    jump: Floats  # by layout, origin and target; its counts have no trials
    go_on: Floats  # after a skip, by layout, whether there has been a click, and slot


@inlined
def effects(walk: Walk, pair: Array, origin: int) -> tuple[float, float, float]:
    """Of the last click: the chance that it satisfied, and then the chances of a click on an item
    that would have attracted and on one that would not."""
    if origin == START:
        return 0.0, 1.0, 0.0
    last = pair[origin]
    return walk.effect[last, SATISFIES], walk.effect[last, KEEPS], walk.effect[last, LENDS]


@loop
def forward(walk: Walk, pair: Array, layout: int, origin: int, looks: Floats, then: Floats) -> None:
    """From a click, fill in each slot's chance of a look, and of being the next click."""
    satisfies, keeps, lends = effects(walk, pair, origin)
    look, total, after = 0.0, 0.0, int(origin != START)
    for at in range(len(pair)):
        looks[at] = look = look + (1 - satisfies) * walk.jump[layout, origin, at]
        then[at] = look * (lends + (keeps - lends) * walk.attraction[pair[at]])
        total += then[at]
        look = (look - then[at]) * walk.go_on[layout, after, at]
    then[LEAVE] = max(1 - total, 1e-15)


@inlined
def _backward(
    walk: Walk, pair: Array, layout: int, origin: int, looks: Floats, worth: Floats, counts: Walk
) -> None:
    """Count the hidden steps from one click. A walk that ends in x next counts `worth[x]` times."""
    satisfies, keeps, lends = effects(walk, pair, origin)
    after, leave = int(origin != START), worth[LEAVE]
    onward, jumped, on_page = leave, 0.0, 0.0  # `onward`: the worth of a look at the next slot
    kept = kept_of = lent = lent_of = 0.0
    for at in range(len(pair) - 1, -1, -1):
        attract, go, look = walk.attraction[pair[at]], walk.go_on[layout, after, at], looks[at]
        skip = go * onward + (1 - go) * leave
        click = lends + (keeps - lends) * attract
        if at < len(pair) - 1:
            counts.go_on[0, layout, after, at] += look * (1 - click) * go * onward
            counts.go_on[1, layout, after, at] += look * (1 - click) * skip
        if_so = attract * (keeps * worth[at] + (1 - keeps) * skip)
        if_not = (1 - attract) * (lends * worth[at] + (1 - lends) * skip)
        onward = if_so + if_not
        counts.attraction[0, pair[at]] += look * if_so
        counts.attraction[1, pair[at]] += look * onward
        kept, kept_of = kept + look * attract * keeps * worth[at], kept_of + look * if_so
        lent, lent_of = lent + look * (1 - attract) * lends * worth[at], lent_of + look * if_not
        landing = (1 - satisfies) * walk.jump[layout, origin, at] * onward
        counts.jump[0, layout, origin, at] += landing
        jumped, on_page = jumped + landing, on_page + walk.jump[layout, origin, at]
    # A jump past the page's end is a way to leave. These are shared out among the targets later.
    counts.jump[1, layout, origin, len(pair)] += (1 - satisfies) * leave
    if origin != START:
        last, jumped = pair[origin], jumped + (1 - satisfies) * (1 - on_page) * leave
        counts.effect[0, last, SATISFIES] += satisfies * leave
        counts.effect[1, last, SATISFIES] += satisfies * leave + jumped
        counts.effect[0, last, KEEPS] += kept
        counts.effect[1, last, KEEPS] += kept_of
        counts.effect[0, last, LENDS] += lent
        counts.effect[1, last, LENDS] += lent_of


@loop
def admit(visits: Floats, size: int, then: Floats, rows: Ints, slots: Ints, spare: Floats) -> None:
    """Let the chain return to one more state.

    `visits[i, j]` is how often it comes to state j from state i before it first leaves the `size`
    states so far. State i is the slot `slots[i]`, whose next clicks are `then[rows[i]]`.
    """
    new, back = rows[size], then[rows[size], slots[size]]
    for i in range(size):
        into = out = 0.0
        for j in range(size):
            into += visits[i, j] * then[rows[j], slots[size]]
            out += then[new, slots[j]] * visits[j, i]
        spare[0, i], spare[1, i] = into, out
        back += then[new, slots[i]] * into
    visits[size, size] = stays = 1 / max(1 - back, 1e-12)
    for i in range(size):
        visits[i, size], visits[size, i] = spare[0, i] * stays, spare[1, i] * stays
        for j in range(size):
            visits[i, j] += spare[0, i] * stays * spare[1, j]


@kernel
def expect(slots: Slots, walk: Walk, counts: Walk) -> float:
    """Forward-backward. Returns the log-likelihood of the first clicks in their order."""
    size = RANKS + 1
    looks, then, worth = np.empty((size, size)), np.empty((size, size)), np.zeros((size, size))
    visits, spare, states = np.empty((size, size)), np.empty((2, size)), np.arange(size)
    path, log_likelihood = np.empty(size, np.int64), 0.0
    for page in range(len(slots.top)):
        start, stop, layout = slots.starts[page], slots.starts[page + 1], slots.layout[page]
        pair, clicks = slots.pair[start:stop], 0
        for at in range(stop - start):
            if slots.order[start + at]:
                path[slots.order[start + at] - 1] = at
                clicks += 1
        path[clicks] = LEAVE
        forward(walk, pair, layout, START, looks[START], then[START])
        worth[START, path[0]] = 1 / then[START, path[0]]
        log_likelihood += np.log(then[START, path[0]])
        for latest in range(clicks):
            # From this first click to the next one, by way of any returns to earlier clicks.
            forward(walk, pair, layout, path[latest], looks[latest], then[latest])
            admit(visits, latest, then, states, path, spare)
            target = path[latest + 1]
            for i in range(latest + 1):
                spare[0, i] = 0.0
                for j in range(latest + 1):
                    spare[0, i] += visits[i, j] * then[j, target]
            chance = spare[0, latest]
            log_likelihood += np.log(chance)
            for i in range(latest + 1):
                worth[i, target] += visits[latest, i] / chance
                for j in range(latest + 1):
                    worth[i, path[j]] += visits[latest, i] * spare[0, j] / chance
        for step in range(clicks + 1):
            row, origin = (step, path[step]) if step < clicks else (START, START)
            _backward(walk, pair, layout, origin, looks[row], worth[row], counts)
            for j in range(clicks + 1):
                worth[row, path[j]] = 0.0
    return log_likelihood


@kernel
def sample(slots: Slots, walk: Walk, rng: np.random.Generator) -> None:
    """Write the first clicks of one walk over each page into `slots.order`."""
    looks, then = np.empty(RANKS + 1), np.empty(RANKS + 1)
    for page in range(len(slots.top)):
        start, stop = slots.starts[page], slots.starts[page + 1]
        origin, clicks = START, 0
        while True:
            forward(walk, slots.pair[start:stop], slots.layout[page], origin, looks, then)
            origin, luck = 0, rng.random()
            while origin < stop - start and luck >= then[origin]:
                origin, luck = origin + 1, luck - then[origin]
            if origin == stop - start:
                break
            if slots.order[start + origin] == 0:
                slots.order[start + origin] = clicks = clicks + 1
