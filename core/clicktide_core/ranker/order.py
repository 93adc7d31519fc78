"""Preferences from the position and order of a page's clicks (Joachims et al. 2005)."""

from collections.abc import Iterator

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, loop
from clicktide_core.ranker.clicks import Clicks
from clicktide_core.ranker.preferences import Preferences
from clicktide_core.ranker.settings import RULES

_BLOCK = 1 << 15  # clicks


def order_pairs(clicks: Clicks, name: str) -> Iterator[Preferences]:
    """A rule's distinct pairs, a block at a time, each with the summed worth of its clicks."""
    rule = RULES[name]
    chosen = np.flatnonzero(clicks.is_last) if rule.last_click_only else slice(None)
    slot, worth, winner = clicks.slot[chosen], clicks.worth[chosen], clicks.entry[chosen]
    start = np.maximum(slot - rule.above, clicks.page_start[chosen])
    stop = np.minimum(slot + rule.below + 1, clicks.page_stop[chosen])
    losers = clicks.clicked_entries if rule.beats_clicks else clicks.skipped_entries
    place_of = np.zeros(clicks.entries, np.int64)
    done = 0
    while done < len(slot):
        # A block ends with a winner's last click, so no pair is in two blocks.
        last = winner[min(done + _BLOCK, len(slot)) - 1]
        block = slice(done, done := int(np.searchsorted(winner, last, "right")))
        room = int((stop[block] - start[block]).sum())
        out: tuple[Array, ...] = (*np.empty((3, room), np.int64), np.empty(room))
        found = _tally(
            winner[block], worth[block], start[block], stop[block], losers, place_of, *out
        )
        yield Preferences(*(column[:found].copy() for column in out))


@loop
def _tally(
    winners: Ints,
    worth: Floats,
    start: Ints,
    stop: Ints,
    losers: Ints,
    place_of: Ints,
    winner: Ints,
    loser: Ints,
    count: Ints,
    weight: Floats,
) -> int:
    """Clicks come sorted by winner, so `place_of` a loser need only hold for the current one."""
    n = 0
    for i in range(len(winners)):
        a = winners[i]
        for slot in range(start[i], stop[i]):
            b = losers[slot]
            if b < 0 or b == a:
                continue
            place = place_of[b]
            if place >= n or winner[place] != a or loser[place] != b:
                place = place_of[b] = n
                winner[n], loser[n], count[n], weight[n] = a, b, 0, 0
                n += 1
            count[place] += 1
            weight[place] += worth[i]
    return n
