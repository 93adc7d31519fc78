"""Which views are ranked, and how many each stands for. More candidates make a smaller sample.

A view's draws are made before its candidates are known, so they set the most that it may have.
"""

import math

from clicktide_core.arrays.kernels import Record, inlined

# With n times as many candidates, the views ranked at the start of a log are n times fewer.
_FEW_CANDIDATES = 32
# With n times as many, the whole sample is n times smaller, and so are the clicked views ranked.
_MANY_CANDIDATES = 500

DRAWS = [
    ("early_share", "f8"),  # of the unclicked views with few candidates, this far into the log
    ("least_share", "f8"),
    ("draw", "f8"),
    ("crowd_draw", "f8"),
]


@inlined
def draw(view: Record, bits: int, early_share: float, least_share: float) -> None:
    view["early_share"], view["least_share"] = early_share, least_share
    view["draw"] = ((bits >> 32 & 0xFFFFFF) + 0.5) / 0x1000000
    view["crowd_draw"] = ((bits >> 10 & 0x3FFFFF) + 0.5) / 0x400000


@inlined
def most_candidates(view: Record, is_clicked: bool) -> float:
    """With more than these the view counts for nothing, and need not be ranked."""
    most = _MANY_CANDIDATES / view["crowd_draw"]
    if not is_clicked and view["draw"] >= view["least_share"]:
        reach = view["early_share"] / view["draw"]
        most = min(most, _FEW_CANDIDATES * reach if reach > 1 else 0.0)
    return float(math.ceil(most))


@inlined
def weights(view: Record, candidates: int) -> tuple[float, float]:
    """How many it stands for among all views, and within those among the unclicked. 0 is none."""
    crowd = min(_MANY_CANDIDATES / candidates, 1.0)
    early = view["early_share"] * min(_FEW_CANDIDATES / candidates, 1.0)
    share = min(max(early, view["least_share"]), 1.0)
    return (
        1 / crowd if view["crowd_draw"] < crowd else 0.0,
        1 / share if view["draw"] < share else 0.0,
    )
