"""Age and gender. A person is one small number: the sum of the codes of the two."""

import numpy as np

AGE_EDGES = (17, 21, 25, 30, 35, 40, 45, 50, 60)
AGE_NAMES = (
    *("under 17", "17-20", "21-24", "25-29", "30-34"),
    *("35-39", "40-44", "45-49", "50-59", "60 and over"),
)
BAND_EDGES = (17, 25, 35, 50)
BANDS = len(BAND_EDGES) + 1

# A gender's code is 1 or 2, and a band's is 4, 8 and so on. Unknown is 0.
GENDERS = ("women", "men")
BAND_UNIT = 4
PEOPLE = 32
AGE_CODES = tuple(
    BAND_UNIT * (1 + sum(first >= edge for edge in BAND_EDGES)) for first in (0, *AGE_EDGES)
)
SPELLINGS = {
    spelling: code
    for code, words in enumerate((("female", "f", "woman", "w"), ("male", "m", "man")), 1)
    for word in words
    for spelling in (word, word.upper(), word.title())
}


def ages(first: int, last: int) -> str:
    """The name of a run of bands."""
    if first == 0:
        return f"under {BAND_EDGES[last]}"
    start = BAND_EDGES[first - 1]
    return f"{start} and over" if last == BANDS - 1 else f"{start}-{BAND_EDGES[last] - 1}"


GENDER_GROUPS = (*GENDERS, "unknown")
AGE_GENDER_GROUPS = (
    *(f"{gender} {ages(band, band)}" for gender in GENDERS for band in range(BANDS)),
    "unknown",
)

_BAND, _GENDER = np.divmod(np.arange(PEOPLE), BAND_UNIT)
_HAS_GENDER = np.isin(_GENDER, (1, 2))
GENDER_GROUP = np.where(_HAS_GENDER, _GENDER - 1, 2)
AGE_GENDER_GROUP = np.where(
    _HAS_GENDER & (_BAND > 0) & (_BAND <= BANDS), GENDER_GROUP * BANDS + _BAND - 1, 2 * BANDS
)
"""Each person's group."""
