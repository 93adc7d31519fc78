"""The truth of a simulated site: who visits, what is on offer, and every chance of a click.

A story's click rate for a user is a product of its appeal, its age, the user's keenness, and how
their tastes meet its topics and its hidden angle. It does not depend on what they were shown
before, so any ranker's choices can be scored against the same truth.
"""

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.simulation.dice import Dice
from clicktide_core.simulation.pages import Search
from clicktide_core.simulation.people import People
from clicktide_core.simulation.stories import Stories
from clicktide_core.simulation.traffic import Traffic, Visits
from clicktide_core.simulation.world import World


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
