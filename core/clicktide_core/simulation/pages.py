"""Pages of several items, which are read as the user browsing model says."""

import numpy as np

from clicktide_core.arrays.kernels import Bools, Floats, Ints
from clicktide_core.arrays.names import Names
from clicktide_core.simulation import words
from clicktide_core.simulation.batches import numbered
from clicktide_core.simulation.dice import Dice, each_slot
from clicktide_core.simulation.world import World

RESULTS = 10  # on a page,
_MATCHES = 15  # out of those that a query has


def search_examination(rank: int, distance: Ints) -> Floats:
    """`rank` is from 0. `distance` is to the nearest click above, or 0 where there is none."""
    unclicked = 0.75**rank
    return np.where(distance == 0, unclicked, unclicked + (0.9 - unclicked) * 0.6**distance)


def front_examination(rank: int, distance: Ints) -> Floats:
    return np.where(distance == 0, 1, 0.7) / (1 + rank)


def browse(attraction: Floats, luck: Floats, *, search: bool) -> Bools:
    """The clicks on pages, one to a row, given a uniform draw for each slot."""
    examination = search_examination if search else front_examination
    clicks = np.zeros(attraction.shape, np.bool_)
    distance = np.zeros(len(attraction), np.int64)
    for rank in range(attraction.shape[1]):
        clicks[:, rank] = luck[:, rank] < attraction[:, rank] * examination(rank, distance)
        distance = np.where(clicks[:, rank], 1, distance + (distance > 0))
    return clicks


class Search:
    """`items` and their true `relevance` have a row for each of the `queries`."""

    def __init__(self, world: World, dice: Dice) -> None:
        self._dice = dice
        self.relevance = dice.generator("relevance").beta(1, 4, (world.queries, _MATCHES))
        self.queries, queries = Names.from_strings([words.query(n) for n in range(world.queries)])
        ids = numbered("d", np.arange(self.relevance.size))
        self.items = ids.keys.reshape(self.relevance.shape)
        self.names = Names.concat([queries, ids])

    def results(self, views: Ints) -> tuple[Ints, Ints, Floats]:
        """Each view's query, items and their relevance. The engine tends to put the best first."""
        roll = self._dice.uniform("query", views)
        queries = ((len(self.queries) + 1) ** roll).astype(np.int64) - 1  # Zipf's law
        noise = self._dice.uniform("engine", each_slot(views, _MATCHES))
        order = np.argsort(0.6 * noise - self.relevance[queries], axis=1)[:, :RESULTS]
        shown = queries[:, None], order
        return self.queries[queries], self.items[shown], self.relevance[shown]
