"""A simulated site played out as events, in time order.

for events in Site(simulator).log():             # the site chooses its stories
    ...

while visits := site.next_visits(100):           # or a ranker does
    stories = choose(visits, simulator.pool(visits.ts))
    events = site.serve(visits, Choices(stories, ["mine"], 0, propensities))
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.names import NameBook, Names
from clicktide_core.events import CLICK, Events
from clicktide_core.simulation.batches import numbered, rows_of, views_of
from clicktide_core.simulation.dice import each_slot
from clicktide_core.simulation.pages import browse
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.traffic import FRONT_PAGE, SEARCH, SINGLE, Visits

_FRONT_PAGE_STORIES = 4
_LONGEST_DELAY = 25 * 60_000
_CLICK = np.dtype([(name, "i8") for name in ("ts", "view", "rank", "user", "item")])


@dataclass(frozen=True)
class Choices:
    """A story for each visit, or a row of them, best first. A search ignores its entry."""

    stories: Ints
    buckets: Sequence[str] = ("",)
    bucket: Ints | int = 0  # among `buckets`
    propensity: Floats | float = 0.0  # of the first story; 0 where unknown


class Site:
    def __init__(self, simulator: Simulator, *, clicks_with_views: bool = False) -> None:
        """With `clicks_with_views`, a click is in its view's batch, so batches overlap in time."""
        self._clicks_with_views = clicks_with_views
        self.simulator = simulator
        self._served = 0
        self._now = simulator.world.begins
        self._has_visited = np.zeros(simulator.world.population, np.bool_)
        self._clicks_to_come = np.zeros(0, _CLICK)
        self._words = NameBook()
        for part in simulator.people, simulator.stories, simulator.search:
            self._words.add(part.names)

    def log(self, chunk: int = 50_000) -> Iterator[Events]:
        """The rest of the site's events, about `chunk` views at a time."""
        while visits := self.next_visits(chunk):
            yield self.serve(visits, self.own_choices(visits))

    def next_visits(self, count: int) -> Visits:
        """The next `count` visits, and any in the same millisecond. None are left at the end."""
        total, times = self.simulator.world.views, self.simulator.traffic.times
        stop = min(self._served + count, total)
        while stop < total and not np.diff(times(np.array([stop - 1, stop])))[0]:
            stop += 1
        return self.simulator.visits(np.arange(self._served, stop))

    def own_choices(self, visits: Visits) -> Choices:
        """A story at random, or for the other users the more appealing of two."""
        world, dice, stories = self.simulator.world, self.simulator.dice, self.simulator.stories
        place = dice.below(world.pool, "place", visits.original)
        edited = dice.uniform("bucket", visits.user) >= world.random_share
        ts, rival = visits.ts[edited], dice.below(world.pool, "rival", visits.original[edited])
        own, other = (stories.appeal(ts, stories.at(ts, each)) for each in (place[edited], rival))
        place[edited] = np.where(other > own, rival, place[edited])
        length = min(_FRONT_PAGE_STORIES, world.pool) if world.pages else 1
        return Choices(
            stories.at(visits.ts[:, None], (place[:, None] + np.arange(length)) % world.pool),
            ("random", "editors"),
            edited.astype(np.int64),
            np.where(edited, 0, 1 / world.pool),
        )

    def serve(self, visits: Visits, choices: Choices) -> Events:
        """Answer the `next_visits`. Returns all that happens until the visit after them."""
        simulator, start = self.simulator, self._now
        if not visits or visits.number[0] != self._served:
            raise ValueError("serve takes the visits that next_visits gave, once")
        self._served += len(visits)
        all_clicks = self._clicks_with_views or self._served == simulator.world.views
        self._now = int(simulator.traffic.times(np.array([self._served]))[0])

        buckets, bucket_names = Names.from_strings(choices.buckets)
        views, users = numbered("v", visits.number), numbered("u", visits.user)
        shown = self._show(visits, choices, buckets, id=views.keys, user=users.keys)
        clicks, click_names = self._clicks_before(self._now + all_clicks * 2 * _LONGEST_DELAY)
        parts = [self._newcomers(visits), *simulator.stories.changes(start, self._now)]
        events = Events.concat([*parts, *shown, clicks])
        rows = events.rows
        events = events[np.lexsort((rows["origin"], rows["ts"] * 8 + rows["kind"]))]
        words = self._words.select(events.keys(users=False, ids=False))
        names = Names.concat([words, bucket_names, views, users, *click_names])
        return replace(events, names=names)

    def _newcomers(self, visits: Visits) -> Events:
        """Profiles, each sent with its user's first view."""
        new = np.flatnonzero(~self._has_visited[visits.user])
        new = np.sort(new[np.unique(visits.user[new], return_index=True)[1]])
        self._has_visited[visits.user[new]] = True
        return self.simulator.people.profiles(visits.user[new], visits.ts[new])

    def _show(self, visits: Visits, choices: Choices, buckets: Ints, **ids: Ints) -> list[Events]:
        simulator, shown = self.simulator, []
        stories = choices.stories.reshape(len(visits), -1)
        for layout in SINGLE, FRONT_PAGE, SEARCH:
            chosen = np.flatnonzero(visits.layout == layout)
            if not len(chosen):
                continue
            some = visits[chosen]
            fields: dict[str, Array] = {name: keys[chosen] for name, keys in ids.items()}
            if layout == SEARCH:
                fields["query"], items, attraction = simulator.search.results(some.original)
            else:
                page = stories[chosen, : 1 if layout == SINGLE else None]
                items, attraction = simulator.stories.keys[page], simulator.true_ctr(some, page)
                fields["bucket"] = buckets[np.broadcast_to(choices.bucket, len(visits))[chosen]]
                fields["propensity"] = np.broadcast_to(choices.propensity, len(visits))[chosen]
            self._browse(some, items, attraction, search=layout == SEARCH)
            shown.append(views_of(some.ts, items, origin=some.number, **fields))
        return shown

    def _browse(self, visits: Visits, items: Ints, attraction: Floats, *, search: bool) -> None:
        dice, slots = self.simulator.dice, each_slot(visits.number, items.shape[1])
        row, rank = np.nonzero(browse(attraction, dice.uniform("click", slots), search=search))
        clicks = np.zeros(len(row), _CLICK)
        clicks["view"], clicks["user"] = visits.number[row], visits.user[row]
        clicks["rank"], clicks["item"] = rank, items[row, rank]
        delay = 5000 * np.exp(1.3 * dice.normal("delay", clicks["view"])) + 4000 * rank
        clicks["ts"] = visits.ts[row] + np.minimum(delay, _LONGEST_DELAY).astype(np.int64)
        self._clicks_to_come = np.concatenate([self._clicks_to_come, clicks])

    def _clicks_before(self, stop: int) -> tuple[Events, list[Names]]:
        is_due = self._clicks_to_come["ts"] < stop
        due, self._clicks_to_come = self._clicks_to_come[is_due], self._clicks_to_come[~is_due]
        serial = due["view"] * max(self.simulator.world.pool, 100) + due["rank"]
        ids, views = numbered("c", serial), numbered("v", due["view"])
        users = numbered("u", due["user"])
        fields = {"id": ids.keys, "ref": views.keys, "user": users.keys, "item": due["item"]}
        return Events(rows_of(CLICK, due["ts"], origin=serial, **fields)), [ids, views, users]
