"""Spellings of a time. A table and a JSON event must read each the same."""

import numpy as np
import polars as pl

from clicktide.logs import times
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells

SEEDS = [
    *(b"2026-03-02T01:59:59.123+02:00", b"2026-03-02 01:59:59 UTC", b"1772409600.5", b"20260302"),
    *(
        b"Mon, 02 Mar 2026 01:59:59 GMT+0100 (CET)",
        b"3/13/26 1:02 pm",
        b"02/Mar/2026:01:59:59 -0500",
    ),
    *(b"Mon Mar 2 01:59:59 2026", b"02.03.2026 10:00", b"1,772,409,600,000", b"1772409600000"),
]


def run(data, folder):
    text, settings = data.decode(errors="replace"), InputSettings()
    both = np.append(times.from_texts([text], settings), cells.stamps(pl.Series([text]), settings))
    believable = np.where((both >= 0) & (both < 2e12), both, -1)
    assert abs(believable[0] - believable[1]) <= 1
