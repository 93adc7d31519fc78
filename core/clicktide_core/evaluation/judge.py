"""Scoring the schemes on a log, each time from what was known before the view.

Results depend on the rows alone: not on batches, snapshots, or how many more views get ranked.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.growable import Growable, raw
from clicktide_core.arrays.kernels import (
    Bools,
    Floats,
    Ints,
    Record,
    Records,
    inlined,
    kernel,
)
from clicktide_core.arrays.keys import NONE, key_of, mix
from clicktide_core.arrays.state import State, StateMismatchError
from clicktide_core.arrays.table import Table
from clicktide_core.evaluation import sampling
from clicktide_core.evaluation.foresight import Foresight
from clicktide_core.evaluation.offers import Offers, Randomness, is_random, propensity_of
from clicktide_core.evaluation.placings import PLACING, SHOWN, first_choices, place
from clicktide_core.evaluation.settings import EvaluationSettings
from clicktide_core.evaluation.sums import GROUPS, SUMS, add_clicks, add_views
from clicktide_core.events import CLICK, FIRST_OF_TRIPLET, FIRST_OF_VIEW, VIEW, Events
from clicktide_core.stream.windows import StreamSettings

Decisions = Callable[[Events, dict[str, Ints]], None]
"""Takes views, and for each scheme the key of the candidate that it ranked first, or NONE."""

# An item of a ranked view, with where the view's candidates are.
_LINK = np.dtype([(name, "i8") for name in ("key", "first_key", "item", "start", "stop")])


class _Plan(NamedTuple):
    """Which views to rank, as kernels take it."""

    randomness: Randomness
    rank_first: int
    min_sample: float
    since: int
    with_loss: bool


class Evaluation:
    """An `Audience`'s judge. It scores views from `since` on, and their loss if `with_loss`."""

    def __init__(
        self,
        schemes: Sequence[str],
        on_decisions: Decisions | None = None,
        settings: EvaluationSettings = EvaluationSettings(),  # noqa: B008 (frozen)
        windows: StreamSettings = StreamSettings(),  # noqa: B008
        *,
        since: int = 0,
        with_loss: bool = False,
    ) -> None:
        self.schemes = tuple(schemes)
        self.foresight = Foresight(windows)
        self._on_decisions, self._settings = on_decisions, settings
        randomness = Randomness(key_of(settings.random_bucket), settings.assume_random)
        self._plan = _Plan(
            randomness, settings.rank_first, float(settings.min_sample), since, with_loss
        )
        self._offers = Offers(randomness)
        self._memory, self._room = windows.view_closes_after, 1 << 14
        self._views = np.zeros(2, np.int64)  # how many were not randomised, and how many were
        self._shown, self._placings = Table(SHOWN), Growable(PLACING)
        self._clicks = np.zeros(0, np.int64), np.zeros(0)  # whose views may not be ranked yet
        # Views and clicks are added up apart, so that rounding does not depend on batches.
        self._sums = np.zeros((2, len(schemes), GROUPS), SUMS)

    @property
    def randomised_views(self) -> int:
        return int(self._views[1])

    @property
    def sums(self) -> dict[str, Records]:
        """Each scheme's SUMS, by group of users."""
        self._count_clicks()
        by_views, by_clicks = self._sums.view(np.float64)
        return dict(zip(self.schemes, (by_views + by_clicks).view(SUMS), strict=True))

    def asks(self, rows: Records) -> Floats:
        self._count_clicks()
        if len(self._shown) > self._room and len(rows):
            kept = self._shown.rows["ts"] >= rows["ts"][0] - self._memory
            self._shown.keep(kept)
            self._placings.keep(np.repeat(kept, len(self.schemes)))
            self._room = max(self._room, 2 * len(self._shown))
        expected = self.foresight.expects_click(rows)
        asks, keys, shown = _choose(rows, expected, self._plan, self._views)
        slots = self._add(keys)
        raw(self._shown.rows)[slots] = raw(shown)
        self._clicks = _first_clicks(rows)
        if self._on_decisions:
            asks[rows["kind"] == VIEW] = np.inf
        return asks

    def observe(self, events: Events, candidates: Records, scores: dict[str, Floats]) -> None:
        log_odds = np.stack([scores[name] for name in self.schemes])
        links = _links(events.rows, events.links, candidates)
        firsts = self._shown.find(links["first_key"])
        if (firsts < 0).any():
            links, firsts = links[firsts >= 0], firsts[firsts >= 0]
        slots = self._add(links["key"])
        shown, placings = self._shown.rows, self._by_scheme
        offered = self._offers.follow(events.rows, candidates)
        place(links, firsts, slots, candidates, offered, log_odds, shown, placings)
        add_views(self._sums[0], shown, placings, slots)
        if self._on_decisions and (views := events.rows["kind"] == VIEW).any():
            best = first_choices(len(events), candidates, log_odds)[:, views]
            self._on_decisions(events[views], dict(zip(self.schemes, best, strict=True)))

    @property
    def _by_scheme(self) -> Records:
        return self._placings.rows.reshape(-1, len(self.schemes))

    def _add(self, keys: Ints) -> Ints:
        slots = self._shown.intern(keys)
        self._placings.grow(len(self._shown) * len(self.schemes) - len(self._placings))
        return slots

    def _count_clicks(self) -> None:
        keys, opens_triplet = self._clicks
        self._clicks = keys[:0], opens_triplet[:0]
        slots = self._shown.find(keys)
        ranked = slots >= 0
        add_clicks(
            self._sums[1], self._shown.rows, self._by_scheme, slots[ranked], opens_triplet[ranked]
        )

    def _fixed_settings(self) -> dict[str, str]:
        names = "random_bucket", "assume_random"
        own = {f"evaluation.{name}": str(getattr(self._settings, name)) for name in names}
        return {"schemes": ",".join(self.schemes), **own}

    def snapshot(self) -> State:
        self._count_clicks()
        return {
            "settings": self._fixed_settings(),
            "foresight": self.foresight.snapshot(),
            "offers": self._offers.snapshot(),
            "views": self._views.copy(),
            "shown": self._shown.snapshot(),
            "placings": self._placings.snapshot(),
            "sums": self._sums.copy(),
        }

    def restore(self, state: State) -> None:
        for name, value in self._fixed_settings().items():
            if (stored := state["settings"][name]) != value:
                raise StateMismatchError(f"the stored state has {name} = {stored}, not {value}")
        self.foresight.restore(state["foresight"])
        self._offers.restore(state["offers"])
        self._shown.restore(state["shown"])
        self._placings.restore(state["placings"])
        self._views[:], self._sums[:] = state["views"], state["sums"]


@inlined
def _key(row: Record, item: int) -> int:
    """Of an item of a view. A click is a copy of its view, so it has the same."""
    return mix(mix(mix(row["id"], row["origin"]), row["ts"] - row["delay"]), item)


@kernel
def _choose(
    rows: Records, expected: Bools, plan: _Plan, counts: Ints
) -> tuple[Floats, Ints, Records]:
    """Which rows to rank, and for each of those the key and the record of its first item."""
    asks = np.zeros(len(rows))
    keys, shown = np.empty(len(rows), np.int64), np.empty(len(rows), SHOWN)
    n = 0
    for i, row in enumerate(rows):
        if row["kind"] != VIEW or row["query"] != NONE or row["ts"] < plan.since:
            continue
        propensity = propensity_of(row, plan.randomness)
        kind = int(propensity != 0)
        counts[kind] += 1
        draw, item, wanted = mix(counts[kind], kind), shown[n], kind == 1 or plan.with_loss
        early_share = plan.rank_first / counts[kind]
        sampling.draw(item, draw, early_share * wanted, plan.min_sample * wanted)
        asks[i] = sampling.most_candidates(item, expected[i])
        if asks[i]:
            keys[n], item["ts"] = _key(row, row["item"]), row["ts"]
            item["propensity"], item["is_first"] = propensity, True
            item["is_random"] = is_random(row, plan.randomness)
            item["group"] = (row["user"] if row["user"] != NONE else draw) % GROUPS
            item["stride"] = item["stands_for"] = item["offered"] = 0
            n += 1
    return asks, keys[:n], shown[:n]


@kernel
def _first_clicks(rows: Records) -> tuple[Ints, Floats]:
    keys, opens_triplet = np.empty(len(rows), np.int64), np.empty(len(rows))
    n = 0
    for row in rows:
        if row["kind"] == CLICK and row["flags"] & FIRST_OF_VIEW:
            keys[n], opens_triplet[n] = _key(row, row["item"]), row["flags"] & FIRST_OF_TRIPLET != 0
            n += 1
    return keys[:n], opens_triplet[:n]


@kernel
def _links(rows: Records, links: Records, candidates: Records) -> Records:
    found = np.empty(len(links), _LINK)
    n = stop = 0
    while stop < len(candidates):
        start, row = stop, rows[candidates[stop]["row"]]
        while stop < len(candidates) and candidates[stop]["row"] == candidates[start]["row"]:
            stop += 1
        for at in range(row["links_at"], row["links_at"] + row["n_links"]):
            link, item = found[n], links[at]["item"]
            link["key"], link["first_key"] = _key(row, item), _key(row, row["item"])
            link["item"], link["start"], link["stop"] = item, start, stop
            n += at == row["links_at"] or item != row["item"]
    return found[:n]
