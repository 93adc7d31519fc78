"""Settings of the streaming click model."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class RelevanceSettings:
    half_life: timedelta = timedelta(days=14)  # of the weight of a page
    ranks: int = 50  # slots further down are examined like the last of these
    max_queries: int = 200_000
    max_pairs: int = 2_000_000  # of a query and an item
    top_items: int = 100  # published for each query

    def __post_init__(self) -> None:
        if self.half_life < timedelta(seconds=1):
            raise ValueError("half_life must be at least 1s")
        if not 1 <= self.ranks <= 100:
            raise ValueError("ranks must be from 1 to 100")
        for name in ("max_queries", "max_pairs", "top_items"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
