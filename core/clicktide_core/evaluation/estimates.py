"""From the evaluation's sums to estimates, their 95% intervals, and what may be claimed.

The self-normalised estimate is from Swaminathan and Joachims (2015), and the doubly robust one from
Dudík, Langford and Li (2011). Each is a ratio of sums, and gets its error by the delta method over
groups of users.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from clicktide_core.arrays.kernels import Floats, Records
from clicktide_core.evaluation.sums import RANKS

FEWEST_CLICKS = 30  # effective ones, on a scheme's own choices, for a lift to be given
_NEARLY_ALL = 0.9
_FIT = 0.8, 1.25  # right propensities make the mean weight 1


class Estimate(NamedTuple):
    value: float
    errors: Floats  # each group's part in the error, so that two estimates can be compared

    @property
    def reach(self) -> float:
        """Half the width of the interval. An error that a few groups make up is itself unsure."""
        squares = self.errors**2
        if not squares.sum() > 1e-24:
            return 0.0
        return float(stdtrit(_effective(squares), 0.975) * math.sqrt(squares.sum()))

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.errors - other.errors)

    def log(self) -> "Estimate":
        return Estimate(math.log(self.value), self.errors / self.value)


def ratio(tops: Floats, bottoms: Floats) -> Estimate:
    bottom = float(bottoms.sum())
    value = float(tops.sum()) / bottom
    return Estimate(value, (tops - value * bottoms) / bottom)


def has_enough(clicks: Floats) -> bool:
    """Heavy weights and repeat users both make clicks count for fewer."""
    return _effective(clicks) >= FEWEST_CLICKS


def scheme_reports(sums: dict[str, Records]) -> dict[str, dict[str, Any]]:
    baseline = sums["emp"]
    return {
        name: {**click_portions(own, baseline), "off_policy": _off_policy(own, baseline)}
        for name, own in sums.items()
    }


def randomised_traffic(sums: Records, views: int) -> dict[str, Any]:
    """The views that off-policy estimates rest on, from any scheme's sums."""
    clicks = round(float(sums["clicks"].sum()))
    return {"views": views, "clicks": clicks, "ctr": clicks / views if views else None}


def click_portions(own: Records, baseline: Records) -> dict[str, Any]:
    """From the random traffic where it has clicks, and otherwise from all traffic."""
    traffic = int(baseline["at_rank"][:, 1, RANKS].any())
    *counts, totals = own["at_rank"][:, traffic].T
    bases, total = baseline["at_rank"][:, traffic, :RANKS].T, float(totals.sum())
    is_random = traffic or baseline["even"].sum() > _NEARLY_ALL * total
    return {
        "click_portion": [float(count.sum()) / total if total else None for count in counts],
        "lift": [
            float(count.sum() / base.sum()) - 1 if base.any() else None
            for count, base in zip(counts, bases, strict=True)
        ],
        "clicks": round(total),
        "traffic": "random" if is_random else "all",
    }


def _off_policy(own: Records, baseline: Records) -> dict[str, Any]:
    report = dict.fromkeys(("snips", "dr", "lift", "dr_lift", "mean_weight"))
    report["effective_clicks"] = round(_effective(own["weighted_clicks"]), 1)
    if not own["views"].sum() > 0:
        return report | {"verdict": "not_randomised"}
    report["mean_weight"] = ratio(own["weights"], own["views"]).value
    if _misfits(own) or _misfits(baseline):
        verdict = "propensities_misfit"
    elif has_enough(own["weighted_clicks"]) and has_enough(baseline["weighted_clicks"]):
        verdict = "baseline" if own is baseline else "undecided"
    else:
        verdict = "too_few_clicks"
    if own["weights"].sum() > 0:
        report["snips"] = _rate(_snips(own), own)
        report["dr"] = _rate(_dr(own), own)
    if verdict == "undecided":
        report["lift"] = lift = _lift(_snips(own), _snips(baseline))
        if _dr(own).value > 0 and _dr(baseline).value > 0:
            report["dr_lift"] = _lift(_dr(own), _dr(baseline))
        verdict = "better" if lift["low"] > 0 else "worse" if lift["high"] < 0 else verdict
    return report | {"verdict": verdict}


def _snips(sums: Records) -> Estimate:
    return ratio(sums["weighted_clicks"], sums["weights"])


def _dr(sums: Records) -> Estimate:
    return ratio(sums["weighted_clicks"] + sums["direct"], sums["views"])


def _misfits(sums: Records) -> bool:
    """Whether a scheme's choices were shown far more or less often than the propensities say."""
    mean = ratio(sums["weights"], sums["views"])
    if _effective(sums["weights"]) < FEWEST_CLICKS:
        return False
    return mean.value + mean.reach < _FIT[0] or mean.value - mean.reach > _FIT[1]


def _rate(rate: Estimate, sums: Records) -> dict[str, float]:
    """With Wilson's interval on the effective number of views, which holds with few clicks too."""
    ctr = min(max(rate.value, 0.0), 1.0)
    views = float(sums["weights"].sum() ** 2 / sums["squared_weights"].sum())
    if 0 < ctr < 1 and (variance := float((rate.errors**2).sum())) > 0:
        views = min(views, ctr * (1 - ctr) / variance)
    pull = float(stdtrit(_effective(sums["weights"]), 0.975)) ** 2 / views
    middle = (ctr + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * ctr * (1 - ctr) + pull**2 / 4) / (1 + pull)
    return {"ctr": ctr, "low": max(middle - reach, 0.0), "high": min(middle + reach, 1.0)}


def _lift(own: Estimate, baseline: Estimate) -> dict[str, float]:
    gain = own.log().minus(baseline.log())
    ends = np.expm1([gain.value, gain.value - gain.reach, gain.value + gain.reach])
    return dict(zip(("value", "low", "high"), ends.tolist(), strict=True))


def _effective(parts: Floats) -> float:
    """How many equal parts would be as even as these."""
    squares = float((parts**2).sum())
    return float(parts.sum()) ** 2 / squares if squares else 0.0
