"""The kinds of site that can be simulated."""

import math
from dataclasses import dataclass

HOUR = 3_600_000
DAY = 24 * HOUR
_A_MONDAY = 1_736_121_600_000  # 6 January 2025


@dataclass(frozen=True)
class World:
    """Spreads are standard deviations of the log of a click rate."""

    views: int = 1_000_000
    users: int | None = None  # who might visit; by default, one for every so many views:
    views_per_user: int = 8
    days: float = 3
    start: int | None = None  # epoch milliseconds; by default a Monday, with the end in the past

    ctr: float = 0.04  # of a story picked at random
    pool: int = 20  # live stories
    appeal_spread: float = 0.4  # between stories, for everyone
    taste_spread: float = 0.31  # between users, for one topic
    keenness_spread: float = 0.4  # between users, for every story
    segments: int = 5
    segment_share: float = 0.7  # of the variance of tastes; the rest is individual
    tastes_shift: bool = False  # midway, while profiles stay as they were

    profiled: float = 0.85  # the share of users that have a profile
    behaviors: int = 48  # that a profile can list,
    behaviors_per_user: int = 6  # and how many it lists on average
    tags: int = 0  # that a story can have beside its topics

    repeats: float = 0.1  # the share of views that reload one of a few minutes ago
    random_share: float = 1.0  # of users; the others get the editors' choice
    pages: float = 0.1  # the share of views that show several items,
    pages_with_query: float = 0.75  # and the share of those that are search results
    queries: int = 200

    def __post_init__(self) -> None:
        limits = {
            "views": (1, 10**11),
            "users": (1, 50_000_000),
            "views_per_user": (1, 10**6),
            "days": (0.001, 3650),
            "ctr": (0.0001, 0.5),
            "pool": (1, 50_000),
            "segments": (1, 100),
            "behaviors": (12, 100_000),
            "behaviors_per_user": (1, min(self.behaviors // 4, 200)),
            "tags": (0, 10_000),
            "repeats": (0, 0.9),
            "queries": (1, 100_000),
        }
        shares = "segment_share", "profiled", "random_share", "pages", "pages_with_query"
        for name, (low, high) in (limits | dict.fromkeys(shares, (0, 1))).items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise ValueError(f"{name} must be from {low:,} to {high:,}")
        if self.pool * self.days > 500_000:
            raise ValueError("pool times days must be at most 500,000")

    @property
    def population(self) -> int:
        return self.users or min(max(self.views // self.views_per_user, 1), 50_000_000)

    @property
    def begins(self) -> int:
        if self.start is not None:
            return self.start
        return _A_MONDAY - math.ceil(self.days / 7) * 7 * DAY

    @property
    def ends(self) -> int:
        return self.begins + round(self.days * DAY)


WORLDS = {
    "default": World(),
    "segments": World(segment_share=0.97),
    "smooth": World(segment_share=0),
    "shifting": World(tastes_shift=True),
    # Only those who come back often have clicked enough to show their tastes.
    "ids-only": World(profiled=0, views_per_user=100),
    "uniform": World(taste_spread=0, keenness_spread=0),
    # With 2 genders, 10 classes of age, 50 places and 12 topics: 1,193 and 82 features.
    "paper": World(profiled=1, behaviors=1131, behaviors_per_user=22, tags=70, pages=0),
}
