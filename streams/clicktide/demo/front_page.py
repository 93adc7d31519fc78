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

VIEWS_A_DAY = 48_000
HISTORY = 7 * DAY + 14 * HOUR
AT_RANDOM = DAY  # the first part of it
_DAYS = 6 * 364
# Tastes are stronger and profiles fuller than usual, so that a small site shows clear segments.
_WORLD = World(
    views=_DAYS * VIEWS_A_DAY,
    days=_DAYS,
    pool=30,
    users=60_000,
    ctr=0.06,
    appeal_spread=0.2,
    taste_spread=0.45,
    keenness_spread=0.2,
    segment_share=0.97,
    profiled=0.97,
    behaviors_per_user=12,
)
# Kafka's intake rejects events from the future, so a clock that runs fast must start far back.
_WEEKS_BACK = 4 * 52
_STORIES_ON_A_PAGE = 4
_SLUMP_EVERY, _SLUMP_LASTS, _SLUMP_CTR = 19 * HOUR, 6 * HOUR, 0.15
_FIRST_SLUMP = HISTORY - _SLUMP_EVERY - _SLUMP_LASTS // 2  # so that the second is on at the start


class _WithSlumps(Simulator):
    bored: int | None = None  # the segment that has lost interest, which the alerts should notice

    def true_ctr(self, visits: Visits, stories: Ints) -> Floats:
        rates = super().true_ctr(visits, stories)
        if self.bored is not None and stories.ndim == 2:  # the other form calls this one
            rates[self.people.segment[visits.user] == self.bored] *= _SLUMP_CTR
        return rates


class FrontPage:
    def __init__(self, seed: int) -> None:
        week, a_monday = 7 * DAY, _WORLD.begins
        weeks = (time.time_ns() // 1_000_000 - a_monday) // week - _WEEKS_BACK
        self.begins = self.now = a_monday + weeks * week
        self._simulator = _WithSlumps(replace(_WORLD, start=self.begins), seed)
        self._site = Site(self._simulator)

    def serve_at_random(self, views: int) -> Events:
        """As before the site had a ranker, or buckets."""
        visits = self._next_visits(views)
        return self._site.serve(visits, Choices(self._site.own_choices(visits).stories))

    def serve(self, views: int, ranker: Ranker) -> Events:
        """All that happens over the next views."""
        visits = self._next_visits(views)
        users, pools = numbered("u", visits.user).keys, self._simulator.pool(visits.ts)
        editions = np.flatnonzero(np.diff(pools.sum(axis=1), prepend=-1, append=-1))
        parts = []
        for start, stop in pairwise(editions):
            items = self._simulator.stories.keys[pools[start]]
            places, *rest = ranker.rank_many(users[start:stop], items, _STORIES_ON_A_PAGE)
            parts.append((pools[start][places], *rest))
        stories, buckets, propensities = map(np.concatenate, zip(*parts, strict=True))
        return self._site.serve(
            visits, Choices(stories, ranker.bucket_names, buckets, propensities)
        )

    def _next_visits(self, views: int) -> Visits:
        """A slump falls on the segment whose time of day it is."""
        visits, simulator = self._site.next_visits(views), self._simulator
        self.now = int(visits.ts[-1])
        turn, into = divmod(self.now - self.begins - _FIRST_SLUMP, _SLUMP_EVERY)
        if turn < 0 or into >= _SLUMP_LASTS:
            simulator.bored = None
        elif simulator.bored is None:
            people = simulator.people
            present = np.bincount(people.segment[visits.user], minlength=len(people.sizes))
            simulator.bored = int(np.argmax(present / people.sizes))
        return visits
