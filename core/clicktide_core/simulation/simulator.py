"""The truth of a simulated site: who visits, what is on offer, and every chance of a click.

A story's click rate for a user is a product of its appeal, its age, the user's keenness, and how
their tastes meet its topics and its hidden angle. It does not depend on what they were shown
before, so any ranker's choices can be scored against the same truth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.simulation.dice import Dice
from clicktide_core.simulation.pages import Search
from clicktide_core.simulation.people import People
from clicktide_core.simulation.stories import Stories
from clicktide_core.simulation.traffic import SINGLE, Traffic, Visits
from clicktide_core.simulation.world import World


@dataclass(frozen=True)
class Score:
    """Mean true click rates over some views."""

    views: int
    chosen: float
    best: float  # of a ranker that knows everything
    popular: float  # of one that knows which story is best for the audience as a whole
    random: float


class Simulator:
    def __init__(self, world: World, seed: int = 0) -> None:
        self.world, self.dice = world, Dice(seed)
        self.people = People(world, self.dice)
        self.stories = Stories(world, self.dice)
        self.search = Search(world, self.dice)
        self.traffic = Traffic(world, self.dice, self.people)

        self._level = world.ctr
        draws = np.arange(50_000)
        sample = self.visits(np.sort(self.dice.below(world.views, "sample", draws)))
        stories = self.stories.at(sample.ts, self.dice.below(world.pool, "sample place", draws))
        for _ in range(6):
            self._level *= world.ctr / float(self.true_ctr(sample, stories).mean())

    def visits(self, numbers: Ints) -> Visits:
        """Any of the views, which are numbered in time order from 0."""
        return self.traffic.visits(numbers)

    def pool(self, ts: Ints) -> Ints:
        """A row of the live stories for each time."""
        return self.stories.at(ts[:, None], np.arange(self.world.pool))

    def true_ctr(self, visits: Visits, stories: Ints) -> Floats:
        """The chance of a click in the top slot, for a story or a row of stories for each visit."""
        if stories.ndim == 1:
            return self.true_ctr(visits, stories[:, None])[:, 0]
        world, tastes = self.world, self.people.tastes(visits.user)
        if world.tastes_shift:
            shifted = visits.ts >= (world.begins + world.ends) // 2
            tastes[shifted] = np.roll(tastes[shifted], 1, axis=1)
        match = np.einsum("vt,vst->vs", tastes, self.stories.pulls.take(stories, axis=0))
        log_rate = self.stories.appeal(visits.ts[:, None], stories) + world.taste_spread * match
        log_rate += self.people.keenness(visits.user)[:, None]
        rates: Floats = -np.expm1(-self._level * np.exp(log_rate))
        return rates

    def best_ctr(self, visits: Visits) -> Floats:
        """The true click rate of each visit's best candidate."""
        best = np.zeros(len(visits))
        for part in self._parts(visits):
            best[part] = self.true_ctr(visits[part], self.pool(visits.ts[part])).max(axis=1)
        return best

    def score(self, visits: Visits, stories: Ints) -> Score:
        """Score the choice of a story for each visit, with the visits in time order."""
        totals = np.array([self.true_ctr(visits, stories).sum(), 0, 0, 0])
        for part in self._parts(visits):
            pool = self.pool(visits.ts[part])
            rates = self.true_ctr(visits[part], pool)
            editions = np.flatnonzero(np.diff(pool.sum(axis=1), prepend=-1))
            popular = np.add.reduceat(rates, editions).max(axis=1)
            totals[1:] += rates.max(axis=1).sum(), popular.sum(), rates.mean(axis=1).sum()
        return Score(len(visits), *(totals / len(visits)).tolist())

    def score_ids(self, views: Sequence[str], items: Sequence[str]) -> Score:
        """Score a file's decisions, on those of its views that showed a single story."""
        numbers = np.array([int(view[1:]) for view in views], np.int64)
        order = np.argsort(numbers)
        visits = self.visits(numbers[order])
        single = visits.layout == SINGLE
        stories = np.array([int(items[row][1:]) for row in order[single]], np.int64)
        return self.score(visits[single], stories)

    def _parts(self, visits: Visits) -> list[slice]:
        size = 200_000 // self.world.pool
        return [slice(start, start + size) for start in range(0, len(visits), size)]
