"""The queries and their items that the streaming click model knows, kept under their caps."""

import numpy as np

from clicktide_core.arrays.growable import renumbering
from clicktide_core.arrays.kernels import Bools, Ints, Records, kernel
from clicktide_core.arrays.keys import mix
from clicktide_core.arrays.names import NameBook, Names
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table
from clicktide_core.clickmodels.online import PAIR
from clicktide_core.clickmodels.settings import RelevanceSettings

# `last_page` and `changed` are serial numbers of pages.
_QUERY = np.dtype([("last_page", "i8"), ("changed", "i8"), ("as_of", "i8")])
_GONE = np.dtype([("changed", "i8")])
_FEWEST_GONE_KEPT = 100_000
_TABLES = "queries", "pairs", "gone"


@kernel
def _flatten(pages: Records, links: Records) -> tuple[Ints, Ints, Ints]:
    """For the pages' links end to end: the key of the pair, the item, and the page."""
    size = 0
    for page in pages:
        size += page["n_links"]
    keys, items, page_of = (
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    at = 0
    for number, page in enumerate(pages):
        for slot in range(page["n_links"]):
            items[at] = links[page["links_at"] + slot]["item"]
            keys[at], page_of[at] = mix(page["query"], items[at]), number
            at += 1
    return keys, items, page_of


class Catalog:
    """A pair's `query` is a row of `queries`, or -1 on a page without one."""

    def __init__(self, settings: RelevanceSettings) -> None:
        self._settings = settings
        self.queries, self.pairs = Table(_QUERY), Table(PAIR)
        self.gone = Table(_GONE)  # evicted queries, whose published records are to be deleted
        self.names = NameBook()
        self.pages = 0
        self.evicted = {"evicted_queries": 0, "evicted_pairs": 0}

    def admit(self, pages: Records, links: Records, names: Names) -> tuple[int, Ints]:
        """Enter pages up to the first that passes a cap, so that evictions ignore batches' cuts.

        Returns how many that is, and the row of `pairs` for each of their links.
        """
        known_queries, known_pairs = len(self.queries), len(self.pairs)
        keys, items, page_of = _flatten(pages, links)
        queries, pairs = self.queries.intern(pages["query"]), self.pairs.intern(keys)
        over = np.append(
            np.flatnonzero(queries >= self._settings.max_queries)[:1],
            page_of[pairs >= self._settings.max_pairs][:1],
        )
        count = int(over.min(initial=len(pages) - 1)) + 1
        pages, queries = pages[:count], queries[:count]
        pairs = pairs[: np.searchsorted(page_of, count)]

        new = np.flatnonzero(pairs >= known_pairs)
        if len(new):
            self.pairs.rows["item"][pairs[new]] = items[new]
            self.pairs.rows["query"][pairs[new]] = queries[page_of[new]]
            listed = items[new[queries[page_of[new]] >= 0]]
            self.names.add(names.select(np.append(self.queries.keys[known_queries:], listed)))
        searches = np.flatnonzero(queries >= 0)
        entries, rows = self.queries.rows, queries[searches]
        np.maximum.at(entries["last_page"], rows, self.pages + 1 + searches)
        np.maximum.at(entries["as_of"], rows, (pages["ts"] - pages["delay"])[searches])
        entries["changed"][rows] = entries["last_page"][rows]
        self.pages += count
        return count, pairs

    def evict(self) -> None:
        """Once a cap is passed, drop what was shown longest ago. Call it after learning."""
        settings, queries, pairs = self._settings, self.queries.rows, self.pairs.rows
        if len(queries) <= settings.max_queries and len(pairs) <= settings.max_pairs:
            return
        # Rows that no page has reached yet were entered ahead, and will be entered again.
        had_query, had_pair = queries["last_page"] > 0, pairs["last_page"] > 0
        keep_query = _newest(queries["last_page"], had_query, settings.max_queries)
        keep_pair = had_pair & np.append(keep_query, True)[pairs["query"]]
        keep_pair = _newest(pairs["last_page"], keep_pair, settings.max_pairs)
        keep_query &= self._queries_with(keep_pair)
        queries["changed"][self._queries_with(had_pair & ~keep_pair)] = self.pages

        self.evicted["evicted_queries"] += int(np.count_nonzero(had_query & ~keep_query))
        self.evicted["evicted_pairs"] += int(np.count_nonzero(had_pair & ~keep_pair))
        self._bury(self.queries.keys[had_query & ~keep_query])
        pairs["query"] = renumbering(keep_query)[pairs["query"]]
        self.queries.keep(keep_query)
        self.pairs.keep(keep_pair)
        in_use = np.concatenate([self.queries.keys, self.gone.keys, self.pairs.rows["item"]])
        self.names.forget(used_before=1, spare=in_use)

    def _queries_with(self, pairs: Bools) -> Bools:
        return (
            np.bincount(self.pairs.rows["query"][pairs] + 1, minlength=len(self.queries) + 1)[1:]
            > 0
        )

    def _bury(self, queries: Ints) -> None:
        rows = self.gone.intern(queries)
        self.gone.rows["changed"][rows] = self.pages
        cap = max(self._settings.max_queries, _FEWEST_GONE_KEPT)
        self.gone.keep(_newest(self.gone.rows["changed"], np.ones(len(self.gone), np.bool_), cap))

    def snapshot(self) -> State:
        return {
            **{name: getattr(self, name).snapshot() for name in (*_TABLES, "names")},
            "pages": self.pages,
            "evicted": dict(self.evicted),
        }

    def restore(self, state: State) -> None:
        for name in (*_TABLES, "names"):
            getattr(self, name).restore(state[name])
        self.pages, self.evicted = state["pages"], dict(state["evicted"])
        self.evict()  # the caps may be lower now


def _newest(serials: Ints, among: Bools, cap: int) -> Bools:
    """All of `among` if they fit. Else the newest, leaving room so that evictions are rare."""
    rows, kept = np.flatnonzero(among), among.copy()
    if len(rows) > cap:
        kept[rows[np.argsort(-serials[rows], kind="stable")[cap - cap // 8 :]]] = False
    return kept
