"""Counts of a log, made by the pipeline's own shard so that they are those of a replay."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from clicktide.outputs.names import name_column
from clicktide_core.arrays.kernels import Ints
from clicktide_core.arrays.keys import NONE, mix_all
from clicktide_core.arrays.names import NameBook
from clicktide_core.arrays.table import Table
from clicktide_core.events import CLICK, EMPTY, ITEM, MADE_UP_ID, NUMBER, OWN, USER, VIEW, Events
from clicktide_core.stream.messages import END, Mark, ShardBatch
from clicktide_core.stream.shard import Shard
from clicktide_core.stream.tally import Tally
from clicktide_core.stream.windows import StreamSettings, millis

LONG_PAGE = 3  # items; the order of a shorter page shows nothing
PAGES_SAMPLED = 2_000  # of each batch, for the order of their ids
FEATURES_SHOWN = 200
_FIRST_USE = np.dtype([("content", "i8"), ("ts", "i8"), ("origin", "i8")])


class Census:
    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings = replace(settings, shards=1, view_sample=1.0)
        self._shard, self.tally = Shard(settings), Tally(settings)
        self._ids, self._clicked = Table(_FIRST_USE), Table()
        self._fields = NameBook()
        self._forms: Counter[tuple[str, int, bool]] = Counter()  # owner, field, whether a number
        self.span: tuple[int, int] | None = None
        self.seen: Counter[str] = Counter()
        self.reused_at: tuple[int, int] | None = None  # the origins of two events with one id

    def add(self, events: Events) -> None:
        """Take the next sorted batch."""
        rows = events.rows
        if len(stamps := rows["ts"][rows["kind"] >= VIEW]):
            self.span = (self.span or [int(stamps[0])])[0], int(stamps[-1])
        self._note_features(events)
        self._note_ids(events[(rows["id"] != NONE) & (rows["flags"] & MADE_UP_ID == 0)])
        self._note_pages(events[rows["n_links"] >= LONG_PAGE])
        self.seen["searches"] += int(np.count_nonzero(rows["query"]))
        self._step(events, int(rows["ts"][-1]))

    def close(self, rejected: int) -> None:
        self._step(Events(), END, rejected)

    @property
    def features(self) -> dict[str, dict[str, str]]:
        """Of users, items and context: whether each field holds numbers or categories."""
        found: dict[str, dict[str, str]] = {}
        for owner, field, is_number in sorted(self._forms, key=self._forms.__getitem__)[::-1]:
            [name], form = (
                self._fields.strings(np.array([field])),
                ("categories", "numbers")[is_number],
            )
            fields = found.setdefault(owner, {})
            if name in fields or len(fields) < FEATURES_SHOWN:
                fields[name] = f"{fields[name]}, some {form}" if name in fields else form
        return {owner: dict(sorted(fields.items())) for owner, fields in found.items()}

    def _step(self, events: Events, clock: int, rejected: int = 0) -> None:
        output = self._shard.step(
            ShardBatch(Mark("log", ("log",), clock), events, rejected)
        ).learner
        self.tally.observe(output.progress)
        clicks = output.events[output.events.rows["kind"] == CLICK].rows
        views = mix_all(clicks["ts"] - clicks["delay"] + 1, clicks["id"] ^ clicks["user"])
        self._clicked.intern(views)
        self.seen["clicked_views"] = len(self._clicked)
        on_pages = clicks[clicks["n_links"] >= LONG_PAGE]
        self.seen["page_clicks"] += len(on_pages)
        self.seen["top_clicks"] += int(np.count_nonzero(on_pages["rank"] == 0))
        # How far down its page each click is, in thousandths.
        self.seen["depth"] += int((1000 * (on_pages["rank"] / (on_pages["n_links"] - 1))).sum())

    def _note_features(self, events: Events) -> None:
        kinds = events.rows["kind"]
        for owner, chosen in (("user", (kinds == USER) | (kinds == VIEW)), ("item", kinds == ITEM)):
            features = Events.concat([events[chosen & (events.rows["n_features"] > 0)]]).features
            features = features[features["form"] != EMPTY]
            frame = pl.DataFrame(
                {
                    "own": features["scope"] == OWN,
                    "field": features["field"].copy(),
                    "number": features["form"] == NUMBER,
                }
            )
            counts = frame.group_by(frame.columns).len().top_k(2 * FEATURES_SHOWN, by="len")
            self._fields.add(events.names.select(counts["field"].to_numpy(writable=True)))
            for own, field, is_number, count in counts.rows():
                self._forms[owner if own else "context", field, is_number] += count

    def _note_ids(self, events: Events) -> None:
        """Count the events that pass for redeliveries, but differ from the first with their id."""
        if not len(events):
            return
        rows, window = events.rows, millis(self._settings.dedup_window)
        content: Ints = rows["n_links"].astype(np.int64) + 1
        for name in ("user", "item", "query", "ref"):
            content = mix_all(content, rows[name].copy())
        slots = self._ids.intern(mix_all(rows["id"].copy(), rows["kind"].astype(np.int64)))
        first = self._ids.rows
        new = np.flatnonzero(first["content"][slots] == NONE)[::-1]  # so that the first one stays
        for name, values in (("content", content), ("ts", rows["ts"]), ("origin", rows["origin"])):
            first[name][slots[new]] = values[new]
        differs = (first["content"][slots] != content) & (rows["ts"] - first["ts"][slots] < window)
        self.seen["reused_ids"] += int(np.count_nonzero(differs))
        if differs.any() and not self.reused_at:
            at = differs.argmax()
            self.reused_at = int(first["origin"][slots[at]]), int(rows["origin"][at])
        if first["ts"][0] < rows["ts"][-1] - 2 * window:
            self._ids.keep(first["ts"] >= rows["ts"][-1] - window)

    def _note_pages(self, pages: Events) -> None:
        if not len(pages):
            return
        names, pages = pages.names, Events.concat([pages[:PAGES_SAMPLED]])
        owners = np.repeat(np.arange(len(pages)), pages.rows["n_links"])
        frame = pl.DataFrame({"page": owners, "id": name_column(pages.links["item"].copy(), names)})
        text, size, same_page = (
            pl.col("id"),
            pl.col("id").str.len_bytes(),
            pl.col("page").diff() == 0,
        )
        as_text = text >= text.shift()
        as_number = (size > size.shift()) | ((size == size.shift()) & as_text)
        self.seen["long_pages"] += len(pages)
        self.seen["sorted_pages"] += len(pages) - min(
            frame.filter(same_page & ~rising)["page"].n_unique() for rising in (as_text, as_number)
        )
