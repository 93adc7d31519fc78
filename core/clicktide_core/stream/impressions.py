"""The views whose click windows are open, and the pages that they become.

An impression is one item of one view: a link of the stored views, with a record beside it.
"""

import numpy as np

from clicktide_core.arrays.deadlines import NEVER, Deadlines
from clicktide_core.arrays.growable import Growable, renumbering
from clicktide_core.arrays.kernels import Bools, Ints, Record, Records, inlined, kernel, loop
from clicktide_core.arrays.keys import NONE
from clicktide_core.arrays.state import State
from clicktide_core.events import CLICK, FIRST_OF_VIEW, PAGE, EventLog, Events
from clicktide_core.stream.windows import StreamSettings, millis

_IMPRESSION = np.dtype(
    [
        ("first_ts", "i8"),  # of its first click,
        ("first_serial", "i8"),  # and that click's place in the order of arrival
        ("view", "i4"),
        ("clicks", "i4"),
    ]
)


@inlined
def is_repeat(links: Records, first: int, link: int) -> bool:
    """Whether a page that starts at `first` lists this link's item higher up."""
    for above in range(first, link):  # noqa: SIM110 (numba has no generators)
        if links[above]["item"] == links[link]["item"]:
            return True
    return False


class Impressions:
    def __init__(self, settings: StreamSettings) -> None:
        self._closes_after = settings.view_closes_after
        self._page_wait = min(millis(settings.page_wait), self._closes_after)
        self._views = EventLog()  # a link's mark is its click order as last sent in a page
        self._shown = Growable(_IMPRESSION)
        self._paging = Deadlines()
        self._closing = Deadlines()
        self._closed = 0

    def __len__(self) -> int:
        return len(self._shown)

    @property
    def views(self) -> Events:
        return self._views.events

    def add(self, views: Events) -> None:
        first = len(self.views)
        self._views.extend([views])
        rows = self.views.rows
        self._shown.grow(len(self.views.links) - len(self))
        _point_to_views(self._shown.rows, rows, first)
        times, pages = rows["ts"][first:].copy(), _are_pages(rows, np.arange(first, len(rows)))
        self._paging.add(np.where(pages, times + self._page_wait, NEVER))
        self._closing.add(times + self._closes_after)

    def click(self, impressions: Ints, clicks: Records, weight: int = 1) -> Events:
        """Add clicks (with `ts` and `serial`), or take them back. Returns them as CLICK rows."""
        joined = self.views[self._shown.rows["view"][impressions].astype(np.int64)]
        _click(joined.rows, joined.links, self._shown.rows, impressions, clicks, weight)
        return joined

    def pages_due(self, clock: int) -> list[Events]:
        """Pages whose wait is over, and corrections to those whose windows close."""
        views = self.views
        first = self._paging.pop(clock)
        _mark_clicks(views.rows, views.links, self._shown.rows, first, self._page_wait)
        pages = [_as_pages(views[first], self._page_wait)] if len(first) else []

        closed = self._closing.pop(clock)
        self._closed += len(closed)
        closed = closed[_are_pages(views.rows, closed)]
        if not len(closed):
            return pages
        before = _as_pages(views[closed], self._closes_after)
        changed = _mark_clicks(
            views.rows, views.links, self._shown.rows, closed, self._closes_after
        )
        if changed.any():
            before.rows["weight"] = -1
            pages += [before[changed], _as_pages(views[closed[changed]], self._closes_after)]
        return pages

    def drop_closed(self) -> Ints | None:
        """Drop the closed views once they are most. Returns the impressions' new numbers, if so."""
        if self._closed <= len(self.views) // 2:
            return None
        kept = self._closing.pending
        shown_kept = kept[self._shown.rows["view"]]
        self._views.keep(kept)
        self._paging.keep(kept)
        self._closing.keep(kept)
        self._shown.keep(shown_kept)
        _point_to_views(self._shown.rows, self.views.rows, 0)
        self._closed = 0
        return renumbering(shown_kept)

    def snapshot(self) -> State:
        return {
            "views": self.views.to_state(),
            "shown": self._shown.snapshot(),
            "paging": self._paging.snapshot(),
            "closing": self._closing.snapshot(),
            "closed": self._closed,
        }

    def restore(self, state: State) -> None:
        self._views = EventLog()
        self._views.extend([Events.from_state(state["views"])])
        self._shown.restore(state["shown"])
        self._paging.restore(state["paging"])
        self._closing.restore(state["closing"])
        self._closed = state["closed"]


@kernel
def _are_pages(rows: Records, views: Ints) -> Bools:
    pages = np.empty(len(views), np.bool_)
    for i, view in enumerate(views):
        pages[i] = rows[view]["query"] != NONE or rows[view]["n_links"] > 1
    return pages


@loop
def _point_to_views(shown: Records, rows: Records, first: int) -> None:
    for view in range(first, len(rows)):
        for link in range(rows[view]["n_links"]):
            shown[rows[view]["links_at"] + link]["view"] = view


def _as_pages(views: Events, delay: int) -> Events:
    pages = Events.concat([views])
    pages.rows["kind"] = PAGE
    pages.rows["delay"] = delay
    pages.rows["ts"] += delay
    return pages


@loop
def _click(
    rows: Records, links: Records, shown: Records, impressions: Ints, clicks: Records, weight: int
) -> None:
    for i, row in enumerate(rows):
        impression, ts = shown[impressions[i]], clicks[i]["ts"]
        if weight > 0 and (impression["clicks"] == 0 or ts < impression["first_ts"]):
            impression["first_ts"], impression["first_serial"] = ts, clicks[i]["serial"]
        if impression["clicks"] == 0:
            row["flags"] |= FIRST_OF_VIEW
        impression["clicks"] += weight
        row["kind"], row["weight"] = CLICK, weight
        row["item"] = links[impressions[i]]["item"]
        row["rank"] = impressions[i] - row["links_at"]
        row["delay"] = max(ts - row["ts"], 0)
        row["ts"] += row["delay"]


@inlined
def _is_clicked(impression: Record, until: int) -> bool:
    return bool(impression["clicks"] > 0 and impression["first_ts"] <= until)


@kernel
def _mark_clicks(rows: Records, links: Records, shown: Records, views: Ints, wait: int) -> Bools:
    """Number each page's clicks up to `wait` after it. Returns whether its marks changed."""
    changed = np.zeros(len(views), np.bool_)
    for i, view in enumerate(views):
        start, until = rows[view]["links_at"], rows[view]["ts"] + wait
        stop = start + rows[view]["n_links"]
        for link in range(start, stop):
            mark = 0
            if _is_clicked(shown[link], until):
                when = shown[link]["first_ts"], shown[link]["first_serial"]
                for other in shown[start:stop]:
                    if _is_clicked(other, until):
                        mark += (other["first_ts"], other["first_serial"]) <= when
            changed[i] |= mark != links[link]["mark"]
            links[link]["mark"] = mark
    return changed
