"""How logs are read, and the limits on one event."""

from dataclasses import dataclass, field

FORMATS = ("jsonl", "csv", "tsv", "parquet")
COLUMN_ROLES = (
    *("ts", "id", "user", "item", "items", "clicked", "click_ts", "page", "position", "query"),
    *("bucket", "propensity", "pool", "title", "features", "context"),
)

MAX_RECORD_BYTES = 1_000_000
MAX_DEPTH = 500
MAX_PAGE = 1_000
MAX_POOL = 50_000
MAX_FEATURES = 20_000  # values in `features` and `context` together
MAX_POSITION = 60_000


@dataclass(frozen=True)
class InputSettings:
    format: str | None = None  # by default, each file's name says
    columns: dict[str, str] = field(default_factory=dict)  # a role, and the column that has it
    user_features: tuple[str, ...] = ()  # columns besides age, gender, geo and user_*
    item_features: tuple[str, ...] = ()  # columns besides item_*
    context_features: tuple[str, ...] = ()  # columns besides context_*
    categories: tuple[str, ...] = ()  # columns whose numbers are codes, not amounts
    values: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, what codes mean

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {self.format!r}")
        for role in self.columns:
            if role not in COLUMN_ROLES:
                raise ValueError(f"a column maps to one of {', '.join(COLUMN_ROLES)}, not {role!r}")
