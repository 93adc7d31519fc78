"""Simulated events as tables and as JSON Lines, a column at a time."""

import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.outputs.names import name_column
from clicktide_core.arrays.kernels import Ints
from clicktide_core.arrays.keys import key_of
from clicktide_core.events import CLICK, ITEM, RETIRED, USER, VIEW, Events

_TYPES = {USER: "user", ITEM: "item", VIEW: "view", CLICK: "click"}
_FEATURES = {USER: ("gender", "age", "geo", "behavior"), ITEM: ("topic", "tag")}


def _lists(values: pl.Series, sizes: Ints) -> pl.Series:
    """`values` cut into lists of these sizes, with null for an empty one."""
    offsets = pl.Series(np.append(0, np.cumsum(sizes, dtype=np.int64))).to_arrow()
    mask = pl.Series(sizes == 0).to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(offsets, values.to_arrow(), mask=mask))


class Frames:
    """A batch as a frame for each kind of event, with the fields that the simulator uses."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._kinds = events.rows["kind"].copy()

    def _frame(self, kind: int, **fields: str) -> tuple[Events, pl.DataFrame]:
        """`fields` gives each column's field of the rows."""
        events = Events.concat([self._events[self._kinds == kind]])
        keys = np.concatenate([events.rows[field] for field in fields.values()])
        texts, size = name_column(keys, self._events.names), len(events)
        columns = {name: texts.slice(n * size, size) for n, name in enumerate(fields)}
        return events, pl.DataFrame({"ts": events.rows["ts"].copy(), **columns})

    def _features(self, events: Events, kind: int) -> dict[str, pl.Series]:
        owners = np.repeat(np.arange(len(events)), events.rows["n_features"])
        texts = name_column(events.features["value"], self._events.names)
        columns = {}
        for name in _FEATURES[kind]:
            chosen = np.flatnonzero(events.features["field"] == key_of(name))
            values = texts.gather(chosen)
            if name == "age":
                values = pl.Series(
                    events.features["value"][chosen].view(np.float64), dtype=pl.Int64
                )
            lists = _lists(values, np.bincount(owners[chosen], minlength=len(events)))
            columns[name] = lists.list.first() if name in ("gender", "age", "geo") else lists
        return columns

    def users(self) -> pl.DataFrame:
        events, frame = self._frame(USER, user="user")
        return frame.with_columns(**self._features(events, USER))

    def items(self) -> pl.DataFrame:
        events, frame = self._frame(ITEM, item="item", title="ref")
        active = pl.Series(events.rows["flags"] & RETIRED == 0)
        return frame.with_columns(
            active=pl.when(~active).then(False), **self._features(events, ITEM)
        )

    def views(self) -> pl.DataFrame:
        events, frame = self._frame(VIEW, id="id", user="user", query="query", bucket="bucket")
        shown = name_column(events.links["item"], self._events.names)
        return frame.with_columns(
            items=_lists(shown, events.rows["n_links"]),
            propensity=pl.Series(events.rows["propensity"].copy()).replace(0, None),
        )

    def clicks(self) -> pl.DataFrame:
        return self._frame(CLICK, id="id", user="user", item="item", view="ref")[1]

    def table(self) -> pl.DataFrame:
        """A row for each item shown. The batch must hold its views' clicks."""
        clicks = self.clicks().select("item", id="view", click_ts="ts")
        shown = (
            self.views()
            .rename({"items": "item"})
            .with_columns(
                # A page's items are its only candidates, so a lone story is no page.
                page=pl.when(pl.col("item").list.len() > 1).then("id"),
                position=pl.int_ranges(1, pl.col("item").list.len() + 1),
            )
            .explode("item", "position")
            .join(clicks, on=["id", "item"], how="left", maintain_order="left")
        )
        return shown.select(
            *("ts", "id", "user", "item"),
            pl.col("click_ts").is_not_null().cast(pl.Int8).alias("clicked"),
            *("click_ts", "bucket", "propensity", "page", "position", "query"),
        )

    def lines(self) -> pl.DataFrame:
        """One column: each event as JSON, in the batch's order."""
        views, is_page = self.views(), pl.col("items").list.len() > 1
        views = views.with_columns(
            item=pl.when(~is_page).then(pl.col("items").list.first()),
            items=pl.when(is_page).then("items"),
        )
        frames = {USER: self.users(), ITEM: self.items(), VIEW: views, CLICK: self.clicks()}
        lines = pl.concat([frame.select(line=_line(kind, frame)) for kind, frame in frames.items()])
        places = np.empty(len(lines), np.int64)
        places[np.argsort(self._kinds, kind="stable")] = np.arange(len(lines))
        return lines[places]


def _members(frame: pl.DataFrame, names: list[str]) -> list[pl.Expr]:
    """`"name":value`, or null. The simulator's words hold nothing that JSON escapes."""
    members = []
    for name in names:
        if frame.schema[name] == pl.List:
            members.append(pl.format(f'"{name}":["{{}}"]', pl.col(name).list.join('","')))
        else:
            quote = '"' if frame.schema[name] == pl.String else ""
            members.append(pl.format(f'"{name}":{quote}{{}}{quote}', name))
    return members


def _line(kind: int, frame: pl.DataFrame) -> pl.Expr:
    features = list(_FEATURES.get(kind, ()))
    members = _members(frame, [name for name in frame.columns if name not in features])
    if features:
        inner = pl.concat_str(_members(frame, features), separator=",", ignore_nulls=True)
        members.append(pl.when(inner != "").then(pl.lit('"features":{') + inner + "}"))
    head = pl.lit(f'{{"type":"{_TYPES[kind]}"')
    return pl.concat_str([head, *members], separator=",", ignore_nulls=True) + "}"
