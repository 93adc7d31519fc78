"""The demo's site: its world, and how its visitors are served."""

import time
from dataclasses import replace
from itertools import pairwise

import numpy as np

from clicktide.serve.ranking import Ranker
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.events import Events
from clicktide_core.simulation.batches import numbered
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Choices, Site
from clicktide_core.simulation.traffic import Visits
from clicktide_core.simulation.world import DAY, HOUR, World

VIEWS_A_DAY = 100_000
HISTORY = 7 * DAY + 14 * HOUR
_WORLD = World(
    views=3650 * VIEWS_A_DAY, days=3650, users=40_000, pool=15, taste_spread=0.5, segment_share=0.9
)
# Kafka's intake rejects events from the future, so a clock that runs fast must start far back.
_WEEKS_BACK = 7 * 52
_STORIES_ON_A_PAGE = 4
_SLUMP_EVERY, _SLUMP_LASTS, _SLUMP_CTR = 19 * HOUR, 6 * HOUR, 0.35
_FIRST_SLUMP = HISTORY - _SLUMP_EVERY - _SLUMP_LASTS // 2  # so that the second is on at the start


class _WithSlumps(Simulator):
    """Now and then one segment loses interest for some hours, which the alerts should notice."""

    def true_ctr(self, visits: Visits, stories: Ints) -> Floats:
        rates = super().true_ctr(visits, stories)
        if stories.ndim == 2:  # the other form comes back here with this one
            turn, into = np.divmod(visits.ts - self.world.begins - _FIRST_SLUMP, _SLUMP_EVERY)
            is_theirs = self.people.segment[visits.user] == turn % self.world.segments
            rates[is_theirs & (turn >= 0) & (into < _SLUMP_LASTS)] *= _SLUMP_CTR
        return rates


class FrontPage:
    def __init__(self, seed: int) -> None:
        week, a_monday = 7 * DAY, _WORLD.begins
        weeks = (time.time_ns() // 1_000_000 - a_monday) // week - _WEEKS_BACK
        self.begins = self.now = a_monday + weeks * week
        self._simulator = _WithSlumps(replace(_WORLD, start=self.begins), seed)
        self._site = Site(self._simulator)

    def serve(self, views: int, ranker: Ranker) -> Events:
        """All that happens over the next views."""
        visits = self._site.next_visits(views)
        users, pools = numbered("u", visits.user).keys, self._simulator.pool(visits.ts)
        editions = np.flatnonzero(np.diff(pools.sum(axis=1), prepend=-1, append=-1))
        parts = []
        for start, stop in pairwise(editions):
            items = self._simulator.stories.keys[pools[start]]
            places, *rest = ranker.rank_many(users[start:stop], items, _STORIES_ON_A_PAGE)
            parts.append((pools[start][places], *rest))
        stories, buckets, propensities = map(np.concatenate, zip(*parts, strict=True))
        self.now = int(visits.ts[-1])
        return self._site.serve(
            visits, Choices(stories, ranker.bucket_names, buckets, propensities)
        )
