"""A table's rows as events: each is a view and its clicks, or else one fault."""

from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.errors import UserError
from clicktide.logs import cells, times
from clicktide.logs.decode import Decoded, Decoder, Fault
from clicktide.logs.layout import Layout
from clicktide.logs.pages import merge_pages
from clicktide.logs.settings import MAX_FEATURES, MAX_PAGE, MAX_POOL, MAX_POSITION, InputSettings
from clicktide.logs.sources import LINE_BITS, Source
from clicktide.logs.table_features import Entries, FeatureReader, assemble, entries_of
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Bools, Floats, Ints, Records
from clicktide_core.arrays.keys import NONE, key_of, mix_all
from clicktide_core.events import (
    CLICK,
    CONTEXT,
    FEATURES_ONLY,
    ITEM,
    LINK,
    MADE_UP_ID,
    OWN,
    ROW,
    USER,
    VIEW,
    Events,
    blank_rows,
)

CLICK_DELAY, CLICK_GAP = 3_000, 100  # where the table gives no time: the first click, each next
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")


class TableReader:
    """Reads the chunks of one source. Ids that it makes up are `label:line`."""

    def __init__(
        self,
        source: Source,
        layout: Layout,
        settings: InputSettings,
        *,
        label: str,
        user_names: bool,
        id_names: bool,
        now: int,
    ) -> None:
        self.source, self.layout, self.label, self.now = source, layout, label, now
        self.user_names, self.id_names = user_names, id_names
        self.features = FeatureReader(settings, untyped=source.is_text)
        self.decoder = Decoder(settings)

    def read(self, batch: pa.RecordBatch, origins: Ints) -> Decoded:
        if not len(batch):
            return Decoded(Events(), [])
        chunk = _Chunk(self, batch, origins)
        try:
            events = chunk.views_and_clicks() if "ts" in self.layout.roles else chunk.profiles()
        except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(f"{self.source.name} has a column of the wrong type: {cause}") from None
        faults = [Fault(int(origins[i]), reason) for i, reason in sorted(chunk.reasons.items())]
        return Decoded(replace(events, names=chunk.namer.names), faults)


class _Chunk:
    def __init__(self, reader: TableReader, batch: pa.RecordBatch, origins: Ints) -> None:
        self._reader, self._batch, self._origins = reader, batch, origins
        self._roles = reader.layout.roles
        self._size = len(batch)
        self.namer = cells.Namer()
        self.reasons: dict[int, str] = {}

    def profiles(self) -> Events:
        """The rows of a table of users or items, with no times."""
        role = "user" if "user" in self._roles else "item"
        keys = self._keys(role, role == "item" or self._reader.user_names)
        self._reject(keys == NONE, role, "is empty")
        if role == "item":
            return self._items(keys, np.zeros(self._size))[self._good()]
        rows = self._rows(USER)
        rows["user"] = keys
        features = self._with_features(rows, self._entries(self._reader.layout.user, OWN))
        return Events(rows, features=features)[self._good()]

    def views_and_clicks(self) -> Events:
        views = self._views()
        owners, clicked, click_times = self._clicks(views)
        parts = []
        if self._reader.layout.item or "title" in self._roles:
            parts.append(self._items(views.rows["item"], views.rows["ts"]))
        pages = self._pages(views) if "page" in self._roles else None

        good = self._good()
        parts = [part[good] for part in parts]
        sources = np.flatnonzero(good)  # the table's row of each view
        if self.reasons:
            views, kept = views[good], good[owners]
            owners, clicked, click_times = owners[kept], clicked[kept], click_times[kept]
            owners = np.searchsorted(sources, owners)
        if pages is not None and len(views):
            views, page_of, tops = merge_pages(views, pages[good], "position" in self._roles)
            owners, sources = page_of[owners], sources[tops]
            facts = pl.DataFrame({"page": owners, "item": clicked, "ts": click_times})
            once = facts.with_row_index().unique(facts.columns, keep="first")
            order = once.sort("page", "index")["index"].to_numpy()
            owners, clicked, click_times = owners[order], clicked[order], click_times[order]

        clicks = self._click_rows(views.rows, sources, owners, clicked, click_times)
        rows = np.concatenate([raw(views.rows), raw(clicks)]).view(ROW)
        events = replace(views, rows=rows)
        return Events.concat([*parts, events]) if parts else events

    def _views(self) -> Events:
        rows = self._rows(VIEW)
        rows["ts"] = self._believable(cells.stamps(self._column("ts")), "ts")
        rows["user"] = self._keys("user", self._reader.user_names)
        rows["query"], rows["bucket"] = self._keys("query"), self._keys("bucket")
        self._give_ids(rows)
        if "position" in self._roles:
            position = self._numbers("position", 1)
            whole = (position >= 1) & (position <= MAX_POSITION) & (position == np.floor(position))
            self._reject(~whole, "position", f"is not a whole number from 1 to {MAX_POSITION:,}")
            rows["position"] = np.where(whole, position, 1)
        if "propensity" in self._roles:
            propensity = self._numbers("propensity", 0)
            chance = (propensity >= 0) & (propensity <= 1)
            self._reject(~chance, "propensity", "is not a number from 0 to 1")
            rows["propensity"] = np.where(chance, propensity, 0)

        counts, shown = self._shown()
        rows["links_at"], rows["n_links"] = np.cumsum(counts) - counts, counts
        links = np.zeros(len(shown), LINK)
        links["item"] = shown
        rows["item"] = np.append(shown, NONE)[rows["links_at"]]
        pool = np.zeros(0, np.int64)
        if "pool" in self._roles:
            sizes, pool = self._id_lists("pool", MAX_POOL)
            rows["pool_at"], rows["n_pool"] = np.cumsum(sizes) - sizes, sizes
        layout = self._reader.layout
        entries = self._entries(layout.user, OWN) + self._json_entries("features", counts)
        entries += self._entries(layout.context, CONTEXT) + self._json_entries("context", counts)
        return Events(rows, links, pool, self._with_features(rows, entries))

    def _give_ids(self, rows: Records) -> None:
        ids = self._keys("id", self._reader.id_names)
        missing = np.flatnonzero(ids == NONE)
        if len(missing):
            label = np.full(len(missing), key_of(self._reader.label))
            ids[missing] = mix_all(label, self._origins[missing] % (1 << LINE_BITS))
            rows["flags"][missing] = MADE_UP_ID
            if self._reader.id_names:
                self.namer.call(ids[missing], self._id_texts(missing))
        rows["id"] = ids

    def _id_texts(self, rows: Ints) -> pl.Series:
        lines = pl.Series(self._origins[rows] % (1 << LINE_BITS)).cast(pl.String)
        made_up = f"{self._reader.label}:" + lines
        if "id" not in self._roles:
            return made_up
        given = cells.texts(self._column("id").gather(rows))
        return given.zip_with(given.is_not_null(), made_up)

    def _shown(self) -> tuple[Ints, Ints]:
        """How many items each row shows, and all of them."""
        if "items" not in self._roles:
            shown = self._keys("item")
            self._reject(shown == NONE, "item", "is empty")
            return np.ones(self._size, np.int64), shown
        counts, shown = self._id_lists("items", MAX_PAGE)
        single = self._keys("item")
        fill = (counts == 0) & (single != NONE)
        shown = np.insert(shown, np.cumsum(counts)[fill], single[fill])
        self._reject(counts + fill == 0, "items", "is empty")
        return counts + fill, shown

    def _id_lists(self, role: str, limit: int) -> tuple[Ints, Ints]:
        owners, flat = cells.entries(self._column(role))
        keys, counts = self.namer.keys(flat), np.bincount(owners, minlength=self._size)
        self._reject(owners[keys == NONE], role, "holds an empty id")
        self._reject(counts > limit, role, f"has over {limit:,} entries")
        return counts, keys

    def _clicks(self, views: Events) -> tuple[Ints, Ints, Floats]:
        """The row, the item and the time (or NaN) of each click, in the order of rows."""
        column, rows = self._column("clicked"), views.rows
        if cells.is_list(column):
            yes, listing = np.zeros(self._size, bool), np.arange(self._size)
        elif "items" not in self._roles and column.dtype.is_numeric():
            flags = np.nan_to_num(cells.numbers(column))
            yes, listing = flags == 1, np.flatnonzero((flags != 0) & (flags != 1))
        else:
            yes, listing = self._flags(cells.texts(column), views)
        owners, flat = cells.entries(column.gather(listing))
        owners, clicked = listing[owners], self.namer.keys(flat)
        self._reject(owners[clicked == NONE], "clicked", "holds an empty id")
        self._reject(yes & (rows["n_links"] > 1), "clicked", "must list a page's clicked items")
        if "items" not in self._roles and not cells.is_list(column):
            stray = owners[clicked != rows["item"][owners]]
            self._reject(stray, "clicked", "is not 0, 1 or the row's item")

        owners = np.concatenate([owners, np.flatnonzero(yes)])
        order = np.argsort(owners, kind="stable")
        owners, clicked = owners[order], np.concatenate([clicked, rows["item"][yes]])[order]
        return owners, clicked, self._click_times(owners)

    def _flags(self, text: pl.Series, views: Events) -> tuple[Bools, Ints]:
        """Which rows say yes, and which have a list. If item 1 is on the page, 1 is that item."""
        words = text.fill_null("0").str.to_lowercase()
        yes, no = words.is_in(_YES).to_numpy(), words.is_in(_NO).to_numpy()
        listed = ~(yes | no)
        if "items" in self._roles:
            owners = np.repeat(
                np.arange(self._size), np.diff(views.rows["links_at"], append=len(views.links))
            )
            listed[owners[views.links["item"] == self.namer.keys(text, False)[owners]]] = True
        return yes & ~listed, np.flatnonzero(listed)

    def _click_times(self, owners: Ints) -> Floats:
        if "click_ts" not in self._roles:
            return np.full(len(owners), np.nan)
        column = self._column("click_ts")
        if cells.is_list(column):
            holders, flat = cells.entries(column)
            sizes = np.bincount(holders, minlength=self._size)
            wanted = np.bincount(owners, minlength=self._size)
            self._reject((sizes != wanted) & (sizes > 0), "click_ts", "needs a time for each click")
            even = sizes == wanted
            places = np.full(len(owners), len(flat))
            places[even[owners]] = np.flatnonzero(even[holders])
            column = flat.extend_constant(None, 1).gather(places)
        else:
            column = column.gather(owners)
        given = cells.texts(column).is_not_null().to_numpy()
        found = cells.stamps(column)
        found[given] = self._believable(found[given], "click_ts", owners[given])
        return found

    def _click_rows(
        self, views: Records, sources: Ints, owners: Ints, clicked: Ints, stamps: Floats
    ) -> Records:
        """A click's id follows from its view's, so that it is redelivered when the view is."""
        nth = np.arange(len(owners)) - np.searchsorted(owners, owners)
        clicks = blank_rows(len(owners))
        clicks["kind"], clicks["item"], clicks["ref"] = CLICK, clicked, views["id"][owners]
        for name in ("origin", "user", "flags"):
            clicks[name] = views[name][owners]
        usual = views["ts"][owners] + CLICK_DELAY + CLICK_GAP * nth
        clicks["ts"] = np.where(np.isnan(stamps), usual, stamps)
        clicks["id"] = ids = mix_all(views["id"][owners], nth)
        if self._reader.id_names:
            suffixes = "#" + pl.Series(nth + 1).cast(pl.String)
            self.namer.call(ids, self._id_texts(sources[owners]) + suffixes)
        return clicks

    def _pages(self, views: Events) -> Ints:
        keys = self._keys("page", False)
        keys = np.where(keys == NONE, self._origins, keys)
        _, page, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self._reject(sizes[page] > MAX_PAGE, "page", f"has over {MAX_PAGE:,} rows")
        values = np.bincount(page, views.rows["n_features"])[page]
        self._reject(values > MAX_FEATURES, "page", f"has over {MAX_FEATURES:,} feature values")
        return keys

    def _items(self, keys: Ints, stamps: Floats) -> Events:
        rows = self._rows(ITEM)
        rows["item"], rows["ts"], rows["flags"] = keys, stamps, FEATURES_ONLY
        rows["ref"] = self._keys("title")
        entries = self._entries(self._reader.layout.item, OWN)
        return Events(rows, features=self._with_features(rows, entries))

    def _entries(self, features: dict[str, str], scope: int) -> list[Entries]:
        return list(self._reader.features.read(self._batch, features, scope, self.namer))

    def _json_entries(self, role: str, shown: Ints) -> list[Entries]:
        """A column of objects means what it would in a JSON event, so the decoder reads it."""
        if role not in self._roles:
            return []
        column = self._column(role)
        if isinstance(column.dtype, pl.Struct):
            column = column.struct.json_encode()
        frame = pl.DataFrame({"value": cells.texts(column).fill_null("null"), "shown": shown})
        record = pl.concat_str(
            pl.lit('{"type":"view","ts":0,"item":0,"items":['),
            pl.lit("0").repeat_by("shown").list.join(","),
            pl.lit(f'],"{role}":'),
            "value",
            pl.lit("}"),
        )
        records = frame.select(record.cast(pl.Binary)).to_series().to_list()
        decoded = self._reader.decoder.decode(records, np.arange(self._size), 0)
        for row, reason in decoded.faults:
            self.reasons.setdefault(row, f"`{self._roles[role]}`: {reason}")
        events = decoded.events
        self.namer.parts.append(events.names)
        return [entries_of(events.rows, events.features, events.rows["origin"])]

    def _with_features(self, rows: Records, entries: list[Entries]) -> Records:
        counts, features = assemble(entries, self._size)
        for row in np.flatnonzero(counts > MAX_FEATURES).tolist():
            self.reasons.setdefault(row, f"over {MAX_FEATURES:,} feature values")
        rows["features_at"], rows["n_features"] = np.cumsum(counts) - counts, counts
        return features

    def _rows(self, kind: int) -> Records:
        rows = blank_rows(self._size)
        rows["kind"], rows["origin"] = kind, self._origins
        return rows

    def _column(self, role: str) -> pl.Series:
        return pl.Series(self._batch[self._roles[role]])

    def _keys(self, role: str, named: bool = True) -> Ints:
        if role not in self._roles:
            return np.zeros(self._size, np.int64)
        return self.namer.keys(self._column(role), named)

    def _numbers(self, role: str, default: float) -> Floats:
        column = self._column(role)
        found = cells.numbers(column)
        gaps = np.flatnonzero(np.isnan(found))
        found[gaps[cells.texts(column.gather(gaps)).is_null().to_numpy()]] = default
        return found

    def _believable(self, stamps: Floats, role: str, rows: Ints | None = None) -> Floats:
        rows = np.arange(self._size) if rows is None else rows
        ahead, known = stamps > self._reader.now + times.DAY, stamps >= 0
        self._reject(rows[~known], role, times.NOT_A_TIME)
        self._reject(rows[ahead], role, times.AHEAD)
        return np.where(known & ~ahead, stamps, 0)

    def _reject(self, rows: Bools | Ints, role: str, problem: str) -> None:
        reason = f"`{self._roles[role]}` {problem}"
        for row in (np.flatnonzero(rows) if rows.dtype == bool else rows).tolist():
            self.reasons.setdefault(row, reason)

    def _good(self) -> Bools:
        good = np.ones(self._size, bool)
        good[list(self.reasons)] = False
        return good
