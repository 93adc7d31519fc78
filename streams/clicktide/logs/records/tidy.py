"""Any record, as the plain JSON of an event: mapped by the settings, and checked by the schema."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import msgspec

from clicktide.logs import words
from clicktide.logs.faults import NOT_UTF8
from clicktide.logs.records.schema import EVENTS, AnyEvent
from clicktide.logs.settings import FIELDS, IGNORE, TYPES, InputSettings

_LISTS, _OBJECTS = ("items", "pool"), ("features", "context")
_FIELDS = frozenset(FIELDS)
_CONTAINERS = frozenset((dict, list))
_ADVICE = {
    "Object missing required field `type`": "the record has no `type`; name its field with"
    " --column type=PATH, or the type of its file or topic in input.types",
    "Object missing required field `ts`": "the record has no `ts`; name its field with"
    " --column ts=PATH",
}
_parse = msgspec.json.Decoder(dict[str, Any]).decode
_write = msgspec.json.Encoder().encode


class Tidier:
    """`unseen` holds the mapped paths that no record has had so far."""

    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        shared = {name: path for name, path in settings.columns.items() if name in FIELDS}
        self._type_path = shared.pop("type", "type")
        rules = sorted(settings.events.items(), key=lambda rule: rule[0] == IGNORE)
        self._conditions = [
            (kind, [(path, _options(wanted)) for path, wanted in rule["when"].items()])
            for kind, rule in rules
            if "when" in rule
        ]
        self._type_of = lru_cache(64)(partial(words.type_of, settings=settings))
        self._paths = {
            kind: shared | {k: v for k, v in settings.events.get(kind, {}).items() if k != "when"}
            for kind in TYPES
        }
        self._codes = {_bare(k): codes for k, codes in settings.values.items() if k != "type"}
        self._categories = set(map(_bare, settings.categories))
        self.changes_events = bool(
            shared or rules or settings.values or settings.categories or "type" in settings.columns
        )
        self.unseen = set(self._all_paths())

    def _all_paths(self) -> Iterator[str]:
        for paths in self._paths.values():
            for path in paths.values():
                yield from path.values() if isinstance(path, dict) else [path]

    def tidy(self, record: bytes, usual_type: str | None) -> bytes | None:
        """None for a record to be ignored, and ValueError with the reason for a bad one."""
        if not record:
            raise ValueError("the record is empty")
        try:
            given = _parse(record.removeprefix(b"\xef\xbb\xbf").rstrip().removesuffix(b","))
            event = given.copy()
            for own, name in _respelled(tuple(given)):
                event.setdefault(own, given[name])
            kind = self._type(given, event, usual_type)
            if kind == IGNORE:
                return None
            if kind is not None:
                self._map(given, kind, event)
            elif "clicked" in event and "type" not in event:
                raise ValueError("rows with `clicked` are read from CSV or Parquet, not from JSON")
            if self._codes or self._categories:
                event |= {name: self._decoded(event.get(name)) for name in _OBJECTS}
            # Lax, so that 7.0 is an id and "2" a position.
            return _write(msgspec.convert(event, EVENTS.get(kind, AnyEvent), strict=False))
        except UnicodeError:
            raise ValueError(NOT_UTF8) from None
        except (msgspec.DecodeError, RecursionError, OverflowError) as error:
            raise ValueError(_ADVICE.get(str(error), str(error).replace("`$.", "`"))) from None

    def _type(self, given: dict[str, Any], event: dict[str, Any], usual: str | None) -> str | None:
        for kind, condition in self._conditions:
            for path, options in condition:
                if not _matches(follow(given, path), options):
                    break
            else:
                return kind
        said = follow(given, self._type_path)
        said = event.get("type") if said is None else said
        meant = None if said is None else self._type_of(str(said))
        return meant if meant in TYPES or meant == IGNORE else usual

    def _map(self, given: dict[str, Any], kind: str, event: dict[str, Any]) -> None:
        """A field whose path a record lacks is left alone, so events in our own form still pass."""
        event["type"] = kind
        for name, path in self._paths[kind].items():
            if isinstance(path, dict):
                found = {feature: self._follow(given, each) for feature, each in path.items()}
                value: Any = {k: v for k, v in found.items() if v is not None} or None
            else:
                value = self._follow(given, path)
            if value is None:
                continue
            if name in _OBJECTS and isinstance(value := _as_object(value), dict):
                if not _CONTAINERS.isdisjoint(map(type, value.values())):
                    value = dict(_flat(value, "", lists=name == "features"))
            elif name in _LISTS and not isinstance(value, list):
                value = [value]
            event[name] = value
        if kind == "user" and "features" in self._paths[kind]:
            event.setdefault("features", {})

    def _follow(self, given: dict[str, Any], path: str) -> Any:
        if (value := follow(given, path)) is not None:
            self.unseen.discard(path)
        return value

    def _decoded(self, features: Any) -> Any:
        if not isinstance(features, dict):
            return features
        return {name: self._meaning(words.plain(name), value) for name, value in features.items()}

    def _meaning(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._meaning(name, entry) for entry in value]
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return value
        code = value if isinstance(value, str) else str(value).removesuffix(".0")
        return self._codes.get(name, {}).get(code, code if name in self._categories else value)


@lru_cache(16)
def _respelled(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """The fields that some of a record's names are other spellings of, with those names."""
    pairs = ((name.replace(" ", "").lower(), name) for name in reversed(names))
    return [(own, name) for own, name in pairs if own in _FIELDS and own != name]


def follow(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. Across a list of objects, it is a list."""
    while True:
        if isinstance(value, list):
            step, _, rest = path.partition(".")
            if step.isdecimal():
                value = dict(enumerate(value)).get(int(step))
                if not (path := rest):
                    return value
                continue
            if isinstance(value := _as_object(value), list):
                found = [follow(entry, path) for entry in value]
                return found if any(entry is not None for entry in found) else None
        if not isinstance(value, dict):
            return None
        if path in value or "." not in path:
            return value.get(path)
        step, _, path = path.partition(".")
        value = value.get(step)


def _as_object(value: Any) -> Any:
    """A list of {"name": ..., "value": ...} stands for an object."""
    if isinstance(value, list):
        for label in ("name", "key"):
            if all(isinstance(e, dict) and e.keys() == {label, "value"} for e in value):
                return {str(entry[label]): entry["value"] for entry in value}
    return value


def _flat(values: dict[str, Any], prefix: str, lists: bool) -> Iterator[tuple[str, Any]]:
    """Inner objects give dotted names. Vectors and lists of objects are no features."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.", lists)
        elif not (lists and isinstance(value, list)) or all(type(e) in (str, int) for e in value):
            yield prefix + name, value


def _options(wanted: Any) -> frozenset[str] | None:
    """The values that a `when` allows, or None for any."""
    listed = wanted if isinstance(wanted, list) else [wanted]
    return None if wanted == "*" else frozenset(words.plain(str(option)) for option in listed)


def _matches(value: Any, options: frozenset[str] | None) -> bool:
    if options is None:
        return value not in (None, "", [], {})
    return value is not None and (str(value) in options or words.plain(str(value)) in options)


def _bare(column: str) -> str:
    return words.plain(column).removeprefix("user_").removeprefix("item_").removeprefix("context_")
