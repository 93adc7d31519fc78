"""How logs are read, and the limits on one event."""

from dataclasses import dataclass, field
from typing import Any

FORMATS = ("jsonl", "csv", "tsv", "parquet", "yandex", "yahoo")
TYPES = ("user", "item", "view", "click")
IGNORE = "ignore"  # in place of a type: records that are none of ours, and no fault either
FIELDS = (
    *("type", "ts", "id", "user", "item", "items", "view", "query", "bucket", "position"),
    *("propensity", "pool", "features", "context", "title", "active", "features_only"),
)
COLUMN_ROLES = (*FIELDS, "clicked", "click_ts", "page")
TIME_UNITS = ("s", "us", "ns", "days")

MAX_RECORD_BYTES = 1_000_000
MAX_DEPTH = 500
MAX_PAGE = 1_000
MAX_POOL = 50_000
MAX_FEATURES = 20_000  # values in `features` and `context` together
MAX_POSITION = 60_000
MAX_COLUMNS = 10_000  # of a text table


@dataclass(frozen=True)
class InputSettings:
    format: str | None = None  # by default, each file's content and name say
    encoding: str = "utf-8"  # of text files, such as cp1252 or utf-16
    date_order: str | None = None  # dmy, mdy or ymd, for dates like 03/04/2026
    time_format: str | None = None  # s, us, ns, days (of a spreadsheet), or a strptime pattern
    decimal: str | None = None  # "." or ",", for numbers like 1,234
    first_position: int = 1  # what a table's `position` column calls the top: 0 or 1
    columns: dict[str, str] = field(default_factory=dict)  # a field, and its column or JSON path
    types: dict[str, str] = field(default_factory=dict)  # a topic or file name, and its event type
    events: dict[str, dict[str, Any]] = field(default_factory=dict)  # by type, `when` and paths
    user_features: tuple[str, ...] = ()  # columns besides age, gender, geo and user_*
    item_features: tuple[str, ...] = ()  # columns besides item_*
    context_features: tuple[str, ...] = ()  # columns besides context_*
    categories: tuple[str, ...] = ()  # features whose numbers are codes, not amounts
    values: dict[str, dict[str, str]] = field(default_factory=dict)  # by feature, what codes mean

    @property
    def time_pattern(self) -> str | None:
        return self.time_format if "%" in (self.time_format or "") else None

    def __post_init__(self) -> None:
        _check("the format", self.format or FORMATS[0], FORMATS)
        _check("date_order", self.date_order or "dmy", ("dmy", "mdy", "ymd"))
        _check("decimal", self.decimal or ".", (".", ","))
        _check("first_position", self.first_position, (0, 1))
        if self.time_format and not self.time_pattern:
            _check("time_format, unless a strptime pattern,", self.time_format, TIME_UNITS)
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise ValueError(f"there is no encoding {self.encoding!r}") from None
        for role in self.columns:
            _check("the field of a column", role, COLUMN_ROLES)
        for kind in self.types.values():
            _check("the type of a topic or file", kind, TYPES)
        for kind in (*self.events, *self.values.get("type", {}).values()):
            _check("the type of an event", kind, (*TYPES, IGNORE))
        for kind, rule in self.events.items():
            for name, path in rule.items():
                _check(f"a key of events.{kind}", name, ("when", *FIELDS[1:]))
                if name == "when":
                    if not isinstance(path, dict):
                        raise ValueError(f"events.{kind}.when is a table of paths and values")
                    continue
                several = name in ("features", "context") and isinstance(path, dict)
                if not all(
                    isinstance(each, str) for each in (path.values() if several else [path])
                ):
                    raise ValueError(f'events.{kind}.{name} is a path such as "user.id"')


def _check(name: str, value: object, allowed: tuple[object, ...]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is one of {' '.join(map(repr, allowed))}, not {value!r}")
