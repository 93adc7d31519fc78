"""The click model of the stream: position bias and relevance, learned a page at a time."""

from datetime import timedelta
from typing import Any

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.state import State, StateMismatchError
from clicktide_core.clickmodels import online
from clicktide_core.clickmodels.catalog import Catalog
from clicktide_core.clickmodels.online import ANY_CLICKS, CELL, EVIDENCE
from clicktide_core.clickmodels.pages import pair_keys
from clicktide_core.clickmodels.settings import RelevanceSettings
from clicktide_core.clickmodels.slots import FRONT, SEARCH, layouts
from clicktide_core.events import PAGE, VIEW, Events

Payload = dict[str, Any]

_ROWS_AT_ONCE = 8192  # bounds the work that an eviction makes the catalog do again


class RelevanceTracker:
    def __init__(self, settings: RelevanceSettings) -> None:
        self._settings = settings
        self._catalog = Catalog(settings)
        self._tables = np.zeros((2, settings.ranks, settings.ranks + 1), CELL)
        self._all_items = np.zeros(2, EVIDENCE)
        self._as_of = 0

    @property
    def sizes(self) -> dict[str, int]:
        catalog = self._catalog
        return {"queries": len(catalog.queries), "pairs": len(catalog.pairs), **catalog.evicted}

    @property
    def as_of(self) -> int | None:
        """The time of the newest page learned."""
        return self._as_of if self._catalog.pages else None

    def learn(self, events: Events) -> Array:
        """Learn from the PAGE rows, in order.

        Returns, for each link of a VIEW row, its chance of being examined as known at that row,
        relative to the top slot. Other links get 1.
        """
        examined = np.ones(len(events.links), np.float32)
        rows, catalog = events.rows, self._catalog
        below_top = (rows["n_links"] > 1) | (rows["position"] > 1)
        events = events[(rows["kind"] == PAGE) | ((rows["kind"] == VIEW) & below_top)]
        tick = timedelta(milliseconds=1)
        half_lives = self._settings.half_life / tick, self._settings.story_half_life / tick
        while len(events):
            rows = events.rows[:_ROWS_AT_ONCE]
            at, learned = np.flatnonzero(rows["kind"] == PAGE), catalog.pages
            pages = events[at].rows
            count, pairs = catalog.admit(pages, events.links, events.names)
            if count:
                rows = rows[: at[count - 1] + 1]
                self._as_of = max(self._as_of, int((pages["ts"] - pages["delay"])[:count].max()))
            model = catalog.pairs.rows, self._tables, self._all_items
            online.learn(rows, events.links, pairs, *model, half_lives, learned, examined)
            catalog.evict()
            events = events[len(rows) :]
        return examined

    def relevance(self, query: int | Ints, items: Ints) -> Floats:
        """Each item's click rate in the top slot, by keys. An unseen pair gets the overall mean."""
        relevance: Floats = self.estimates(query, items)[0]
        return relevance

    def estimates(self, query: int | Ints, items: Ints) -> Floats:
        """Three rows: relevance, and the low and high ends of its 95% interval."""
        queries = np.full(len(items), query, np.int64)
        pairs = self._catalog.pairs.find(pair_keys(queries, items))
        return self._estimates_of(pairs, layouts(queries))

    def results(self, query: int) -> list[str]:
        """The best items that are known for a query, best first."""
        (row,) = self._catalog.queries.find(np.array([query]))
        if row < 0:
            return []
        return [each["item"] for each in self._queries_at(np.array([row]))[0]["items"]]

    def examination(self, *, with_query: bool = True) -> Floats:
        """By rank from 0, then by `ubm.cell_of`'s column. The last column pools the others."""
        return online.examinations(self._tables[SEARCH if with_query else FRONT])

    def report(
        self, since: int | None = None, most: int | None = None
    ) -> tuple[dict[str, Payload | None], int]:
        """The records changed since a token, by key, and the next token. None is a deletion.

        With `most`, only so many of the queries that changed last.
        """
        catalog = self._catalog
        since = since or 0
        if since == catalog.pages:
            return {}, since
        gone = catalog.gone.keys[catalog.gone.rows["changed"] > since]
        records: dict[str, Payload | None] = {
            f"query:{query}": None for query in catalog.names.strings(gone)
        }
        serials = catalog.queries.rows["changed"]
        changed = np.flatnonzero(serials > since)
        if most is not None:
            changed = np.sort(changed[np.argsort(-serials[changed], kind="stable")[:most]])
        records |= {f"query:{each['query']}": each for each in self._queries_at(changed)}
        records["examination"] = {
            "as_of": self._as_of,
            "with_query": self._table_report(SEARCH),
            "without_query": self._table_report(FRONT),
            **self.sizes,
        }
        return records, catalog.pages

    def _estimates_of(self, pairs: Ints, layout: Array) -> Floats:
        known = self._catalog.pairs.rows
        return online.attractions(known, pairs, layout, self._tables, self._all_items)

    def _table_report(self, layout: int) -> list[Payload]:
        """Down to the lowest slot seen. `after_click` starts with a click just above."""
        seen = np.flatnonzero(self._tables[layout, :, ANY_CLICKS]["pages"])
        table = self.examination(with_query=layout == SEARCH)[: seen.max(initial=-1) + 1]
        return [
            {
                "position": rank + 1,
                "examination": cells[ANY_CLICKS],
                "no_click_above": cells[0],
                "after_click": cells[1 : rank + 1],
            }
            for rank, cells in enumerate(table.round(6).tolist())
        ]

    def _queries_at(self, wanted: Ints) -> list[Payload]:
        """The records of some rows of the catalog's queries, which are in rising order."""
        catalog, pairs = self._catalog, self._catalog.pairs.rows
        if not len(wanted):
            return []
        is_wanted = np.zeros(len(catalog.queries) + 1, np.bool_)
        is_wanted[wanted] = True
        rows = np.flatnonzero(is_wanted[pairs["query"]])
        relevance = self._estimates_of(rows, np.full(len(rows), SEARCH, np.int8))[0]
        order = np.lexsort((-relevance, pairs["query"][rows]))
        queries = pairs["query"][rows[order]]
        is_top = (
            np.arange(len(order)) - np.searchsorted(queries, queries) < self._settings.top_items
        )
        top, best = pairs[rows[order[is_top]]], relevance[order[is_top]]
        items = [
            {"item": item, "relevance": value, "clicks": clicks, "examined": examined}
            for item, value, clicks, examined in zip(
                catalog.names.strings(top["item"]),
                best.round(6).tolist(),
                top["evidence"]["clicks"].round(2).tolist(),
                top["evidence"]["chances"].round(2).tolist(),
                strict=True,
            )
        ]
        stops = np.searchsorted(top["query"], wanted, side="right").tolist()
        return [
            {"query": query, "as_of": as_of, "items": items[start:stop]}
            for query, as_of, start, stop in zip(
                catalog.names.strings(catalog.queries.keys[wanted]),
                catalog.queries.rows["as_of"][wanted].tolist(),
                [0, *stops],
                stops,
                strict=False,
            )
        ]

    def snapshot(self) -> State:
        return {
            "catalog": self._catalog.snapshot(),
            "tables": self._tables.copy(),
            "all_items": self._all_items.copy(),
            "as_of": self._as_of,
        }

    def restore(self, state: State) -> None:
        if (stored := state["tables"].shape[1]) != self._settings.ranks:
            raise StateMismatchError(
                f"the stored state has relevance.ranks = {stored}, not {self._settings.ranks}"
            )
        self._catalog.restore(state["catalog"])
        self._tables, self._all_items = state["tables"].copy(), state["all_items"].copy()
        self._as_of = state["as_of"]
