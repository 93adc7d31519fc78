"""Settings of the streaming click model, and of those fitted to a whole log."""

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


MODEL_NAMES = ("pbm", "cascade", "dcm", "ubm", "bbm", "dbn", "ccm", "gcm", "sum", "nonlinear")


@dataclass(frozen=True)
class ClickModelSettings:
    passes: int = 50  # over the training pages, at most
    tolerance: float = 5e-5  # stop once a pass adds less than this to a page's log-likelihood
    # "learned" from the training pages, or "pyclick": every estimate starts at 0.5 and is
    # (1 + sum) / (2 + count), for all the passes. gcm and sum have no such form.
    priors: str = "learned"
    held_out: float = 0.25  # the share of pages, the last by time, to test on if no log is given

    def __post_init__(self) -> None:
        if self.passes < 1:
            raise ValueError("passes must be at least 1")
        if not self.tolerance >= 0:
            raise ValueError("tolerance must be at least 0")
        if self.priors not in ("learned", "pyclick"):
            raise ValueError("priors must be learned or pyclick")
        if not 0 < self.held_out < 1:
            raise ValueError("held_out must be above 0 and below 1")
