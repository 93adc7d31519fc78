"""The audience models together: rows in, segments and their CTRs out.

Results depend on the sequence of rows alone: not on where batches are cut, on snapshots, on
reports, or on whether candidates are being ranked.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Protocol

import numpy as np

from clicktide_core.arrays.growable import Growable
from clicktide_core.arrays.kernels import Array, Bools, Floats, Ints, Records
from clicktide_core.arrays.keys import NONE, key_of
from clicktide_core.arrays.names import NameBook
from clicktide_core.arrays.state import State, StateMismatchError
from clicktide_core.audience import reports
from clicktide_core.audience.catalog import STATUS, Catalog, active_items, highest, shortlist_of
from clicktide_core.audience.profiles import Profiles
from clicktide_core.audience.ranking import Ranking
from clicktide_core.audience.schedule import Schedule
from clicktide_core.audience.schemes import Scheme, with_interval
from clicktide_core.audience.segments import Segments
from clicktide_core.audience.settings import AudienceSettings
from clicktide_core.audience.tensor import Tensor
from clicktide_core.audience.trials import CANDIDATE, TRIAL
from clicktide_core.audience.walk import ASKED, UNASKED, Batch, Models, item_keys, walk
from clicktide_core.events import CLICK, FIRST_OF_TRIPLET, ITEM, VIEW, Events, blank_rows

_TIDY_EVERY = 1 << 17  # rows, at most
_TRIALS_AT_ONCE = 1 << 13
_ITEMS_IN_METRIC = 500
_FIXED_SETTINGS = (
    "tensor.prior_variance",
    "ctr.pooling",
    "segments.count",
    "segments.sample",
    "features.max_user_features",
    "features.max_item_features",
)


class Judge(Protocol):
    """Has the schemes score the candidates of some rows, each just before it is learned."""

    def asks(self, rows: Records) -> Array:
        """For each row, UNASKED, ASKED or SAMPLED (see `walk`), as bytes."""

    def observe(self, events: Events, candidates: Records, scores: dict[str, Floats]) -> None:
        """The next rows, their CANDIDATE trials, and each scheme's log-odds for those."""


class Audience:
    def __init__(self, settings: AudienceSettings) -> None:
        self.settings = settings
        self.judge: Judge | None = None
        features = settings.features
        columns = features.max_user_features, features.max_item_features
        self.users = Profiles(features.min_users, columns[0], settings.max_users, of_users=True)
        self.items = Profiles(features.min_items, columns[1], settings.max_items, of_users=False)
        self.status = Growable(STATUS)
        self.names = NameBook()
        self.tensor = Tensor(*columns, settings.tensor.prior_variance)
        self.segments = Segments(settings.segments, *columns)
        self.schemes = {name: _make_scheme(name, settings) for name in settings.scheme_names}
        self.traffic = np.zeros((2, settings.segments.count))
        self._strangers = np.zeros(1, np.int64)
        self._window = round(settings.active_window.total_seconds() * 1000)
        self._schedule = Schedule(
            min(_TIDY_EVERY, settings.max_users // 4, settings.max_items // 4)
        )
        self._described: dict[str, Any] = {}
        self.isolate_control([], [])

    @property
    def as_of(self) -> int | None:
        """The time of the newest event that has been learned."""
        return self._schedule.as_of

    @property
    def now(self) -> int:
        return self._schedule.now

    @property
    def active(self) -> Ints:
        return active_items(self.status.rows, self.now)

    def advance(self, now: int) -> None:
        """Let time pass without events: estimates age, and items stop being active."""
        self._schedule.advance(now)

    def learn(self, events: Events, examined: Array) -> None:
        """Take a shard's rows in time order, with each link's chance of having been examined."""
        rows = events.rows
        kinds = rows["kind"].copy()
        first_click = (kinds == CLICK) & (rows["flags"] & FIRST_OF_TRIPLET != 0)
        learned = (kinds < VIEW) | ((kinds == VIEW) | first_click) & (rows["query"] == NONE)
        asks = self.judge.asks(rows) if self.judge else np.zeros(len(rows), np.uint8)
        if not (wanted := learned | (asks != UNASKED)).all():
            events, learned, asks = events[wanted], learned[wanted], asks[wanted]
        start = 0
        while start < len(events):
            times, tidy, elapsed = self._schedule.take(events.rows[start:], learned[start:])
            part = slice(start, start := start + len(times))
            self._learn_part(events[part], examined, times, learned[part], asks[part])
            if elapsed is not None:
                self._resegment(elapsed)
            if tidy:
                self._tidy()

    def _learn_part(
        self, events: Events, examined: Array, times: Ints, learned: Bools, asks: Array
    ) -> None:
        rows, users, items = events.rows, self.users, self.items
        known = len(users.vocabulary.table), len(items.vocabulary.table), len(items)
        is_item = rows["kind"] == ITEM
        user_rows = users.table.intern(np.where(learned & ~is_item, rows["user"], NONE))
        user_rows[~learned] = users.table.find(rows["user"][~learned])
        items.table.intern(item_keys(rows, events.links, learned))
        self.status.grow(len(items) - len(self.status))
        batch = Batch(
            *(rows, events.links, events.pool, examined, times, learned, asks, user_rows),
            user_features=users.vocabulary.read(events, ~is_item, learned),
            item_features=items.vocabulary.read(events, is_item, learned),
        )
        titles = rows["ref"][is_item]
        new_names = np.concatenate([self._name_keys(*known), titles[titles != NONE]])
        if len(new_names):
            self.names.add(events.names.select(new_names))
        self._walk(events, batch)

    def _walk(self, events: Events, batch: Batch) -> None:
        status, table = self.status.rows, self.items.table
        shortlist = shortlist_of(status if self.judge else status[:0], int(batch.times[0]))
        catalog = Catalog(status, table.index, table.keys, self._window, *shortlist)
        trials, start = np.empty(_TRIALS_AT_ONCE, TRIAL), 0
        while start < len(events):
            users = self.users.arrays
            models = Models(
                *(users, self.items.arrays, catalog, self.tensor.arrays),
                *(self.segments.partition, self.segments.sample, self.traffic, self._strangers),
                stranger=np.zeros(1, users.owners.dtype),
            )
            stop, count = walk(batch, start, models, trials)
            if stop == start:  # one row has more trials than there is room for
                trials = np.empty(2 * len(trials), TRIAL)
                continue
            scores = {
                name: scheme.run(trials[:count], len(self.items))[0]
                for name, scheme in self.schemes.items()
            }
            if self.judge:
                asked = np.flatnonzero(trials["kind"][:count] == CANDIDATE)
                candidates = trials.take(asked)
                candidates["row"] -= start
                scores = {name: values[asked] for name, values in scores.items()}
                self.judge.observe(events[start:stop], candidates, scores)
            start = stop

    def _resegment(self, elapsed: int) -> None:
        users, items = self.users.vocabulary, self.items.vocabulary
        recycled = users.turn_over()
        self.tensor.reset(recycled, items.turn_over())
        self.segments.forget_columns(recycled)
        # The item biases have no trend of their own, so their noise must cover it.
        law = self.schemes["emp"].parameters
        self.tensor.age(elapsed, law["level_noise"] + law["decay"] ** 2, users.width, items.width)

        viewed = self.status.rows["viewed_until"]
        seen = np.flatnonzero(viewed)
        if not len(seen):
            return
        latest = seen[highest(viewed[seen], _ITEMS_IN_METRIC)]
        moves = self.segments.update(
            self.tensor.matrix(users.width, items.width), self.items.vectors(latest)
        )
        for scheme in self.schemes.values():
            scheme.carry_over(moves, seen)

    def _tidy(self) -> None:
        self.users.tidy()
        if (kept := self.items.tidy()) is not None:
            self.status.keep(kept)
            for scheme in self.schemes.values():
                scheme.keep(kept)
        terms = len(self.users.vocabulary.table) + len(self.items.vocabulary.table)
        if len(self.names) > 3 * (terms + len(self.items)):
            needed = np.concatenate([self._name_keys(0, 0, 0), self.status.rows["title"]])
            self.names.forget(used_before=1, spare=needed)

    def _name_keys(self, user_terms: int, item_terms: int, items: int) -> Ints:
        """The keys of the names of the terms and items from these rows on."""
        return np.concatenate(
            [
                self.users.vocabulary.name_keys(user_terms),
                self.items.vocabulary.name_keys(item_terms),
                self.items.table.keys[items:],
            ]
        )

    def isolate_control(self, own: Sequence[str], others: Sequence[str]) -> None:
        self._control = [np.array([key_of(name) for name in each]) for each in (own, others)]

    def rank(
        self,
        scheme: str,
        user: int = NONE,
        features: Records | None = None,
        items: Ints | None = None,
    ) -> Ranking:
        keys = self.items.table.keys[self.active] if items is None else items
        keys = np.setdiff1d(keys, self.items.table.keys[self.status.rows["retired"]])
        rows, no, pool = blank_rows(1), np.zeros(1, np.bool_), np.append(keys, 1)
        rows["kind"], rows["user"], rows["n_pool"] = VIEW, user, len(pool)
        events = Events(rows) if features is None else Events(rows, features=features)
        rows["n_features"] = len(events.features)
        batch = Batch(
            *(rows, events.links, pool, np.zeros(0, np.float32), np.array([self.now]), no),
            *(np.full(1, ASKED, np.uint8), self.users.table.find(rows["user"])),
            user_features=self.users.vocabulary.read(events, ~no, no),
            item_features=self.items.vocabulary.read(events, no, no),
        )
        status, table = self.status.rows, self.items.table
        catalog = Catalog(status, table.index, table.keys, 0, *shortlist_of(status[:0], 0))
        users, trials = self.users.arrays, np.zeros(len(pool) + 2, TRIAL)
        models = Models(
            *(users, self.items.arrays, catalog, self.tensor.arrays),
            *(self.segments.partition, self.segments.sample, self.traffic, self._strangers),
            stranger=np.zeros(1, users.owners.dtype),
        )
        walk(batch, 0, models, trials)
        rates = with_interval(self.schemes[scheme].run(trials[: len(keys)], len(self.items)))
        order = np.argsort(-rates[0], kind="stable")
        segment = 0 if scheme == "emp" else int(trials[0]["segment"])
        return Ranking(segment, keys[order], *rates[:, order])

    def titles(self, items: Ints) -> list[str]:
        """Each item's title, or ""."""
        rows = self.items.table.find(items)
        keys = np.full(len(items), NONE)
        keys[rows >= 0] = self.status.rows["title"][rows[rows >= 0]]
        return self.names.strings(keys)

    def ctr_report(self) -> dict[str, dict[str, Any]]:
        """By "scheme/segment", the active items with the highest CTRs."""
        return reports.top_items(self)

    def segments_report(self) -> dict[str, Any]:
        if self._described.get("version") != self.segments.version or not self.segments.version:
            self._described = reports.describe_segments(self)
        confirmed = any(scheme.tastes_confirmed for scheme in self.schemes.values())
        return {**self._described, "tastes_confirmed": confirmed, "as_of": self.as_of}

    def stats_report(self) -> dict[str, Any]:
        return reports.stats(self)

    def _parts(self) -> dict[str, Any]:
        names = "users", "items", "status", "names", "tensor", "segments"
        schemes = {f"scheme {name}": scheme for name, scheme in self.schemes.items()}
        parts = {name: getattr(self, name) for name in names}
        return {**parts, **schemes, "schedule": self._schedule}

    def _fixed_settings(self) -> dict[str, str]:
        fixed = {name: str(attrgetter(name)(self.settings)).lower() for name in _FIXED_SETTINGS}
        return {"schemes": ",".join(self.schemes), **fixed}

    def snapshot(self) -> State:
        return {
            "settings": self._fixed_settings(),
            "traffic": self.traffic.copy(),
            "strangers": self._strangers.copy(),
            **{name: part.snapshot() for name, part in self._parts().items()},
        }

    def restore(self, state: State) -> None:
        for name, value in self._fixed_settings().items():
            if (stored := state["settings"][name]) != value:
                raise StateMismatchError(f"the stored state has {name} = {stored}, not {value}")
        for name, part in self._parts().items():
            part.restore(state[name])
        self.traffic[:], self._strangers[:] = state["traffic"], state["strangers"]
        self._described = {}


def _make_scheme(name: str, settings: AudienceSettings) -> Scheme:
    if name == "emp":
        return Scheme(1, pooled=False)
    return Scheme(settings.segments.count, pooled=settings.ctr.pooling)
