"""Spellings of a time. Read in bulk, each must mean what it means alone."""

import numpy as np

from clicktide.logs import times
from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.names import spans_of

SEEDS = [
    *(b"2026-03-02T01:59:59.123+02:00", b"2026-03-02 01:59:59 UTC", b"1772409600.5", b"20260302"),
    *(
        b"Mon, 02 Mar 2026 01:59:59 GMT+0100 (CET)",
        b"3/13/26 1:02 pm",
        b"02/Mar/2026:01:59:59 -0500",
    ),
    *(b"Mon Mar 2 01:59:59 2026", b"02.03.2026 10:00", b"1,772,409,600,000", b"1772409600000"),
    *(b"2026-03-02T01:59:59,5+01:00[Europe/Paris]", b"26-03-02 1:59:59", b"202603020159"),
    *(b"2026-03-02T01:59:59.123[+02:00", b"Mon Mar 2 :59:59 2026"),
    b"2026-03-02T01:59:59.123 +1772409600000",
    "2026---02 01:\u0663:59 UTC".encode(),
]


def run(data, folder):
    text, settings = data.decode(errors="replace"), InputSettings()
    texts = [text, text.replace("59", "07", 1), text[::-1].replace("95", "70", 1)[::-1]]
    both = np.array(
        [times.from_texts(texts, settings), times.from_spans(*spans_of(texts), settings)]
    )
    alone, in_bulk = np.where((both > 1e5) & (both < 2e12), both, -1)
    assert np.abs(alone - in_bulk).max() <= 1
