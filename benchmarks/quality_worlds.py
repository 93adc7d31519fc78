"""Sites whose true CTRs are known: the simulator's worlds, and others that are built differently.

The others share no constants and no structure with the simulator, so that what suits only the
simulator shows up. Their features are independent of each other, and their link is logistic.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy.special import expit, logit

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.names import Names
from clicktide_core.events import CATEGORY, CLICK, ITEM, NUMBER, RETIRED, USER, Events
from clicktide_core.simulation.batches import numbered, rows_of, views_of, with_features
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import DAY, WORLDS, World


class Case(Protocol):
    def log(self) -> Iterator[Events]:
        """Sorted batches, in which a view's `origin` is its number."""

    def truth(self, views: Ints) -> tuple[Ints, Floats]:
        """For each view, a row of its candidates' keys and a row of their true CTRs."""


class Simulated:
    def __init__(self, world: World, seed: int) -> None:
        self._simulator = Simulator(replace(world, pages=0), seed)

    def log(self) -> Iterator[Events]:
        return Site(self._simulator).log(chunk=50_000)

    def truth(self, views: Ints) -> tuple[Ints, Floats]:
        visits = self._simulator.visits(views)
        pool = self._simulator.pool(visits.ts)
        return self._simulator.stories.keys[pool], self._simulator.true_ctr(visits, pool)


@dataclass(frozen=True)
class Plan:
    tastes_from: str  # "groups", "numbers", "interests" or "nothing" that a profile shows
    views: int = 400_000
    ctr: float = 0.06
    pool: int = 12
    turns: int = 8  # how many items stand in each place of the pool, one after another
    days: float = 10
    topics: int = 8
    strength: float = 0.5
    views_per_user: int = 5
    item_features: bool = True
    on_views: bool = False  # features come with each view, and there are no user ids
    targeted: float = 0.0  # the share of views that get the best item for the visitor's group


PLANS = {
    "groups": Plan("groups"),
    "interests": Plan("interests", topics=30, pool=40, ctr=0.02),
    "numbers": Plan("numbers", on_views=True, ctr=0.12, strength=0.3),
    "evergreen": Plan("groups", turns=1, pool=30, item_features=False, days=90),
    "regulars": Plan("nothing", views_per_user=100, strength=0.7),
    "targeted": Plan("groups", targeted=0.85),
}


class Planned:
    def __init__(self, plan: Plan, seed: int) -> None:
        self._plan, random = plan, np.random.default_rng(seed)
        users, items = plan.views // plan.views_per_user, plan.pool * plan.turns
        self._user = random.integers(users, size=plan.views)
        self._ts = 1_700_000_000_000 + np.sort(random.integers(plan.days * DAY, size=plan.views))
        self._phase = random.random(plan.pool) * (plan.turns > 1)
        self._topic = random.integers(plan.topics, size=items)
        self._quality = random.normal(logit(plan.ctr), 0.3, items)
        self._pull = np.eye(plan.topics)[self._topic] + random.normal(0, 0.1, (items, plan.topics))
        self._items = numbered("i", np.arange(items))
        self._words = numbered("w", np.arange(100))

        codes = random.integers((2, 3, 40), size=(users, 3))
        age, numbers = random.uniform(15, 70, users), random.normal(size=(users, 4))
        interests = random.integers(plan.topics, size=(users, 3))
        self._group = codes[:, 0] * 3 + np.where(codes[:, 1] == 0, 2, age > 35)
        kinds = random.normal(size=(6, plan.topics))
        tastes = {
            "groups": kinds[self._group],
            "numbers": numbers[:, :2] @ kinds[:2] * 0.7,
            "interests": np.eye(plan.topics)[interests].max(axis=1) * 1.5,
            "nothing": kinds[random.integers(4, size=users)],
        }[plan.tastes_from]
        self._tastes = plan.strength * (tastes + random.normal(0, 0.3, tastes.shape))
        self._favourites = plan.strength * kinds @ self._pull.T + self._quality
        measures = np.column_stack([age, np.exp(numbers) * 1000]).view(np.int64)
        words = self._words.keys
        genders, self._genders = Names.from_strings(["F", "M"])
        parts = genders[codes[:, 0]], words[codes[:, 1:] + 50], measures, words[interests]
        self._profiles = np.column_stack(parts)
        self._random = random

    def _pool(self, views: Ints) -> Ints:
        plan = self._plan
        progress = views[:, None] / plan.views * max(plan.turns - 1, 0) + self._phase
        pool: Ints = progress.astype(np.int64) * plan.pool + np.arange(plan.pool)
        return pool

    def _rates(self, views: Ints, items: Ints) -> Floats:
        match = np.einsum("vt,vit->vi", self._tastes[self._user[views]], self._pull[items])
        rates: Floats = expit(self._quality[items] + match)
        return rates

    def truth(self, views: Ints) -> tuple[Ints, Floats]:
        pool = self._pool(views)
        return self._items.keys[pool], self._rates(views, pool)

    def log(self) -> Iterator[Events]:
        plan, random, views = self._plan, self._random, np.arange(self._plan.views)
        pool, ts = self._pool(views), self._ts
        place = random.integers(plan.pool, size=plan.views)
        best = self._favourites[self._group[self._user, None], pool].argmax(axis=1)
        shown = pool[views, np.where(random.random(plan.views) < plan.targeted, best, place)]
        clicked = random.random(plan.views) < self._rates(views, shown[:, None])[:, 0]

        keys, ids, users = self._items.keys, numbered("v", views), numbered("u", self._user)
        seen = views_of(ts, keys[shown, None], id=ids.keys, origin=views)
        delays = random.exponential(60_000, clicked.sum()).astype(np.int64)
        clicks = rows_of(CLICK, ts[clicked] + delays, ref=ids.keys[clicked])
        clicks["item"] = keys[shown[clicked]]
        parts = [Events(clicks), *self._catalogue(pool)]
        fields = ["gender", "device", "geo", "age", *"abcd", *["interest"] * 3]
        forms = [CATEGORY] * 3 + [NUMBER] * 5 + [CATEGORY] * 3
        if plan.on_views:
            described = with_features(seen.rows, self._profiles[self._user], fields, forms)
            seen = replace(described, links=seen.links)
        else:
            seen.rows["user"] = users.keys
        if not plan.on_views and plan.tastes_from != "nothing":
            known, first = np.unique(self._user, return_index=True)
            rows = rows_of(USER, ts[first], user=users.keys[first])
            parts.append(with_features(rows, self._profiles[known], fields, forms))
        names = Names.from_strings([*fields, "topic", "source"])[1]
        events = Events.concat([*parts, seen]).sorted()
        events = replace(
            events, names=Names.concat([names, self._words, self._genders, self._items])
        )
        for start in range(0, len(events), 50_000):
            yield events[start : start + 50_000]

    def _catalogue(self, pool: Ints) -> list[Events]:
        items, first = np.unique(pool, return_index=True)
        born, keys = self._ts[first // self._plan.pool], self._items.keys
        rows = rows_of(ITEM, born, item=keys[items])
        sources = 50 + self._random.integers(5, size=len(items))
        features = self._words.keys[np.column_stack([self._topic[items], sources])]
        later = items >= self._plan.pool
        ended = keys[items[later] - self._plan.pool]
        return [
            Events(rows_of(ITEM, born[later], item=ended, flags=RETIRED)),
            with_features(rows, features * self._plan.item_features, ["topic", "source"]),
        ]


def case(name: str, seed: int, **changes: Any) -> tuple[Case, int]:
    """A world of either kind, and its number of views."""
    if name in PLANS:
        plan = replace(PLANS[name], **changes)
        return Planned(plan, seed), plan.views
    world = replace(WORLDS[name], **changes)
    return Simulated(world, seed), world.views
