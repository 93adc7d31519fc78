"""`Events` back to JSON records, which decode to the same rows."""

from typing import Any

import msgspec
import numpy as np

from clicktide_core.events import (
    CLICK,
    CONTEXT,
    FEATURES_ONLY,
    ITEM,
    LISTED,
    NUMBER,
    OWN,
    RETIRED,
    REVIVED,
    USER,
    VIEW,
    Events,
)

_TYPES = {USER: "user", ITEM: "item", VIEW: "view", CLICK: "click"}
_KEYS = "id", "user", "item", "ref", "query", "bucket"
_COLUMNS = (
    *("kind", "ts", "flags", "position", "propensity"),
    *("links_at", "n_links", "pool_at", "n_pool", "features_at", "n_features"),
)
_to_json = msgspec.json.Encoder().encode


def encode(events: Events) -> list[bytes]:
    """One record for each row. `events.names` must hold the text of users and ids too."""
    events = events.compact()
    text = events.names.to_dict()
    shown = [text[key] for key in events.links["item"].tolist()]
    pool = [text[key] for key in events.pool.tolist()]
    entries = _entries(events, text)
    named = zip(*(map(text.get, events.rows[name].tolist()) for name in _KEYS), strict=True)
    columns = zip(*(events.rows[name].tolist() for name in _COLUMNS), strict=True)
    records = []
    for row, names in zip(columns, named, strict=True):
        kind, ts, flags, position, propensity, links_at, n_links, pool_at, n_pool, at, count = row
        event: dict[str, Any] = {"type": _TYPES[kind], "ts": ts if ts >= 1e11 else ts / 1000}
        event.update([pair for pair in zip(_KEYS, names, strict=True) if pair[1]])
        if "ref" in event:
            event["title" if kind == ITEM else "view"] = event.pop("ref")
        if kind == VIEW and (n_links > 1 or flags & LISTED):
            del event["item"]
            event["items"] = shown[links_at : links_at + n_links]
        if n_pool:
            event["pool"] = pool[pool_at : pool_at + n_pool]
        if position != 1:
            event["position"] = position
        if propensity:
            event["propensity"] = float(f"{propensity:.9g}")
        if kind == ITEM and flags & (RETIRED | REVIVED):
            event["active"] = not flags & RETIRED
        if kind == ITEM and flags & FEATURES_ONLY:
            event["features_only"] = True
        if kind == USER:
            event["features"] = {}
        if count:
            _add_features(event, entries[at : at + count], n_links)
        records.append(_to_json(event))
    return records


def _entries(events: Events, text: dict[int, str]) -> list[tuple[str, int, Any]]:
    """The field, scope and value of each feature."""
    numbers = events.features["value"].copy().view(np.float64).tolist()
    return [
        (text[field], scope, number if form == NUMBER else text.get(value))
        for (field, value, scope, form), number in zip(
            events.features.tolist(), numbers, strict=True
        )
    ]


def _add_features(event: dict[str, Any], entries: list[tuple[str, int, Any]], links: int) -> None:
    for field, scope, value in entries:
        values = event.setdefault("features" if scope == OWN else "context", {})
        known = values.get(field)
        if scope > CONTEXT:
            values[field] = known if isinstance(known, list) else [None] * links
            values[field][scope] = value
        elif scope == CONTEXT or not isinstance(value, str) or not isinstance(known, str | list):
            values[field] = value  # as in JSON, the last of a repeated name counts
        elif isinstance(known, list):
            known.append(value)
        else:
            values[field] = [known, value]
