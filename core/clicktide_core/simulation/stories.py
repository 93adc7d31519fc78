"""The stories. The pool has a fixed number of places, each refilled when its story retires."""

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.keys import NONE
from clicktide_core.arrays.names import Names
from clicktide_core.events import ITEM, RETIRED, Events
from clicktide_core.simulation import words
from clicktide_core.simulation.batches import numbered, rows_of, with_features
from clicktide_core.simulation.dice import Dice
from clicktide_core.simulation.world import HOUR, World

_HIDDEN_ANGLE = 0.12  # the spread of a story's pull on each taste, beyond what its topics say


class Stories:
    """Story n has the id a<n>, and stands in place `n % pool`."""

    def __init__(self, world: World, dice: Dice) -> None:
        rng, topics = dice.generator("stories"), len(words.TOPICS)
        self._pool = world.pool
        self._life: Ints = rng.integers(4 * HOUR, 12 * HOUR, world.pool)
        self._first_born: Ints = world.begins - (rng.random(world.pool) * self._life).astype(
            np.int64
        )
        turns = int(((world.ends - self._first_born) // self._life).max()) + 1
        self._born: Ints = (self._first_born + np.arange(turns)[:, None] * self._life).ravel()
        self._published = np.maximum(self._born, world.begins)
        self._retired: Ints = self._born + np.tile(self._life, turns)
        count = len(self._born)

        self._appeal = rng.normal(0, world.appeal_spread, count)
        self._ageing = rng.lognormal(np.log(0.06), 0.5, count) / HOUR
        main = rng.integers(topics, size=count)
        second = (main + rng.integers(1, topics, count)) % topics
        has_second = rng.random(count) < 0.4
        self.pulls = rng.normal(0, _HIDDEN_ANGLE, (count, topics)).astype(np.float32)
        self.pulls[np.arange(count), main] += np.where(has_second, 0.85, 1)
        self.pulls[np.arange(count), second] += np.where(has_second, 0.5, 0)

        subjects = [subject for each in words.SUBJECTS.values() for subject in each]
        titles, title_names = Names.from_strings(
            [headline.format(subject) for subject in subjects for headline in words.HEADLINES]
        )
        titles = titles.reshape(topics, -1)
        self._titles = titles[main, rng.integers(titles.shape[1], size=count)]
        topic_keys, topic_names = Names.from_strings(words.TOPICS)
        tags, tag_names = Names.from_strings([words.interest(tag) for tag in range(world.tags)])
        laps = world.tags // topics + 1
        tags = np.pad(tags, (0, laps * topics - world.tags)).reshape(laps, topics)
        self._features = np.column_stack(
            [
                topic_keys[main],
                np.where(has_second, topic_keys[second], NONE),
                tags[rng.integers(laps, size=count), main],
                tags[rng.integers(laps, size=count), second],
            ]
        )
        ids = numbered("a", np.arange(count))
        self.keys = ids.keys
        _, fields = Names.from_strings(["topic", "tag"])
        self.names = Names.concat([ids, title_names, topic_names, tag_names, fields])

    def at(self, ts: Ints, places: Ints) -> Ints:
        """The story in each place at each time."""
        turns: Ints = (ts - self._first_born[places]) // self._life[places]
        return turns * self._pool + places

    def appeal(self, ts: Ints, stories: Ints) -> Floats:
        """What each story adds to the log of everyone's click rate, at its age."""
        return self._appeal[stories] - self._ageing[stories] * (ts - self._born[stories])

    def changes(self, start: int, stop: int) -> list[Events]:
        """The `item` events from `start` to just before `stop`, without names."""
        new = np.flatnonzero((start <= self._published) & (self._published < stop))
        old = np.flatnonzero((start <= self._retired) & (self._retired < stop))
        rows = rows_of(ITEM, self._published[new], item=self.keys[new], ref=self._titles[new])
        return [
            Events(rows_of(ITEM, self._retired[old], item=self.keys[old], flags=RETIRED)),
            with_features(rows, self._features[new], ["topic", "topic", "tag", "tag"]),
        ]
