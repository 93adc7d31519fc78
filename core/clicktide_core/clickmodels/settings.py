"""Settings of the streaming click model."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class RelevanceSettings:
    half_life: timedelta = timedelta(days=14)  # of the weight of a page
    # On pages without a query the items are stories, whose attraction does not last.
    story_half_life: timedelta = timedelta(hours=2)
    ranks: int = 50  # slots further down are examined like the last of these
    max_queries: int = 200_000
    max_pairs: int = 2_000_000  # of a query and an item
    top_items: int = 100  # published for each query

    def __post_init__(self) -> None:
        for name in ("half_life", "story_half_life"):
            if getattr(self, name) < timedelta(minutes=1):
                raise ValueError(f"{name} must be at least 1m")
        if not 2 <= self.ranks <= 100:
            raise ValueError("ranks must be from 2 to 100")
        for name in ("max_queries", "max_pairs", "top_items"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
