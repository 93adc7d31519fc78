"""From a sorted log to its pages, by the same join as the stream's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

import numpy as np

from clicktide_core.arrays.keys import NONE
from clicktide_core.arrays.names import Names
from clicktide_core.clickmodels.pages import PageBuilder, Pages
from clicktide_core.events import CLICK, PAGE, VIEW, Events
from clicktide_core.stream.messages import END, Mark, ShardBatch
from clicktide_core.stream.shard import Shard
from clicktide_core.stream.windows import StreamSettings

# With a query, any view becomes a page and none makes triplets. This key stands in for none.
_NO_QUERY = -1


class _PageShard(Shard):
    """Passes on its pages alone, since copying the views and clicks too takes a tenth of a fit."""

    def _for_learner(self, parts: list[Events]) -> Events:
        pages = [part for part in parts if len(part) and part.rows["kind"][0] == PAGE]
        return (pages[0] if len(pages) == 1 else Events.concat(pages)).sorted()


def collect_pages(
    batches: Iterable[Events], settings: StreamSettings
) -> tuple[Pages, dict[str, int]]:
    """The pages, and counts of what was met on the way.

    A view of one item with no query is a page only in a log that has no other kind: there its
    `position` is all that a click model has to go on, and elsewhere it is other traffic.
    """
    shard = _PageShard(
        StreamSettings(
            click_window=settings.click_window,
            dedup_window=settings.dedup_window,
            lateness=timedelta(seconds=1),  # nothing in a sorted log is late
            page_wait=timedelta(days=36_500),  # so a page comes once, when its window closes
        )
    )
    pages, singles = PageBuilder(), PageBuilder()
    singles.names = pages.names
    met: Counter[str] = Counter()

    def step(events: Events, clock: int) -> dict[str, int]:
        output = shard.step(ShardBatch(Mark("log", ("log",), clock), events)).learner
        closed = output.events
        closed.rows["query"][closed.rows["query"] == _NO_QUERY] = NONE
        is_single = (closed.rows["query"] == NONE) & (closed.rows["n_links"] == 1)
        pages.add(closed[~is_single])
        marks = closed.links["mark"][closed.rows["links_at"][is_single]]
        met["single_clicks"] += int(np.count_nonzero(marks))
        if not len(pages.pages):
            singles.add(closed[is_single])
        met["orphans"] += sum(output.progress.orphan_changes)
        return output.progress.counts

    for events in batches:
        pages.names.add(events.names)
        kinds = events.rows["kind"]
        events = replace(events[(kinds == VIEW) | (kinds == CLICK)], names=Names())
        if len(rows := events.rows):
            rows["query"][(rows["kind"] == VIEW) & (rows["query"] == NONE)] = _NO_QUERY
            step(events, int(rows["ts"][-1]))
    totals = Counter(step(Events(), END))

    found = pages.pages if len(pages.pages) else singles.pages
    first_clicks = int(met["single_clicks"] + np.count_nonzero(pages.pages.order))
    return found, {
        "pages": len(found),
        "clicks": totals["clicks"],
        "repeated_clicks": totals["clicks"] - met["orphans"] - first_clicks,
        "orphan_clicks": met["orphans"],
        "repeated_items": int(np.count_nonzero(found.repeats)),
        "views_left_out": totals["views"] - len(found),
        "duplicates": totals["duplicates"],
    }
