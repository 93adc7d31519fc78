"""A replay's results as tables of text, for the terminal and the report alike."""

from typing import Any

Rows = list[list[str]]  # the first is the header

_VERDICTS = {
    "baseline": "baseline",
    "better": "better",
    "worse": "worse",
    "undecided": "no clear difference",
    "too_few_clicks": "too few clicks",
    "propensities_misfit": "propensities do not fit",
    "not_randomised": "not randomised",
}


def rate_text(rate: dict[str, float] | None) -> str:
    return f"{rate['ctr']:.2%} ({rate['low']:.2%} to {rate['high']:.2%})" if rate else "–"


def _lift_text(lift: dict[str, float] | None) -> str:
    return f"{lift['value']:+.1%} ({lift['low']:+.1%} to {lift['high']:+.1%})" if lift else "–"


def off_policy_rows(schemes: dict[str, Any]) -> Rows:
    rows = [["scheme", "CTR, self-normalised", "CTR, doubly robust", "lift over emp", "verdict"]]
    for name, scores in schemes.items():
        own = scores["off_policy"]
        rates = rate_text(own["snips"]), rate_text(own["dr"])
        rows.append([name, *rates, _lift_text(own["lift"]), _VERDICTS[own["verdict"]]])
    return rows


def portion_rows(schemes: dict[str, Any]) -> Rows:
    """Lifts are left out where the log cannot bear them."""
    ranks = range(len(schemes["emp"]["click_portion"]))
    rows = [["scheme", *(f"rank {rank + 1}" for rank in ranks), "log loss"]]
    for name, scores in schemes.items():
        is_fair = scores["off_policy"]["lift"] and scores["traffic"] == "random"
        cells = (
            f"{portion:.1%}" + (f" ({lift:+.1%})" if is_fair and lift is not None else "")
            for portion, lift in zip(scores["click_portion"], scores["lift"], strict=True)
        )
        loss = scores["log_loss"]
        rows.append([name, *cells, "–" if loss is None else f"{loss:.5f}"])
    return rows


def portion_caption(schemes: dict[str, Any]) -> str:
    baseline = schemes["emp"]
    clicks = f"Where each scheme had ranked the clicked item, for {baseline['clicks']:,} clicks"
    if baseline["traffic"] == "random":
        return f"{clicks} on random traffic."
    return f"{clicks}. It is fair only if items were shown at random."


def item_name(item: dict[str, Any]) -> str:
    return str(item["title"] or f"item {item['item']}")


def best_items(results: dict[str, Any], segment: int) -> list[dict[str, Any]]:
    """A segment's items at the end of the log, best first."""
    names = [name for name in ("tensor", "soft", "personal") if name in results["schemes"]]
    return results["ctr"].get(f"{names[0]}/{segment}", {}).get("items", []) if names else []
