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
from clicktide_core.audience import maturity, reports
from clicktide_core.audience.catalog import STATUS, Catalog, active_items, shortlist_of
from clicktide_core.audience.caution import is_unproven
from clicktide_core.audience.grouping import EMP, FIXED_GROUPS, PLACE
from clicktide_core.audience.lanes import LANES
from clicktide_core.audience.models import Models, Recent
from clicktide_core.audience.profiles import Profiles
from clicktide_core.audience.ranking import Lookups, Ranker, Ranking
from clicktide_core.audience.schedule import Schedule
from clicktide_core.audience.schemes import (
    CLICKS,
    CLICKS_BEFORE,
    LOG_ODDS,
    LOSS,
    LOSS_BEFORE,
    Scheme,
)
from clicktide_core.audience.settings import SCHEMES, AudienceSettings
from clicktide_core.audience.tastes import Tastes
from clicktide_core.audience.tensor import ITEM_NOISE
from clicktide_core.audience.trials import CANDIDATE, TRIAL
from clicktide_core.audience.units import WEEK
from clicktide_core.audience.walk import Batch, Lessons, item_keys, walk
from clicktide_core.events import CLICK, FIRST_OF_TRIPLET, ITEM, VIEW, Events

_TIDY_EVERY = 1 << 17  # rows, at most
_TRIALS_AT_ONCE = 1 << 15
_FIXED_SETTINGS = (
    "ctr.pooling",
    "segments.count",
    "segments.sample",
    "features.max_user_features",
    "features.max_item_features",
)


class Judge(Protocol):
    """Has the schemes score the candidates of some rows, each just before it is learned."""

    def asks(self, rows: Records) -> Floats:
        """For each row, the most candidates with which it is to be ranked: 0 never, inf always."""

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
        self.tastes = Tastes(settings, self.users, self.items)
        self.schemes = {name: _make_scheme(name, settings) for name in settings.scheme_names}
        self.traffic = np.zeros((2, settings.segments.count, WEEK))  # views and clicks of triplets
        self.unsegmented = np.zeros_like(self.traffic)  # the part from before the first round
        self._trials = np.empty((len(self.schemes), _TRIALS_AT_ONCE), TRIAL)
        self._maturities = maturity.new_counts()
        self._counters = np.zeros(2, np.int64)
        self._window = round(settings.active_window.total_seconds() * 1000)
        self._schedule = Schedule(
            min(_TIDY_EVERY, settings.max_users // 4, settings.max_items // 4)
        )
        self._described: dict[str, Any] = {}
        self._rankers: dict[str, tuple[Ranker, Ints, bool]] = {}
        self.isolate_control(SCHEMES[:1], SCHEMES[1:])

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
        self._rankers.clear()

    def isolate_control(self, own: Sequence[str], others: Sequence[str]) -> None:
        """While its `own` buckets have traffic, `emp` learns nothing from the `others`."""
        self._buckets = [np.array(list(map(key_of, names)), np.int64) for names in (own, others)]

    def learn(self, events: Events, examined: Array) -> None:
        """Take a shard's rows in time order, with each link's chance of having been examined."""
        self._rankers.clear()
        rows, examined = events.rows, np.asarray(examined, np.float32)
        kinds = rows["kind"].copy()
        first_click = (kinds == CLICK) & (rows["flags"] & FIRST_OF_TRIPLET != 0)
        learned = (kinds < VIEW) | ((kinds == VIEW) | first_click) & (rows["query"] == NONE)
        asks = self.judge.asks(rows) if self.judge else np.zeros(len(rows))
        if not (wanted := learned | (asks > 0)).all():
            events, learned, asks = events[wanted], learned[wanted], asks[wanted]
        start = 0
        while start < len(events):
            times, tidy, elapsed = self._schedule.take(events.rows[start:], learned[start:])
            part = slice(start, start := start + len(times))
            self._learn_part(events[part], examined, times, learned[part], asks[part])
            if elapsed is not None:
                self._renew(elapsed)
            if tidy:
                self._tidy()

    def _learn_part(
        self, events: Events, examined: Array, times: Ints, learned: Bools, asks: Floats
    ) -> None:
        rows, users, items = events.rows, self.users, self.items
        known = len(users.vocabulary.table), len(items.vocabulary.table), len(items)
        is_item = rows["kind"] == ITEM
        user_rows = users.table.intern(np.where(learned & ~is_item, rows["user"], NONE))
        user_rows[~learned] = users.table.find(rows["user"][~learned])
        items.table.intern(item_keys(rows, events.links, learned))
        self.status.grow(len(items) - len(self.status))
        packed = np.ascontiguousarray
        batch = Batch(
            *(packed(rows), packed(events.links), packed(events.pool), packed(examined)),
            *(packed(times), packed(learned), packed(asks)),
            users=user_rows,
            user_features=users.vocabulary.read(events, ~is_item, learned),
            item_features=items.vocabulary.read(events, is_item, learned),
        )
        titles = rows["ref"][is_item]
        new_names = np.concatenate([self._name_keys(*known), titles[titles != NONE]])
        if len(new_names):
            self.names.add(events.names.select(new_names))
        self._walk(events, batch)

    def _models(self, schemes: Sequence[str], listed: Records, now: int, clicks: int) -> Models:
        """With a shortlist of the `listed` items, and room for the histories of some clicks."""
        table, weights = self.items.table, self.tastes.fit.weights
        shortlist = shortlist_of(listed, now)
        places = np.zeros(len(schemes), PLACE)
        places["scheme"] = list(map(SCHEMES.index, schemes))
        return Models(
            *(self.users.arrays, self.items.arrays, self.tastes.history.arrays(clicks)),
            Catalog(self.status.rows, table.index, table.keys, self._window, *shortlist),
            *(weights.users, weights.items, self.tastes.segments.partition),
            visitor=np.zeros(LANES, np.float32),
            item=np.zeros(LANES, np.float32),
            places=places,
            memberships=np.zeros(self.settings.segments.count),
            recent=Recent.new(),
        )

    def _walk(self, events: Events, batch: Batch) -> None:
        listed = self.status.rows[: None if self.judge else 0]
        clicks = np.count_nonzero(events.rows["kind"] == CLICK)
        models = self._models(list(self.schemes), listed, int(batch.times.min()), int(clicks))
        stranger = np.zeros(1, models.users.owners.dtype)
        lessons = Lessons(
            *(self.tastes.fit.weights, self.tastes.sample.arrays, self.traffic, self._maturities),
            *(self._counters, stranger, *self._buckets),
        )
        trials, start = self._trials, 0
        while start < len(events):
            stop, count = walk(batch, start, models, lessons, trials)
            if stop < len(events):  # an arena may be full
                models = models._replace(users=self.users.arrays, items=self.items.arrays)
            if stop == start:  # one row has more trials than there is room for
                self._trials = trials = np.empty((len(trials), 2 * trials.shape[1]), TRIAL)
                continue
            estimates = {
                name: scheme.run(own[:count], len(self.items))
                for (name, scheme), own in zip(self.schemes.items(), trials, strict=True)
            }
            if self.judge:
                asked = np.flatnonzero(trials["kind"][0, :count] == CANDIDATE)
                candidates = trials[0].take(asked)
                candidates["row"] -= start
                self.judge.observe(events[start:stop], candidates, self._scores(estimates, asked))
            start = stop

    def _scores(self, estimates: dict[str, Floats], asked: Ints) -> dict[str, Floats]:
        """The log-odds that each scheme ranks the asked trials by."""
        scores = {name: own[LOG_ODDS][asked] for name, own in estimates.items()}
        for name, own in estimates.items():
            if self.schemes[name].pooled:
                emp_loss = estimates["emp"][LOSS_BEFORE]
                if (unproven := is_unproven(own[CLICKS_BEFORE], own[LOSS_BEFORE], emp_loss)).any():
                    scores[name] = np.where(unproven[asked], scores["emp"], scores[name])
        return scores

    def follows_emp(self, scheme: str) -> bool:
        """Whether a scheme still ranks as `emp` does (see `caution`)."""
        own, emp = self.schemes[scheme], self.schemes["emp"]
        totals = own.totals
        return own.pooled and bool(is_unproven(totals[CLICKS], totals[LOSS], emp.totals[LOSS]))

    def _renew(self, elapsed: int) -> None:
        if self.tastes.segments.version == 0:
            self.unsegmented[:] = self.traffic
        # The item biases have no trend of their own, so their noise must cover it.
        law = self.schemes["emp"].parameters
        self.tastes.fit.weights.scalars[ITEM_NOISE] = law["level_noise"] + law["decay"] ** 2
        moves = self.tastes.renew(self.status.rows, self.now, elapsed)
        seen = np.flatnonzero(self.status.rows["viewed_until"])
        for name, scheme in self.schemes.items():
            scheme.reconsider()
            if SCHEMES.index(name) not in FIXED_GROUPS:
                scheme.regroup(moves, seen, len(self.items))

    def _tidy(self) -> None:
        if self.users.tidy() is not None:
            self.tastes.history.keep(self.users.table.rows)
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

    def _ranker(self, scheme: str) -> tuple[Ranker, Ints, bool]:
        """With the active items' keys, and whether the scheme follows `emp`."""
        if scheme not in self._rankers:
            models = self._models([scheme], self.status.rows[:0], self.now, 0)
            filters = self.schemes[scheme].arrays(len(self.items))
            users = self.users.table.index, self.users.table.keys
            ranker = Ranker(models, filters, Lookups.of(users, self.users.vocabulary), self.now)
            active = self.items.table.keys[self.active]
            self._rankers[scheme] = ranker, active, self.follows_emp(scheme)
        return self._rankers[scheme]

    def rank(
        self,
        scheme: str,
        user: int = NONE,
        features: Records | None = None,
        items: Ints | None = None,
    ) -> Ranking:
        """Rank items, or the active ones, for a user with some FEATURE records of their own.

        Retired items and repeats are left out, and an unknown item has the prior's estimate.
        """
        ranker, active, follows_emp = self._ranker(scheme)
        if follows_emp:
            segment = ranker.rank(user, features, active[:0])[0].segment
            return self.rank("emp", user, features, items)._replace(segment=segment)
        return ranker.rank(user, features, active if items is None else items)[0]

    def explain(self, user: int = NONE, features: Records | None = None) -> dict[str, Any]:
        """A visitor's segment, and the features that pulled them towards it or away."""
        ranker, active, _ = self._ranker("emp")
        _, size = ranker.rank(user, features, active[:0])
        known = bool(self.users.table.find(np.array([user]))[0] >= 0)
        return {**reports.explain(self, ranker.models, size), "known": known}

    def column_names(self) -> tuple[list[str], list[str]]:
        """Of users' vectors and of items'."""
        return self.tastes.columns.names(self.status.rows, self.names)

    def pool_features(self) -> dict[str, int]:
        """How many of the active items have each feature."""
        names = self.items.vocabulary.column_names(self.names)
        return dict(zip(names[1:], self.items.census(self.active)[1][1:].tolist(), strict=True))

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
        if self._described.get("version") != self.tastes.segments.version:
            self._described = reports.describe_segments(self)
        confirmed = any(scheme.tastes_confirmed for scheme in self.schemes.values())
        return {**self._described, "tastes_confirmed": confirmed, "as_of": self.as_of}

    def stats_report(self) -> dict[str, Any]:
        return reports.stats(self)

    def _parts(self) -> dict[str, Any]:
        names = "users", "items", "status", "names", "tastes"
        return {**{name: getattr(self, name) for name in names}, "schedule": self._schedule}

    def _arrays(self) -> dict[str, Array]:
        return {
            "traffic": self.traffic,
            "unsegmented": self.unsegmented,
            "maturities": self._maturities,
            "counters": self._counters,
        }

    def _fixed_settings(self) -> dict[str, str]:
        return {name: str(attrgetter(name)(self.settings)).lower() for name in _FIXED_SETTINGS}

    def snapshot(self) -> State:
        return {
            "settings": self._fixed_settings(),
            **{name: array.copy() for name, array in self._arrays().items()},
            "schemes": {name: scheme.snapshot() for name, scheme in self.schemes.items()},
            **{name: part.snapshot() for name, part in self._parts().items()},
        }

    def restore(self, state: State) -> None:
        """A scheme that the state lacks starts with new filters, and the tensor model's tastes."""
        for name, value in self._fixed_settings().items():
            if (stored := state["settings"][name]) != value:
                raise StateMismatchError(f"the stored state has {name} = {stored}, not {value}")
        for name, part in self._parts().items():
            part.restore(state[name])
        for name in self.schemes:
            self.schemes[name] = _make_scheme(name, self.settings)
            if name in state["schemes"]:
                self.schemes[name].restore(state["schemes"][name])
        for name, array in self._arrays().items():
            array[:] = state[name]
        self._described, self._rankers = {}, {}


def _make_scheme(name: str, settings: AudienceSettings) -> Scheme:
    kind = SCHEMES.index(name)
    groups = len(FIXED_GROUPS[kind]) if kind in FIXED_GROUPS else settings.segments.count
    return Scheme(groups, pooled=kind != EMP and settings.ctr.pooling)
