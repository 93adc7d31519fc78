"""What each column of a table is, and whether its rows are views, clicks, users or items."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import pyarrow as pa

from clicktide.errors import UserError
from clicktide.logs.settings import InputSettings
from clicktide.logs.words import plain, squashed, type_for

OTHER_NAMES = {
    "type": ("event_type", "event"),
    "ts": ("timestamp", "time", "datetime", "event_time", "event_timestamp", "impression_time"),
    "id": ("view_id",),
    "view": ("view_id", "impression_id"),
    "user": ("user_id",),
    "item": ("item_id", "article_id", "ad_id"),
    "items": ("item_ids",),
    "clicked": ("click", "clicks", "is_click", "is_clicked", "clicked_items"),
    "click_ts": ("click_time", "click_timestamp"),
    "page": ("page_id",),
    "query": ("query_id",),
    "propensity": ("propensity_score",),
    "title": ("item_title",),
}
VIEW_ROLES = (
    *("ts", "date", "id", "user", "item", "items", "clicked", "click_ts", "page", "position"),
    *("query", "bucket", "propensity", "pool", "title", "features", "context"),
)
LIST_ROLES = ("items", "pool", "clicked", "click_ts")
OBJECT_ROLES = ("features", "context")
DEMOGRAPHICS = ("age", "gender", "geo")
_KNOWN = {
    squashed(name)
    for role in (*VIEW_ROLES, "view", "type")
    for name in (role, *OTHER_NAMES.get(role, ()))
}
_PREFIX = re.compile(r"^((?i:user|item|context))(?:\.|(?=[A-Z][a-z]))")  # userAge, user.age


@dataclass(frozen=True)
class Layout:
    """Each mapping is from a role, or a feature's name, to its column."""

    kind: str  # the type of event that a row is
    roles: dict[str, str]
    user: dict[str, str] = field(default_factory=dict)
    item: dict[str, str] = field(default_factory=dict)
    context: dict[str, str] = field(default_factory=dict)
    clicks: "Layout | None" = None  # of the rows whose `type` column says click

    @property
    def features(self) -> list[str]:
        return [*self.user.values(), *self.item.values(), *self.context.values()]

    @property
    def used(self) -> list[str]:
        others = self.clicks.used if self.clicks else []
        return list(dict.fromkeys([*self.roles.values(), *self.features, *others]))

    @property
    def repeating(self) -> list[str]:
        """The columns that have few distinct values."""
        roles = ("item", "bucket") if self.kind == "view" else ()
        return [*self.features, *(self.roles[role] for role in roles if role in self.roles)]

    @property
    def is_paged(self) -> bool:
        return "page" in self.roles


def header_test(settings: InputSettings, *more: str) -> Callable[[str], bool]:
    """Whether a cell is a name that we know, and so likely part of a header."""
    names = _KNOWN | set(map(squashed, [*settings.columns.values(), *more]))
    return lambda cell: len(cell) < 200 and squashed(cell) in names


def side_header_test(role: str, settings: InputSettings) -> Callable[[str], bool]:
    """Of a table of users or items, whose cells may well be words like `page` or `time`."""
    names = {*map(squashed, (role, *OTHER_NAMES[role], "id", settings.columns.get(role, role)))}
    return lambda cell: len(cell) < 200 and squashed(cell) in names


def find(role: str, columns: Sequence[str], *more: str | None) -> str | None:
    """The column with the first of the names `more`, or else with a usual name for `role`."""
    return named(columns, *more, role, *OTHER_NAMES.get(role, ()))


def named(columns: Sequence[str], *names: str | None) -> str | None:
    for name in filter(None, names):
        if name in columns:
            return name
        for column in columns:
            # `_id` is a database's own, and `User ID` or `@timestamp` is ours.
            if squashed(column) == squashed(name) and not column.startswith("_"):
                return column
    return None


def log_layout(source: str, schema: pa.Schema, settings: InputSettings) -> Layout:
    columns, types = schema.names, {field.name: field.type for field in schema}
    mapped = {r: found for r, name in settings.columns.items() if (found := named(columns, name))}
    kind = type_for(source, settings.types)
    if kind in ("user", "item"):
        return side_layout(source, schema, kind, settings)
    free = [column for column in columns if column not in mapped.values()]
    has_clicked = mapped.get("clicked") or find("clicked", free)
    typed = None if kind else mapped.get("type") or (None if has_clicked else find("type", free))
    if kind == "click" or (not (kind or has_clicked or typed) and _holds_clicks(source, columns)):
        return _click_layout(source, columns, mapped)

    unguessed = {"item", "items"} if {"item", "items"} & mapped.keys() else set()
    roles = {r: found for r in VIEW_ROLES if r not in unguessed and (found := find(r, free))}
    roles |= {role: column for role, column in mapped.items() if role in VIEW_ROLES}
    if "items" not in roles and pa.types.is_nested(types.get(roles.get("item"), pa.null())):
        roles["items"] = roles.pop("item")
    _settle_date(roles)
    # Ad logs give every row of a page one impression id, so alone it cannot be a row's id.
    shared_id = mapped.get("view") or find("view", free)
    wanted = (typed or "id" not in roles) and ("items" in roles or not has_clicked)
    if shared_id and wanted and "id" not in mapped:
        roles["id"] = shared_id
    _require(source, columns, roles, "ts", "items" if "items" in roles else "item")

    free = [
        c for c in _feature_like(schema) if c not in roles.values() and squashed(c) not in _KNOWN
    ]
    user = _features("user_", free, columns, settings.user_features, DEMOGRAPHICS)
    item = _features("item_", free, columns, settings.item_features)
    context = _features("context_", free, columns, settings.context_features)
    if "items" in roles:  # such a row is a whole page, and describes no single item
        item = {}
        roles = {role: c for role, c in roles.items() if role not in ("page", "title")}
    layout = Layout("view", roles, user, item, context)
    if typed:
        clicks = _click_layout(source, columns, mapped)
        layout = replace(layout, roles=roles | {"type": typed}, clicks=clicks)
    return layout


def _holds_clicks(source: str, columns: Sequence[str]) -> bool:
    """For a table with no `clicked` column: do its columns, its name or its folder's say so?"""
    if named(columns, "click_id", "view") or (
        find("click_ts", columns) and not find("ts", columns)
    ):
        return True
    for part in PurePath(source.lower()).parts[::-1]:
        words = set(re.findall(r"[a-z]+", part))
        if words & {"view", "views", "impression", "impressions"}:
            return False
        if words & {"click", "clicks"}:
            return True
    return False


def _click_layout(source: str, columns: Sequence[str], mapped: dict[str, str]) -> Layout:
    found = {
        role: find(role, columns, mapped.get(role)) for role in ("user", "item", "page", "date")
    }
    found["ts"] = mapped.get("ts") or find("ts", columns)
    found["ts"] = found["ts"] or find("click_ts", columns, mapped.get("click_ts"))
    own_id = named(columns, "click_id", "id", "event_id")
    # A column that is mapped as the views' id names the view here, and so does a lone `id`.
    found["view"] = find("view", columns, mapped.get("view"))
    if not found["view"] and mapped.get("id") != own_id:
        found["view"] = mapped.get("id")
    if not (found["view"] or found["user"] or found["page"]):
        found["view"] = named(columns, "id")
    found["id"] = own_id if own_id != found["view"] else None
    roles = {role: column for role, column in found.items() if column}
    _settle_date(roles)
    _require(source, columns, roles, "ts", "item")
    if not roles.keys() & {"user", "page", "view"}:
        raise UserError(
            f"{source} has neither views nor clicks: views need --column clicked=NAME, and clicks"
            f" --column view=NAME or user=NAME ({listing(columns)})"
        )
    return Layout("click", roles)


def _settle_date(roles: dict[str, str]) -> None:
    """A `date` column is the time if there is no other, or goes with a `time` of day."""
    if "date" in roles and plain(roles.get("ts", "")) != "time":
        roles.setdefault("ts", roles.pop("date"))


def _require(source: str, columns: Sequence[str], roles: dict[str, str], *needed: str) -> None:
    for role in needed:
        if role not in roles:
            raise UserError(
                f"{source} has no {role} column; name it with --column {role}=NAME"
                f" ({listing(columns)})"
            )


def side_layout(source: str, schema: pa.Schema, role: str, settings: InputSettings) -> Layout:
    """The layout of a table of users or of items, as `role` says."""
    columns = schema.names
    if not (key := find(role, columns, settings.columns.get(role)) or named(columns, "id")):
        raise UserError(f"{source} needs a column named {role} or id; {listing(columns)}")
    roles = {role: key}
    if role == "item" and (title := find("title", columns, settings.columns.get("title"))):
        roles["title"] = title
    rest = [c for c in _feature_like(schema) if c.strip() and c not in roles.values()]
    features = _features(f"{role}_", (), columns, rest)
    user, item = (features, {}) if role == "user" else ({}, features)
    return Layout(role, roles, user, item)


def _is_plain(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or pa.types.is_duration(kind))


def _feature_like(schema: pa.Schema) -> list[str]:
    """Objects and vectors of floats are no features, and are left unused."""

    def fits(kind: pa.DataType) -> bool:
        entry = getattr(kind, "value_type", kind) if pa.types.is_nested(kind) else kind
        return _is_plain(entry) and (entry is kind or not pa.types.is_floating(entry))

    return [field.name for field in schema if fits(field.type)]


def _features(
    prefix: str,
    free: Sequence[str],
    columns: Sequence[str],
    listed: Sequence[str],
    known: Sequence[str] = (),
) -> dict[str, str]:
    """A feature drops its column's prefix, so that `user_age` is an age."""
    features: dict[str, str] = {}
    chosen, unclaimed = set(map(plain, listed)), set(free)
    for column in columns:
        name = plain(_PREFIX.sub(r"\1_", column))
        is_usual = column in unclaimed and (name in known or name.startswith(prefix))
        if is_usual or plain(column) in chosen:
            name = name.removeprefix(prefix)
            features[name if name and name not in features else column] = column
    return features


def check(source: str, schema: pa.Schema, layout: Layout) -> None:
    """Each column that is used must be the only one of its name, and of a type that fits."""
    counts = Counter(schema.names)
    for column in layout.used:
        if counts[column] > 1:
            raise UserError(f"{source} has {counts[column]} columns named {column!r}")
    for role, column in (*layout.roles.items(), *(layout.clicks or layout).roles.items()):
        kind = entry = schema.field(column).type
        if role in LIST_ROLES and pa.types.is_nested(kind):
            entry = getattr(kind, "value_type", kind)
        is_object = pa.types.is_struct(kind) or pa.types.is_map(kind)
        if not (_is_plain(entry) or (role in OBJECT_ROLES and is_object)):
            raise UserError(
                f"{source}: {column!r} is a {str(kind)[:60]}, which cannot be the {role} column;"
                f" flatten it, or name another with --column {role}=NAME"
            )


def listing(columns: Sequence[str]) -> str:
    more = ", ..." if len(columns) > 12 else ""
    return f"it has {', '.join(repr(column[:40]) for column in columns[:12])}{more}"
