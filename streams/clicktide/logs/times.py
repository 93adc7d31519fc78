"""The spellings of a time, and which times are believable."""

import math
import time
from datetime import UTC, datetime

import numpy as np

from clicktide_core.arrays.kernels import Floats

DAY = 86_400_000
SECONDS_BELOW = 1e11  # as milliseconds this is 1973, and as seconds the year 5138

NOT_A_TIME = "is not epoch milliseconds, epoch seconds or ISO 8601, from 1970 on"
AHEAD = "is over a day ahead of the clock"


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def from_epoch(numbers: Floats) -> Floats:
    """Epoch seconds or milliseconds, as whole milliseconds."""
    seconds = np.clip(numbers, -1, SECONDS_BELOW)
    # The microsecond makes up for fractions that a float holds as slightly less.
    return np.floor(np.where(numbers < SECONDS_BELOW, seconds * 1000 + 0.001, numbers))


def from_text(text: str) -> float:
    """Epoch milliseconds, which may have a fraction, or NaN."""
    text = text.strip()
    try:
        if len(text) != 8 and text.replace(".", "", 1).isdecimal():  # 8 digits are an ISO date
            number = float(text)
            return number * 1000 + 0.001 if number < SECONDS_BELOW else number
        moment = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000 + 0.0005
