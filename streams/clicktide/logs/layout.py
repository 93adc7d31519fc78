"""What each column of a table is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from clicktide.errors import UserError
from clicktide.logs.settings import COLUMN_ROLES, InputSettings

OTHER_NAMES = {
    "ts": ("timestamp", "time", "datetime", "event_time"),
    "id": ("view_id",),
    "user": ("user_id",),
    "item": ("item_id", "article_id", "ad_id"),
    "items": ("item_ids",),
    "clicked": ("click", "clicks", "is_click"),
    "page": ("page_id",),
    "query": ("query_id",),
    "propensity": ("propensity_score",),
    "title": ("item_title",),
}
DEMOGRAPHICS = ("age", "gender", "geo")


@dataclass(frozen=True)
class Layout:
    """Each mapping is from a role, or a feature's name, to its column."""

    roles: dict[str, str]
    user: dict[str, str]
    item: dict[str, str]
    context: dict[str, str]

    @property
    def features(self) -> list[str]:
        return [*self.user.values(), *self.item.values(), *self.context.values()]

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.roles.values(), *self.features]))


def log_layout(source: str, schema: pa.Schema, settings: InputSettings) -> Layout:
    """The layout of a table with a view in each row."""
    columns = schema.names
    for role, column in settings.columns.items():
        if column not in columns:
            raise UserError(f"{source} has no column {column!r} for {role}; {_listing(columns)}")
    mapped = settings.columns.keys()
    guessed = (
        set(COLUMN_ROLES) - mapped - ({"item", "items"} if {"item", "items"} & mapped else set())
    )
    free = [column for column in columns if column not in settings.columns.values()]
    roles = {role: found for role in sorted(guessed) if (found := _find(role, free))}
    roles |= settings.columns
    for role in ("ts", "item", "clicked"):
        if role not in roles and not (role == "item" and "items" in roles):
            raise UserError(
                f"{source} has no {role} column; name it with --column {role}=NAME"
                f" ({_listing(columns)})"
            )

    reserved = {name for role in COLUMN_ROLES for name in (role, *OTHER_NAMES.get(role, ()))}
    free = [
        c for c in _feature_like(schema) if c not in roles.values() and _plain(c) not in reserved
    ]
    user = _features("user_", free, columns, settings.user_features, DEMOGRAPHICS)
    item = _features("item_", free, columns, settings.item_features)
    context = _features("context_", free, columns, settings.context_features)
    if "items" in roles:  # such a row is a whole page, and describes no single item
        item = {}
        roles = {role: c for role, c in roles.items() if role not in ("page", "title")}
    return _checked(source, columns, Layout(roles, user, item, context))


def side_layout(source: str, schema: pa.Schema, role: str, settings: InputSettings) -> Layout:
    """The layout of a table of users or of items, as `role` says."""
    columns = schema.names
    mapped = settings.columns.get(role)
    key = mapped if mapped in columns else _find(role, columns) or _find("id", columns)
    if not key:
        raise UserError(f"{source} needs a column named {role} or id; {_listing(columns)}")
    roles = {role: key}
    if role == "item" and (title := _find("title", columns)):
        roles["title"] = title
    rest = [c for c in _feature_like(schema) if c.strip() and c not in roles.values()]
    features = _features(f"{role}_", (), columns, rest)
    user, item = (features, {}) if role == "user" else ({}, features)
    return _checked(source, columns, Layout(roles, user, item, {}))


def _feature_like(schema: pa.Schema) -> list[str]:
    """Objects and vectors of floats are no features, and are left unused."""

    def fits(kind: pa.DataType) -> bool:
        if not pa.types.is_nested(kind):
            return not pa.types.is_duration(kind)
        entry = getattr(kind, "value_type", None)
        return (
            entry is not None and not pa.types.is_nested(entry) and not pa.types.is_floating(entry)
        )

    return [field.name for field in schema if fits(field.type)]


def _plain(column: str) -> str:
    return column.strip().lower()


def _find(role: str, columns: Sequence[str]) -> str | None:
    names = role, *OTHER_NAMES.get(role, ())
    return next((column for name in names for column in columns if _plain(column) == name), None)


def _features(
    prefix: str,
    free: Sequence[str],
    columns: Sequence[str],
    named: Sequence[str],
    known: Sequence[str] = (),
) -> dict[str, str]:
    """A feature drops its column's prefix, so that `user_age` is an age."""
    features: dict[str, str] = {}
    for column in columns:
        plain = _plain(column)
        if column in named or (column in free and (plain in known or plain.startswith(prefix))):
            name = column.strip()[len(prefix) if plain.startswith(prefix) else 0 :]
            name = name.lower() if name.lower() in DEMOGRAPHICS else name
            features[name if name and name not in features else column] = column
    return features


def _checked(source: str, columns: Sequence[str], layout: Layout) -> Layout:
    counts = Counter(columns)
    for column in layout.used:
        if counts[column] > 1:
            raise UserError(f"{source} has {counts[column]} columns named {column!r}")
    return layout


def _listing(columns: Sequence[str]) -> str:
    more = ", ..." if len(columns) > 12 else ""
    return f"it has {', '.join(repr(column[:40]) for column in columns[:12])}{more}"
