"""Settings of the alerts."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class AlertSettings:
    # Whether to watch for low CTRs and drift. A replay does so only if its state is saved.
    watch: bool = True
    # A segment's CTR is low only when it is at least this share under its usual level,
    least_drop: float = 0.2
    # and under it by this many standard deviations of chance and of ordinary swings.
    deviations: float = 4.0
    # Of the Page-Hinkley test for drift, in standard deviations. Higher is rarer and slower.
    drift_threshold: float = 8.0

    def __post_init__(self) -> None:
        if not 0 <= self.least_drop < 1:
            raise ValueError("least_drop must be from 0 to under 1")
        for name in ("deviations", "drift_threshold"):
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be a number above 0")
