"""Units of time and of chance."""

import math

from clicktide_core.arrays.kernels import inlined

HOUR = 3_600_000
WEEK = 7 * 24  # hours
TYPICAL_LOG_ODDS = -3.5  # of a click, before anything is known


@inlined
def sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -16.0), 16.0)))


@inlined
def hour_of_week(ts: int) -> int:
    """From Monday 00:00 UTC."""
    return (ts // HOUR + 3 * 24) % WEEK
