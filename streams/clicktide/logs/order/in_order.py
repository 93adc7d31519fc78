"""Parquet files and frames that are about in order of time, and so need no sorting on disk."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from clicktide.logs import times
from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells, lists
from clicktide.logs.tables.layout import Layout
from clicktide_core.events import Events

READ_AHEAD = 4  # the most chunks that it may take to have every row before a chunk's last


def unread_blocks(
    source: Source, layout: Layout, settings: InputSettings, chunks: Iterator[Events], now: int
) -> list[tuple[int, Callable[[], Events]]]:
    """The earliest time from each block on, with its loader. None, if the table needs sorting."""
    roles, limit = layout.roles, now + times.DAY
    if source.is_text or layout.is_paged or layout.clicks or "date" in roles:
        return []
    columns = list({roles["ts"], roles.get("click_ts", roles["ts"])})
    earliest, latest, ends = [], [], []
    for batch, _, _ in source.tables(columns):
        stamps = {}
        for name in columns:
            _, column = lists.marked_entries(batch[name], spaces=False) or (None, batch[name])
            stamps[name] = cells.stamps(column, settings)
        every, views = np.concatenate(list(stamps.values())), stamps[roles["ts"]]
        if (every == times.AMBIGUOUS).any():
            return []
        # A click's time of 0 stands for none.
        earliest.append(0 if (views == 0).any() else every.min(where=every > 0, initial=limit))
        latest.append(views.max(where=views <= limit, initial=0))
        ends.append(source.share_read)
    bounds = np.minimum.accumulate(np.array(earliest[::-1], np.int64))[::-1]
    if len(bounds) < 2 or np.any(bounds[READ_AHEAD:] < np.array(latest[:-READ_AHEAD])):
        return []

    def load(end: float) -> Events:
        # With other columns, Arrow may cut the chunks elsewhere than it did for the times alone.
        parts = []
        while source.share_read < end:
            parts.append(next(chunks))
        return parts[0] if len(parts) == 1 else Events.concat(parts)

    source.share_read = 0
    return [(bound, partial(load, end)) for bound, end in zip(bounds.tolist(), ends, strict=True)]
