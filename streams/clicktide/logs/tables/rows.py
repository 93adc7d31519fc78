"""A table's rows as events: each is a view and its clicks, a click, a profile or a fault."""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.errors import UserError
from clicktide.logs import words
from clicktide.logs.canonical import canonical
from clicktide.logs.decode import Decoder
from clicktide.logs.faults import LINE_BITS, Decoded, Fault
from clicktide.logs.settings import (
    IGNORE,
    MAX_FEATURES,
    MAX_PAGE,
    MAX_POOL,
    MAX_POSITION,
    InputSettings,
)
from clicktide.logs.tables import cells, lists, pages
from clicktide.logs.tables.clicks import CLICK_DELAY, CLICK_GAP, Clicks, clicks_in
from clicktide.logs.tables.columns import Columns, Reading
from clicktide.logs.tables.features import Entries, FeatureReader, assemble, by_rank, entries_of
from clicktide.logs.tables.layout import Layout
from clicktide_core.arrays.growable import raw
from clicktide_core.arrays.kernels import Floats, Ints, Records
from clicktide_core.arrays.keys import NONE, key_of, mix_all
from clicktide_core.events import (
    CLICK,
    CONTEXT,
    FEATURES_ONLY,
    ITEM,
    LINK,
    LISTED,
    MADE_UP_ID,
    OWN,
    ROW,
    USER,
    VIEW,
    Events,
    blank_rows,
)


def read_rows(reading: Reading, layout: Layout, batch: pa.RecordBatch, origins: Ints) -> Decoded:
    """The rows of a paged table are left for `pages.py` to merge."""
    if not len(batch):
        return Decoded(Events(), [])
    try:
        if layout.clicks:
            return _by_type(reading, layout, layout.clicks, batch, origins)
        table = _Rows(reading, layout, batch, origins)
        events = table.events()
    except (pl.exceptions.PolarsError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise UserError(f"{reading.source.name} has a column of the wrong type: {cause}") from None
    faults = [Fault(int(origins[i]), reason) for i, reason in sorted(table.reasons.items())]
    return Decoded(canonical(replace(events, names=table.namer.names)), faults)


def _by_type(
    reading: Reading, views: Layout, clicks: Layout, batch: pa.RecordBatch, origins: Ints
) -> Decoded:
    column = views.roles["type"]
    said = pl.Series(cells.texts(batch[column])).fill_null("")
    kinds = said.replace({word: words.type_of(word, reading.settings) for word in said.unique()})
    parts = [
        read_rows(reading, layout, batch.filter(chosen), origins[chosen])
        for layout in (replace(views, clicks=None), clicks)
        for chosen in [(kinds == layout.kind).to_numpy()]
    ]
    faults = [
        Fault(int(origins[row]), f"`{column}` is {said[row][:40]!r}; map it in input.values.type")
        for row in (~kinds.is_in(["view", "click", IGNORE])).arg_true()
    ]
    faults = sorted(faults + parts[0].faults + parts[1].faults)
    events = Events.concat([part.events for part in parts])
    return Decoded(events, faults, int((kinds == IGNORE).sum()))


def _as_json(column: cells.Column, role: str) -> pl.Series:
    """Objects as JSON. A plain word in a column named `context` is a category of that name."""
    if pa.types.is_struct(column.type) and "binary" not in str(column.type):  # polars would panic
        return pl.Series(column).struct.json_encode().fill_null("null")
    if pa.types.is_nested(column.type):
        values = [dict(pairs or ()) for pairs in column.to_pylist()]
    else:
        text = cells.texts(column)
        if role != "context" or cells.matches(text, "^{").any():
            return pl.Series(text).fill_null("null")
        values = [word and {role: word} for word in text.to_pylist()]
    return pl.Series([msgspec.json.encode(value).decode() for value in values])


class _Rows(Columns):
    def events(self) -> Events:
        kind = self.layout.kind
        if kind == "view":
            return self._views_and_clicks()
        events = self._clicks() if kind == "click" else self._profiles(kind)
        return events[self.good()] if self.reasons else events

    def _profiles(self, role: str) -> Events:
        """They have no times yet."""
        keys = self.keys(role, role == "item" or self.reading.user_names)
        self.reject(keys == NONE, role, "is empty")
        if role == "item":
            return self._items(keys, np.zeros(self.size))
        rows = self.rows(USER)
        rows["user"] = keys
        return Events(
            rows, features=self._with_features(rows, self._entries(self.layout.user, OWN))
        )

    def _clicks(self) -> Events:
        rows = self.rows(CLICK)
        rows["ts"], rows["item"] = self.times(), self.keys("item")
        rows["user"] = self.keys("user", self.reading.user_names)
        rows["ref"] = self.keys("view", self.reading.id_names)
        rows[pages.PAGE_KEY] = self.keys("page", self.reading.id_names)
        self._give_ids(rows)
        self.reject(rows["item"] == NONE, "item", "is empty")
        owner = next(role for role in ("view", "user", "page") if role in self.roles)
        self.reject(rows["user"] | rows["ref"] | rows[pages.PAGE_KEY] == NONE, owner, "is empty")
        return Events(rows)

    def _views_and_clicks(self) -> Events:
        views = self._views()
        clicks = clicks_in(self, views)
        parts = []
        if self.layout.item or "title" in self.roles:
            parts.append(self._items(views.rows["item"], views.rows["ts"]))
        if self.layout.is_paged:
            self._mark_pages(views.rows)
        click_rows = self._click_rows(views.rows, clicks)
        if self.reasons:
            good = self.good()
            views, parts = views[good], [part[good] for part in parts]
            click_rows = click_rows[good[clicks.rows]]
        events = replace(views, rows=np.concatenate([raw(views.rows), raw(click_rows)]).view(ROW))
        return Events.concat([*parts, events]) if parts else events

    def _views(self) -> Events:
        rows = self.rows(VIEW)
        rows["ts"] = self.times()
        for role, named in (("user", self.reading.user_names), ("query", True), ("bucket", True)):
            if role in self.roles:
                rows[role] = self.keys(role, named)
        self._give_ids(rows)
        if "position" in self.roles:
            rows["position"] = self._positions()
        if "propensity" in self.roles:
            propensity = self.numbers("propensity", 0)
            chance = (propensity >= 0) & (propensity <= 1)
            self.reject(~chance, "propensity", "is not a number from 0 to 1")
            rows["propensity"] = np.where(chance, propensity, 0)

        counts, shown = self._shown(rows)
        starts = np.cumsum(counts) - counts
        rows["links_at"], rows["n_links"], rows["item"] = (
            starts,
            counts,
            np.append(shown, NONE)[starts],
        )
        links = np.zeros(len(shown), LINK)
        links["item"] = shown
        pool = np.zeros(0, np.int64)
        if "pool" in self.roles:
            sizes, pool = self._id_lists("pool", MAX_POOL)
            rows["pool_at"], rows["n_pool"] = np.cumsum(sizes) - sizes, sizes
        entries = self._entries(self.layout.user, OWN) + self._json_entries("features", counts)
        entries += self._context(counts)
        entries += self._json_entries("context", counts)
        return Events(rows, links, pool, self._with_features(rows, entries))

    def _positions(self) -> Floats:
        first = self.reading.settings.first_position
        position = self.numbers("position", first) + (1 - first)
        zeros = np.flatnonzero(position == 0)
        if first == 1 and len(zeros) and 2 * len(zeros) > np.count_nonzero(position == 1):
            raise UserError(
                f"{self.where(zeros[0])}: `{self.roles['position']}` is 0, and positions count"
                " from 1; if 0 is the top, add --set input.first_position=0"
            )
        whole = (position >= 1) & (position <= MAX_POSITION) & (position == np.floor(position))
        self.reject(~whole, "position", f"is not a whole number from {first} to {MAX_POSITION:,}")
        return np.where(whole, position, 1)

    def _give_ids(self, rows: Records) -> None:
        ids = self.keys("id", self.reading.id_names)
        missing = np.flatnonzero(ids == NONE)
        if len(missing):
            label = np.full(len(missing), key_of(self.reading.label))
            ids[missing] = mix_all(label, self.origins[missing] % (1 << LINE_BITS))
            rows["flags"][missing] = MADE_UP_ID
            if self.reading.id_names:
                self.namer.call(ids[missing], self._id_texts(missing).to_arrow())
        rows["id"] = ids

    def _id_texts(self, rows: Ints) -> pl.Series:
        lines = pl.Series(self.origins[rows] % (1 << LINE_BITS)).cast(pl.String)
        made_up = f"{self.reading.label}:" + lines
        if "id" not in self.roles:
            return made_up
        given = pl.Series(cells.texts(self.ids("id").take(rows)))
        return given.zip_with(given.is_not_null(), made_up)

    def _shown(self, rows: Records) -> tuple[Ints, Ints]:
        """How many items each row shows, and all of them."""
        single = self.keys("item")
        if "items" not in self.roles:
            self.reject(single == NONE, "item", "is empty")
            return np.ones(self.size, np.int64), single
        counts, shown = self._id_lists("items", MAX_PAGE)
        rows["flags"][counts > 0] |= LISTED
        fill = (counts == 0) & (single != NONE)
        shown = np.insert(shown, np.cumsum(counts)[fill], single[fill])
        self.reject(counts + fill == 0, "items", "is empty")
        return counts + fill, shown

    def _id_lists(self, role: str, limit: int) -> tuple[Ints, Ints]:
        column = self.column(role)
        owners, flat = lists.entries(column)
        flat = flat if lists.is_list(column) else cells.ids(flat)
        if role == "items":
            self.spaced[owners[lists.spaced(flat)]] = True
        keys, counts = self.namer.keys(flat), np.bincount(owners, minlength=self.size)
        self.reject(owners[keys == NONE], role, "holds an empty id")
        self.reject(counts > limit, role, f"has over {limit:,} entries")
        return counts, keys

    def _click_rows(self, views: Records, found: Clicks) -> Records:
        """A click's id follows from its view's, so that it is redelivered when the view is."""
        owners = found.rows
        nth = np.arange(len(owners)) - np.searchsorted(owners, owners)
        clicks, own = blank_rows(len(owners)), raw(views).take(owners).view(ROW)
        clicks["kind"], clicks["item"], clicks["ref"] = CLICK, found.items, own["id"]
        clicks["origin"], clicks["user"] = own["origin"], own["user"]
        clicks["flags"] = own["flags"] & MADE_UP_ID
        usual = own["ts"] + CLICK_DELAY + CLICK_GAP * nth
        clicks["ts"] = np.where(np.isnan(found.times), usual, found.times)
        if self.layout.is_paged:
            pages.mark_clicks(clicks, own, untimed=np.isnan(found.times))
            # The rows of a page may all have one id, so the item and the time tell clicks apart.
            marks = mix_all(found.items, clicks["ts"] + nth) >> 16 & (1 << 47) - 1
            nth = np.where(own[pages.PAGE_KEY] == NONE, nth, marks)
        clicks["id"] = ids = mix_all(own["id"].copy(), nth)
        if self.reading.id_names:
            suffixes = "#" + pl.Series(nth + 1).cast(pl.String)
            self.namer.call(ids, (self._id_texts(owners) + suffixes).to_arrow())
        return clicks

    def _mark_pages(self, views: Records) -> None:
        keys = self.keys("page", False)
        too_long = pages.mark_views(views, keys, positioned="position" in self.roles)
        self.reject(too_long, "page", pages.TOO_LONG)

    def _items(self, keys: Ints, stamps: Floats) -> Events:
        rows = self.rows(ITEM)
        rows["item"], rows["ts"], rows["flags"] = keys, stamps, FEATURES_ONLY
        rows["ref"] = self.keys("title")
        return Events(
            rows, features=self._with_features(rows, self._entries(self.layout.item, OWN))
        )

    def _entries(self, features: dict[str, str], scope: int) -> list[Entries]:
        reader = FeatureReader(self.reading.source, self.reading.survey, self.reading.settings)
        spelled_lists = scope == OWN or "items" in self.roles
        return list(reader.read(self.batch, features, scope, self.namer, spelled_lists))

    def _context(self, shown: Ints) -> list[Entries]:
        context, found = self.layout.context, []
        for name, column in zip(context.values(), self._entries(context, CONTEXT), strict=True):
            entries, uneven = by_rank(column, shown)
            found.append(entries)
            for row in np.flatnonzero(uneven).tolist():
                self.reasons.setdefault(row, f"a list in `{name}` needs one entry for each item")
        return found

    def _json_entries(self, role: str, shown: Ints) -> list[Entries]:
        """A column of objects means what it would in a JSON event, so the decoder reads it."""
        if role not in self.roles:
            return []
        frame = pl.DataFrame({"value": _as_json(self.column(role), role), "shown": shown})
        record = pl.concat_str(
            pl.lit(f'{{"{role}":'),
            "value",
            pl.lit(',"type":"view","ts":0,"item":0,"items":['),
            pl.lit("0").repeat_by("shown").list.join(","),
            pl.lit("]}"),
        )
        records = frame.select(record.cast(pl.Binary)).to_series().to_list()
        given = self.reading.settings
        codes = {name: codes for name, codes in given.values.items() if name != "type"}
        decoder = Decoder(InputSettings(categories=given.categories, values=codes))
        decoded = decoder.decode(records, np.arange(self.size), 0)
        for row, reason in decoded.faults:
            self.reasons.setdefault(row, f"`{self.roles[role]}`: {reason}")
        events = Events.concat([decoded.events])
        self.namer.parts.append(events.names)
        return [entries_of(events.rows, events.features, events.rows["origin"])]

    def _with_features(self, rows: Records, entries: list[Entries]) -> Records:
        counts, features = assemble(entries, self.size)
        if entries:
            for row in np.flatnonzero(counts > MAX_FEATURES).tolist():
                self.reasons.setdefault(row, f"over {MAX_FEATURES:,} feature values")
            rows["features_at"], rows["n_features"] = np.cumsum(counts) - counts, counts
        return features
