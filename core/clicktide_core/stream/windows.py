"""The windows of event time that decide what joins, repeats and comes too late."""

from dataclasses import dataclass
from datetime import timedelta

EARLY_CLICK = 60_000  # a click may be stamped this long before its view


def millis(length: timedelta) -> int:
    return length // timedelta(milliseconds=1)


@dataclass(frozen=True)
class StreamSettings:
    click_window: timedelta = timedelta(minutes=30)
    dedup_window: timedelta = timedelta(hours=24)
    lateness: timedelta = timedelta(hours=1)
    # A page goes to the click model after this long, and again if more clicks follow.
    page_wait: timedelta = timedelta(minutes=1)
    # Wall time without records, after which a partition stops holding the clock back.
    quiet_after: timedelta = timedelta(seconds=5)
    shards: int = 1
    # The share of views that the learner sees. It sees every click, and counts stay exact.
    view_sample: float = 1.0

    def __post_init__(self) -> None:
        for name in ("click_window", "dedup_window", "lateness", "page_wait", "quiet_after"):
            if not timedelta(0) <= getattr(self, name) <= timedelta(days=36_500):
                raise ValueError(f"{name} must be from 0 to 100 years")
        if millis(min(self.dedup_window, self.quiet_after)) == 0:
            raise ValueError("dedup_window and quiet_after must be at least 1ms")
        if not 1 <= self.shards <= 256:
            raise ValueError("shards must be from 1 to 256")
        if not 0 < self.view_sample <= 1:
            raise ValueError("view_sample must be above 0 and at most 1")

    @property
    def click_closes_after(self) -> int:
        """How long after a click its view can still arrive."""
        return EARLY_CLICK + millis(self.lateness)

    @property
    def view_closes_after(self) -> int:
        """How long after a view one of its clicks can still be open."""
        return millis(self.click_window) + self.click_closes_after

    @property
    def triplet_closes_after(self) -> int:
        return millis(self.dedup_window) + self.view_closes_after
