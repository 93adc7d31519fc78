"""Who comes when: each segment has its own hours of the day, and its own weekends."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clicktide_core.arrays.kernels import Bools, Ints
from clicktide_core.simulation.dice import Dice
from clicktide_core.simulation.people import People
from clicktide_core.simulation.world import DAY, HOUR, World

# What a view shows: one story, several, or the results of a query.
SINGLE, FRONT_PAGE, SEARCH = range(3)

_RELOAD_WITHIN = 300_000


@dataclass(frozen=True, slots=True)
class Visits:
    """Views before anything is shown. View n has the id v<n>, and user n the id u<n>."""

    number: Ints
    ts: Ints
    user: Ints
    layout: Ints
    original: Ints  # the view that this one reloads, or itself

    def __len__(self) -> int:
        return len(self.number)

    def __getitem__(self, chosen: slice | Bools | Ints) -> Self:
        columns = self.number, self.ts, self.user, self.layout, self.original
        return type(self)(*(column[chosen] for column in columns))


class Traffic:
    def __init__(self, world: World, dice: Dice, people: People) -> None:
        self._world, self._dice, self._people = world, dice, people
        rng = dice.generator("rhythms")
        self._edges = np.linspace(world.begins, world.ends, int(world.days * 96) + 2)
        middles = (self._edges[:-1, None] + self._edges[1:, None]) / 2
        peaks = rng.permutation(np.linspace(9, 21, world.segments)) * HOUR
        weekend = (middles // DAY + 3) % 7 >= 5
        rates = people.sizes * np.exp(
            np.cos((middles - peaks) * 2 * np.pi / DAY)
            + weekend * rng.normal(-0.1, 0.3, world.segments)
        )
        totals = rates.cumsum(axis=1)
        self._segment_edges = (totals[:, :-1] / totals[:, -1:]).T.copy()
        self._views_before = np.append(0, totals[:, -1].cumsum())
        self._views_before *= world.views / self._views_before[-1]

    def times(self, numbers: Ints) -> Ints:
        """They rise with the numbers."""
        places = numbers + self._dice.uniform("time", numbers)
        return np.interp(places, self._views_before, self._edges).astype(np.int64)

    def visits(self, numbers: Ints) -> Visits:
        world, dice = self._world, self._dice
        original = self._originals(numbers)
        period = np.searchsorted(self._views_before, original, side="right") - 1
        roll, segments = dice.uniform("segment", original), np.zeros(len(numbers), np.int64)
        for edges in self._segment_edges:
            segments += roll > edges[period]
        roll = dice.uniform("layout", original)
        layout = (roll < world.pages).astype(np.int64)
        layout[roll < world.pages * world.pages_with_query] = SEARCH
        users = self._people.pick(segments, original)
        return Visits(numbers, self.times(numbers), users, layout, original)

    def _originals(self, numbers: Ints) -> Ints:
        world = self._world
        reach = max(world.views * _RELOAD_WITHIN // (world.ends - world.begins), 1)
        original, open_ = numbers.copy(), np.arange(len(numbers))
        while len(open_):  # a reload may be of a reload
            current = original[open_]
            earlier = current - 1 - self._dice.below(reach, "reload of", current)
            reloads = (self._dice.uniform("reload", current) < world.repeats) & (earlier >= 0)
            open_ = open_[reloads]
            original[open_] = earlier[reloads]
        return original
