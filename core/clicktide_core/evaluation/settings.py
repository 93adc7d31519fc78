"""Settings of replay's evaluation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EvaluationSettings:
    random_bucket: str = "random"  # its views showed one of their candidates at random
    assume_random: bool = False  # true says that of every view that has no propensity
    # Clicked views are ranked, and this many randomised ones at the start; see `sampling`.
    rank_first: int = 100_000
    # The share of the others that is ranked falls to this. 1 is slowest, with the least error.
    min_sample: float = 0.03

    def __post_init__(self) -> None:
        if not self.random_bucket:
            raise ValueError("random_bucket must be a name")
        if not 0 <= self.rank_first <= 10**15:
            raise ValueError("rank_first must be from 0 to 10^15")
        if not 0 < self.min_sample <= 1:
            raise ValueError("min_sample must be above 0 and at most 1")
