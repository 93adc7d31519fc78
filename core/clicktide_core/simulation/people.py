"""The users: their hidden tastes, and profiles that are noisy evidence of them."""

import numpy as np
from scipy.special import ndtr, softmax

from clicktide_core.arrays.kernels import Array, Floats, Ints, kernel
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.names import Names
from clicktide_core.events import CATEGORY, NUMBER, USER, Events
from clicktide_core.simulation import words
from clicktide_core.simulation.batches import numbered, rows_of, with_features
from clicktide_core.simulation.dice import Dice, draw
from clicktide_core.simulation.world import World

_CHARACTERS = 1 << 16  # users share these, so that millions of them take little memory
_ACTIVITY_SPREAD = 1.0  # of the log of a user's rate of visits


class People:
    def __init__(self, world: World, dice: Dice) -> None:
        self._world, self._dice = world, dice
        rng, topics = dice.generator("people"), len(words.TOPICS)
        shares = rng.dirichlet(np.full(world.segments, 8.0))
        self.segment = rng.choice(world.segments, world.population, p=shares).astype(np.uint8)
        self.sizes = np.bincount(self.segment, minlength=world.segments)
        self._by_segment = np.argsort(self.segment, kind="stable").astype(np.int32)

        centres = rng.standard_normal((world.segments, topics))
        centres -= shares @ centres
        centres /= np.sqrt(shares @ np.mean(centres**2, axis=1)) or 1
        quirks = rng.standard_normal((_CHARACTERS, topics))
        self._centres = (centres * world.segment_share**0.5).astype(np.float32)
        self._quirks = (quirks * (1 - world.segment_share) ** 0.5).astype(np.float32)
        self._keenness = rng.normal(0, world.keenness_spread, _CHARACTERS)
        self._leanings = rng.standard_normal((topics, 2)) / topics**0.5  # to a gender, to an age

        self._genders, genders = Names.from_strings(["female", "male"])
        self._places, places = Names.from_strings(words.PLACES)
        self._behaviors, behaviors = Names.from_strings(
            [words.interest(number) for number in range(world.behaviors)]
        )
        _, fields = Names.from_strings(["gender", "age", "geo", "behavior"])
        self.names = Names.concat([genders, places, behaviors, fields])

    def pick(self, segments: Ints, numbers: Ints) -> Ints:
        """A member of each segment, in proportion to log-normal rates of visits."""
        place = ndtr(self._dice.normal("member", numbers) - _ACTIVITY_SPREAD)
        firsts = np.cumsum(self.sizes) - self.sizes
        members: Ints = firsts[segments] + (place * self.sizes[segments]).astype(np.int64)
        return self._by_segment[members].astype(np.int64)

    def tastes(self, users: Ints) -> Array:
        """Each user's liking for each topic, with a variance of 1."""
        centres = self._centres.take(self.segment[users], axis=0)
        tastes: Array = centres + self._quirks.take(users % _CHARACTERS, axis=0)
        return tastes

    def keenness(self, users: Ints) -> Floats:
        return self._keenness[users % _CHARACTERS]

    def profiles(self, users: Ints, ts: Ints) -> Events:
        """A `user` event, without names, for each of these users that has a profile."""
        world, dice = self._world, self._dice
        known = dice.uniform("profiled", users) < world.profiled
        users, ts = users[known], ts[known]
        tastes = self.tastes(users)
        male, older = (tastes @ self._leanings).T
        gender = self._genders[(male + dice.normal("gender", users) > 0).astype(np.int64)]
        age = np.round(11 + 68 * ndtr(0.5 * older + 0.7 * dice.normal("age", users) - 0.2))
        place = (dice.uniform("geo", users) ** 2 * len(self._places)).astype(np.int64)
        behaviors = _behaviors(
            dice.stream("behavior"),
            users,
            softmax(tastes, axis=1).cumsum(axis=1),
            self._behaviors,
            world.behaviors_per_user,
        )
        values = np.column_stack([gender, age.view(np.int64), self._places[place], behaviors])
        values[dice.uniform("private", users) < 0.05, :2] = NONE
        return with_features(
            rows_of(USER, ts, user=numbered("u", users).keys),
            values,
            ["gender", "age", "geo"] + ["behavior"] * behaviors.shape[1],
            [CATEGORY, NUMBER, CATEGORY] + [CATEGORY] * behaviors.shape[1],
        )


@kernel
def _behaviors(stream: int, users: Ints, cumulative: Array, keys: Ints, mean: int) -> Ints:
    """Distinct behaviours, padded with NONE: a topic by taste, then one of its interests."""
    topics = cumulative.shape[1]
    chosen = np.zeros((len(users), 2 * mean - 1), np.int64)
    taken_by = np.full(len(keys), -1)
    for i, user in enumerate(users):
        own = mix(stream, user)
        wanted, found = 1 + int(draw(own, 0) * chosen.shape[1]), 0
        for attempt in range(1, 4 * wanted):
            roll, topic = draw(own, attempt), 0
            for edge in range(topics - 1):
                topic += roll > cumulative[i, edge]
            interests = (len(keys) - topic + topics - 1) // topics
            behavior = topic + topics * int(draw(own, -attempt) ** 2 * interests)
            if taken_by[behavior] != i:
                taken_by[behavior], chosen[i, found] = i, keys[behavior]
                found += 1
                if found == wanted:
                    break
    return chosen
