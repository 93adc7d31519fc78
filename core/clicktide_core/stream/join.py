"""The join of clicks to views, in either order of arrival.

A click has one key: the view that it names with its item, or else its user with its item. Each
impression is in the chain of each kind of key that clicks have used so far. The click's view is the
latest one at or before it, or failing that the first one after it. It is joined as soon as there is
such a view, so that models learn at once, and once more when its window closes, in case a better
view has arrived since.
"""

from dataclasses import dataclass

import numpy as np

from clicktide_core.arrays.chains import NODE_FIELDS, insert, neighbours
from clicktide_core.arrays.deadlines import Deadlines
from clicktide_core.arrays.growable import Growable, raw
from clicktide_core.arrays.kernels import Ints, Records, kernel, loop
from clicktide_core.arrays.keys import NONE, mix, mix_all
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table
from clicktide_core.events import COPY, Events
from clicktide_core.stream.impressions import Impressions, is_repeat
from clicktide_core.stream.windows import EARLY_CLICK, StreamSettings, millis

_CLICK = np.dtype(
    [
        ("ts", "i8"),
        ("key", "i8"),
        ("serial", "i8"),
        ("impression", "i4"),
        ("next_waiting", "i4"),
        ("counted_here", "?"),
    ]
)
_SLOT = np.dtype([("node", "i4"), ("waiting", "i4")])  # each plus one, so that 0 is none


@dataclass(frozen=True, slots=True)
class Closed:
    """What the passing of time settled."""

    moved_clicks: list[Events]  # taken back from one view (weight -1), and given to a better one
    pages: list[Events]
    orphan_times: Ints
    orphan_changes: Ints


class Join:
    def __init__(self, settings: StreamSettings) -> None:
        self._window = millis(settings.click_window)
        self._closes_after = settings.click_closes_after
        self._impressions = Impressions(settings)
        self._clicks = Growable(_CLICK)
        self._closing = Deadlines()
        self._serial = 0
        self._closed = 0
        self._by_view = self._by_user = False
        # These two only index the rest, and are rebuilt rather than stored.
        self._slots = Table(_SLOT)
        self._nodes = Growable(NODE_FIELDS)  # two for each impression: by view, then by user

    def __len__(self) -> int:
        return len(self._impressions) + len(self._clicks)

    def add(self, views: Events, clicks: Records) -> Events:
        """The clicks, new or waiting, that now have a view."""
        named = clicks["ref"] != NONE
        kinds = self._by_view or bool(named.any()), self._by_user or not named.all()
        if kinds != (self._by_view, self._by_user):
            self._by_view, self._by_user = kinds
            self._reindex()
        first = len(self._impressions.views)
        self._impressions.add(views)
        woken = np.sort(self._index_views(first))

        new = self._clicks.grow(len(clicks))
        owners = np.where(named, ~clicks["ref"], clicks["user"])
        new["ts"], new["key"] = clicks["ts"], mix_all(owners, clicks["item"].copy())
        new["serial"] = self._serial + np.arange(len(clicks))
        new["counted_here"] = clicks["flags"] & COPY == 0
        self._serial += len(clicks)
        self._closing.add(clicks["ts"] + self._closes_after)

        trying = np.concatenate([woken, np.arange(len(self._clicks) - len(new), len(self._clicks))])
        found = self._best_impressions(trying)
        self._clicks.rows["impression"][trying] = found
        self._wait(trying[found < 0])
        return self._impressions.click(found[found >= 0], self._records(trying[found >= 0]))

    def close(self, clock: int) -> Closed:
        due = self._closing.pop(clock)
        clicks = self._records(due)
        joined, best = clicks["impression"].astype(np.int64), self._best_impressions(due)
        moved_clicks = []
        if (moved := best != joined).any():
            moved_clicks = [
                self._impressions.click(joined[moved], clicks[moved], weight=-1),
                self._impressions.click(best[moved], clicks[moved]),
            ]
        # The shard that counts a click calls it an orphan, unless it has the view itself.
        # If another shard has the view, that one takes the orphan back as of the same time.
        changes = clicks["counted_here"].astype(np.int64) - (best >= 0)
        times = clicks["ts"][changes != 0] + self._closes_after
        pages = self._impressions.pages_due(clock)
        self._closed += len(due)
        return Closed(moved_clicks, pages, times, changes[changes != 0])

    def _records(self, clicks: Ints) -> Records:
        return raw(self._clicks.rows)[clicks].view(_CLICK)

    def _best_impressions(self, clicks: Ints) -> Ints:
        slots = self._slots.find(self._clicks.rows["key"][clicks])
        times = self._clicks.rows["ts"][clicks]
        return _best_impressions(times, slots, self._slots.rows, self._nodes.rows, self._window)

    def _wait(self, clicks: Ints) -> None:
        slots = self._slots.intern(self._clicks.rows["key"][clicks])
        _wait(self._clicks.rows, clicks, slots, self._slots.rows)

    def _index_views(self, first: int) -> Ints:
        """Chain the impressions of the views from `first` on. Returns the clicks that they wake."""
        views = self._impressions.views
        first_node = len(self._nodes)
        nodes = self._nodes.claim(2 * len(views.links) - first_node)
        keys = _write_nodes(views.rows[first:], views.links, nodes, self._by_view, self._by_user)
        slots = self._slots.intern(keys)
        return _chain(self._nodes.rows, first_node, slots, self._slots.rows, self._clicks.rows)

    def drop_closed(self) -> None:
        """Make room. This moves the lists that the clicks returned so far point into."""
        numbers = self._impressions.drop_closed()
        if numbers is not None:
            self._clicks.rows["impression"] = numbers[self._clicks.rows["impression"]]
        if numbers is not None or self._closed > len(self) // 2:
            kept = self._closing.pending
            self._clicks.keep(kept)
            self._closing.keep(kept)
            self._reindex()

    def _reindex(self) -> None:
        self._slots.clear()
        self._nodes.size = 0
        self._index_views(0)
        pending = self._closing.pending
        self._wait(np.flatnonzero(pending & (self._clicks.rows["impression"] < 0)))
        self._closed = len(pending) - int(np.count_nonzero(pending))

    def snapshot(self) -> State:
        return {
            "impressions": self._impressions.snapshot(),
            "clicks": self._clicks.snapshot(),
            "closing": self._closing.snapshot(),
            "serial": self._serial,
            "kinds": [self._by_view, self._by_user],
        }

    def restore(self, state: State) -> None:
        self._impressions.restore(state["impressions"])
        self._clicks.restore(state["clicks"])
        self._closing.restore(state["closing"])
        self._serial = state["serial"]
        self._by_view, self._by_user = state["kinds"]
        self._reindex()


@kernel
def _write_nodes(
    rows: Records, links: Records, nodes: Records, by_view: bool, by_user: bool
) -> Ints:
    """Give the new nodes their times, and return their keys."""
    keys = np.zeros(len(nodes), np.int64)
    n = 0
    for row in rows:
        for link in range(row["links_at"], row["links_at"] + row["n_links"]):
            nodes[n]["ts"] = nodes[n + 1]["ts"] = row["ts"]
            if not is_repeat(links, row["links_at"], link):
                # A view's id is inverted, to keep it apart from a user of the same name.
                if by_view and row["id"] != NONE:
                    keys[n] = mix(~row["id"], links[link]["item"])
                if by_user and row["user"] != NONE:
                    keys[n + 1] = mix(row["user"], links[link]["item"])
            n += 2
    return keys


@kernel
def _chain(nodes: Records, first: int, slots: Ints, entries: Records, clicks: Records) -> Ints:
    woken = np.empty(len(clicks), np.int64)
    n = 0
    for i, slot in enumerate(slots):
        if slot < 0:
            continue
        entry = entries[slot]
        insert(nodes, entry["node"] - 1, first + i)
        entry["node"] = first + i + 1
        while entry["waiting"]:
            woken[n] = entry["waiting"] - 1
            entry["waiting"] = clicks[woken[n]]["next_waiting"]
            n += 1
    return woken[:n]


@kernel
def _best_impressions(
    times: Ints, slots: Ints, entries: Records, nodes: Records, window: int
) -> Ints:
    best = np.full(len(times), -1, np.int64)
    for i, ts in enumerate(times):
        if slots[i] < 0 or entries[slots[i]]["node"] == 0:
            continue
        before, after = neighbours(nodes, entries[slots[i]]["node"] - 1, ts)
        entries[slots[i]]["node"] = (before if before >= 0 else after) + 1
        if before >= 0 and ts <= nodes[before]["ts"] + window:
            best[i] = before // 2
        elif after >= 0 and ts >= nodes[after]["ts"] - EARLY_CLICK:
            best[i] = after // 2
    return best


@loop
def _wait(records: Records, clicks: Ints, slots: Ints, entries: Records) -> None:
    for i, click in enumerate(clicks):
        records[click]["next_waiting"] = entries[slots[i]]["waiting"]
        entries[slots[i]]["waiting"] = click + 1
