"""What a replay shows, in plain words."""

from typing import Any

from clicktide_core.evaluation.estimates import FEWEST_CLICKS


def verdict(name: str, schemes: dict[str, Any], randomised: dict[str, Any]) -> dict[str, str]:
    """Of one scheme that is fixed beforehand: the best of several would flatter."""
    own, baseline = schemes[name]["off_policy"], schemes["emp"]["off_policy"]
    headline, reason = _words(name, own, baseline, randomised)
    return {"scheme": name, "kind": own["verdict"], "headline": headline, "reason": reason}


def _words(
    name: str, own: dict[str, Any], baseline: dict[str, Any], randomised: dict[str, Any]
) -> tuple[str, str]:
    basis = f"{randomised['clicks']:,} clicks on {randomised['views']:,} randomised views"
    match own["verdict"]:
        case "not_randomised":
            return (
                "This log cannot show a lift: it was not randomised",
                "Its clicks reflect what the site chose to show. A lift needs views that have a "
                "propensity below 1 or are in the random bucket, and a page also needs its pool. "
                "If items were in fact shown at random, set evaluation.assume_random=true.",
            )
        case "too_few_clicks":
            fewest = min(own["effective_clicks"], baseline["effective_clicks"])
            return (
                "Too few clicks to tell, so no lift is claimed",
                f"There are {basis}, and a click counts for a scheme only where the item shown "
                f"was its own choice. That leaves about {int(fewest)}, and a comparison "
                f"needs at least {FEWEST_CLICKS}. It takes thousands to see a lift of 5%.",
            )
        case "propensities_misfit":
            weight = max(own["mean_weight"], baseline["mean_weight"], key=lambda w: abs(w - 1))
            return (
                "The propensities do not fit the candidates, so no lift is claimed",
                f"A scheme's choices were shown {weight:.2f} times as often as the propensities "
                "imply. Either they are wrong, or the site chose among other items than the "
                "schemes did: log each view's pool, or retire items when they leave the page.",
            )
        case "baseline":
            return "Only the baseline ran, so there is nothing to compare", f"There are {basis}."
    lift = own["lift"]
    interval = f"95% interval {lift['low']:+.1%} to {lift['high']:+.1%}, from {basis}"
    rival = "showing everyone the most popular item (emp)"
    if lift["low"] == lift["high"] == 0:
        return (
            f"The {name} scheme made the same choices as most popular",
            f"There are {basis}, and they gave it no grounds to choose differently.",
        )
    if own["verdict"] == "undecided":
        return (
            f"No clear difference between {name} and most popular",
            f"Against {rival}, the estimate is {lift['value']:+.1%}, which may be chance: "
            f"{interval}.",
        )
    direction = "more" if own["verdict"] == "better" else "fewer"
    return (
        f"The {name} scheme would have earned {abs(lift['value']):.1%} {direction} clicks",
        f"That is against {rival}, with each choice made from earlier events alone: {interval}.",
    )
