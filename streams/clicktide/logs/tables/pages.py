"""Rows that share a `page` value, as one view, wherever in a log they lie.

Until they are merged, such rows are one-item views with the page's key in PAGE_KEY, and so are
their clicks. If they outgrow memory they wait on disk, parted by that key.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from clicktide.logs.faults import Decoded, Fault
from clicktide.logs.order.spill import Spill, size_of, standalone
from clicktide.logs.settings import MAX_FEATURES, MAX_PAGE
from clicktide.logs.tables.clicks import CLICK_DELAY, CLICK_GAP
from clicktide.logs.tables.features import Entries, assemble
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Bools, Ints, Records
from clicktide_core.arrays.keys import NONE, mix_all
from clicktide_core.arrays.names import NameBook
from clicktide_core.arrays.table import Table
from clicktide_core.events import CONTEXT, LINK, LISTED, MADE_UP_ID, OWN, ROW, VIEW, Events

# Fields of a row that are free before the shard.
PAGE_KEY = "delay"
_GUESSED = "rank"  # 1 where the table gave a view no position, or a click no time

HELD_BYTES = 64 << 20
PARTS = 128
APART = 3_600_000  # after such a gap in time, a value is being used again for another page
TOO_LONG = f"has over {MAX_PAGE:,} rows, or {MAX_FEATURES:,} feature values"


def mark_views(views: Records, keys: Ints, positioned: bool) -> Bools:
    """Returns the rows whose page is past the limits already, so that none grows without bound."""
    views[PAGE_KEY], views[_GUESSED] = keys, (keys != NONE) & (not positioned)
    return np.where(keys == NONE, False, _past_limits(views, Table().intern(keys) + 1))


def mark_clicks(clicks: Records, views: Records, untimed: Bools) -> None:
    paged = views[PAGE_KEY] != NONE
    clicks[PAGE_KEY], clicks[_GUESSED] = views[PAGE_KEY], paged & untimed
    clicks["position"] = np.where(paged, views["position"], 1)


def _past_limits(views: Records, pages: Ints) -> Bools:
    too_long = np.bincount(pages) > MAX_PAGE
    return (too_long | (np.bincount(pages, views["n_features"]) > MAX_FEATURES))[pages]


class Pages:
    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._held: list[Events] = []
        self._parts: list[list[Callable[[], Events]]] = [[] for _ in range(PARTS)]

    def take(self, events: Events) -> Events:
        """Keep the rows that belong to pages, and return the others."""
        paged = events.rows[PAGE_KEY] != NONE
        self._held.append(events if paged.all() else events[paged])
        if sum(map(size_of, self._held)) > HELD_BYTES:
            self._write()
        return events[~paged]

    def _write(self) -> None:
        held, self._held, names = Events.concat(self._held), [], NameBook()
        names.add(held.names)
        homes = (held.rows[PAGE_KEY] >> 40) % PARTS
        order, ends = np.argsort(homes.astype(np.uint8), kind="stable"), np.bincount(homes).cumsum()
        for part, rows in zip(self._parts, np.split(order, ends[:-1]), strict=False):
            if len(rows):
                block = held[rows]
                part.append(self._spill.write(standalone(block, names, block.rows[PAGE_KEY])))

    def merged(self) -> Iterator[Decoded]:
        if any(self._parts):
            self._write()
            for part in filter(None, self._parts):
                yield _merge(Events.concat([load() for load in part]))
        elif any(map(len, self._held)):
            held, self._held = Events.concat(self._held), []
            yield _merge(held)


def _merge(events: Events) -> Decoded:
    is_view = events.rows["kind"] == VIEW
    views, clicks = events[is_view], events[~is_view].rows
    page_of = _page_numbers(views.rows)
    faults = []
    if (too_long := _past_limits(views.rows, page_of)).any():
        origins = views.rows["origin"][too_long]
        faults = [Fault(origin, f"the row's page {TOO_LONG}") for origin in origins.tolist()]
        views, clicks = views[~too_long], clicks[~np.isin(clicks["origin"], origins)]
        page_of = _page_numbers(views.rows)

    pages, repeats = _pages(views, page_of) if len(views) else (Events(), page_of)
    clicks = _clicks(clicks, views.rows, page_of, pages.rows)
    # A repeated row comes as a redelivery of its page, so that it is counted as one.
    pages.rows["flags"][repeats] &= ~np.uint8(MADE_UP_ID)
    rows = np.concatenate([raw(pages.rows), raw(pages.rows)[repeats], raw(clicks)]).view(ROW)
    rows[PAGE_KEY] = rows[_GUESSED] = 0
    return Decoded(replace(pages, rows=rows, names=events.names), faults)


def _page_numbers(rows: Records) -> Ints:
    """From 0, by first row. One value is several pages if their users, queries or times differ."""
    pages = Table().intern(rows[PAGE_KEY])
    for name in ("user", "query"):
        values, some = rows[name].copy(), np.zeros(len(rows), np.int64)
        some[pages[values != NONE]] = values[values != NONE]
        values = np.where(values == NONE, some[pages], values)
        if (values != some[pages]).any():
            pages = Table().intern(mix_all(pages + 1, values))
    stamps, some = rows["ts"].copy(), np.zeros(len(rows), np.int64)
    some[pages] = stamps
    if (np.abs(stamps - some[pages]) > APART // 2).any():
        order = np.lexsort((stamps, pages))
        new = (np.diff(pages[order]) != 0) | (np.diff(stamps[order]) > APART)
        pages[order] = np.append(True, new).cumsum()
        pages = Table().intern(pages)
    return pages


def _firsts(*columns: Ints) -> Ints:
    """For each row, the first with the same values. The first column has no negatives."""
    keys = columns[0] + 1
    for column in columns[1:]:
        keys = mix_all(keys, column.astype(np.int64))
    groups, firsts = Table().intern(keys), np.empty(len(keys), np.int64)
    firsts[groups[::-1]] = np.arange(len(keys))[::-1]
    return firsts[groups]


def _pages(views: Events, page_of: Ints) -> tuple[Events, Ints]:
    """The pages, and the page of each row that repeats another's position and item.

    A page takes its fields from its top row, and the time of its earliest.
    """
    rows = views.rows
    repeated = _firsts(page_of, rows["position"], rows["item"]) != np.arange(len(rows))
    repeated &= rows[_GUESSED] == 0
    shown = np.argsort(page_of << 16 | rows["position"], kind="stable")
    shown = shown[~repeated[shown]]
    page = page_of[shown]
    sizes = np.bincount(page)
    starts = np.cumsum(sizes) - sizes

    merged = views[shown[starts]].rows
    merged["ts"] = np.minimum.reduceat(rows["ts"][shown], starts)
    for name in ("user", "query"):  # which some rows may leave out
        given = rows[name] != NONE
        merged[name][page_of[given]] = rows[name][given]
    merged["links_at"], merged["n_links"] = starts, sizes
    merged["flags"] |= LISTED
    links = np.zeros(len(shown), LINK)
    links["item"] = rows["item"][shown]
    features = views.features
    if (features["scope"] != OWN).any():
        counts, features = _with_context(Events.concat([views[shown]]), page, starts, sizes)
        merged["features_at"], merged["n_features"] = np.cumsum(counts) - counts, counts
    return Events(merged, links, views.pool, features), page_of[repeated]


def _with_context(shown: Events, page: Ints, starts: Ints, sizes: Ints) -> tuple[Ints, Records]:
    """Context that every row of a page agrees on is the page's. The rest is each item's."""
    features = shown.features
    features["scope"] = np.minimum(features["scope"], CONTEXT)  # a list of one is that row's too
    owner = np.repeat(np.arange(len(shown)), shown.rows["n_features"])
    pages, scopes, fields = page[owner], features["scope"], features["field"].copy()
    ranks = owner - starts[pages]
    context = np.flatnonzero(scopes == CONTEXT)
    alike = _firsts(pages[context], fields[context], features["value"][context])
    varying = context[np.bincount(alike)[alike] < sizes[pages[context]]]
    scopes[varying] = ranks[varying]
    # The top row's own features, and then the context with each field's entries together.
    own = np.flatnonzero((scopes == OWN) & (ranks == 0))
    context = context[(scopes[context] > CONTEXT) | (ranks[context] == 0)]
    context = context[np.argsort(_firsts(pages[context], fields[context]), kind="stable")]
    return assemble([Entries(pages[each], each, features) for each in (own, context)], len(sizes))


def _clicks(clicks: Records, views: Records, page_of: Ints, pages: Records) -> Records:
    """Clicks that name their pages: that of their own row, or else the nearest in time."""
    by_origin = Table()
    by_origin.intern(views["origin"])
    own = by_origin.find(clicks["origin"])
    page = np.append(page_of, -1)[own]
    if len(apart := np.flatnonzero(own < 0)):
        frames = [
            pl.DataFrame(
                {"key": rows[PAGE_KEY].copy(), "ts": rows["ts"].copy(), name: np.arange(len(rows))}
            )
            for rows, name in ((clicks[apart], "click"), (pages, "page"))
        ]
        nearest = (
            frames[0]
            .sort("ts")
            .join_asof(
                frames[1].sort("ts"), on="ts", by="key", strategy="nearest", check_sortedness=False
            )
        )
        page[apart] = nearest.sort("click")["page"].fill_null(-1).to_numpy()
    unmatched = np.where(clicks["ref"] | clicks["user"] == NONE, clicks[PAGE_KEY], clicks["ref"])
    clicks["ref"] = np.where(page < 0, unmatched, np.append(pages["id"], NONE)[page])

    order = np.argsort(page << 16 | clicks["position"], kind="stable")
    clicks, page = raw(clicks).take(order).view(ROW), page[order]
    firsts = _firsts(page + 1, clicks["item"], np.where(own[order] < 0, clicks["id"], clicks["ts"]))
    is_first = firsts == np.arange(len(clicks))
    nth = is_first.cumsum() - is_first.cumsum()[np.searchsorted(page, page)]
    untimed = np.flatnonzero(clicks[_GUESSED])
    clicks["ts"][untimed] = pages["ts"][page[untimed]] + CLICK_DELAY + CLICK_GAP * nth[untimed]
    clicks["position"] = 1
    clicks["flags"][firsts[~is_first]] &= ~np.uint8(MADE_UP_ID)
    return raw(clicks).take(firsts).view(ROW)
