"""A replay's results, for a terminal."""

import math
from collections.abc import Iterator
from typing import Any

from clicktide_core.audience.evaluation import RANKS

_FEW_CLICKS = 400  # at rank 1: with fewer, a lift is uncertain by more than 10%


def summary_lines(results: dict[str, Any]) -> Iterator[str]:
    for name, count in results["counts"].items():
        yield f"{name.replace('_', ' '):<18}{count:>14,}"
    if results["schemes"]["emp"]["clicks"]:
        yield from _schemes(results["schemes"])
    if results["sizes"]["items"]:
        yield from _segments(results)


def _schemes(schemes: dict[str, Any]) -> Iterator[str]:
    baseline = schemes["emp"]
    where = " in the random bucket" if baseline["traffic"] == "random" else ""
    yield ""
    yield f"Click portion and lift over emp, on {baseline['clicks']:,} clicks{where}:"
    yield (" " * 12 + "".join(f"{f'rank {rank + 1}':<18}" for rank in range(RANKS))).rstrip()
    for name, scores in schemes.items():
        cells = (
            f"{portion:.1%}" + (f" ({lift:+.1%})" if name != "emp" and lift is not None else "")
            for portion, lift in zip(scores["click_portion"], scores["lift"], strict=True)
        )
        yield (f"{name:<12}" + "".join(f"{cell:<18}" for cell in cells)).rstrip()
    if (first := math.ceil(baseline["clicks"] * baseline["click_portion"][0])) < _FEW_CLICKS:
        yield f"With only {first:,} at rank 1, these lifts may well be chance."
    if not where:
        yield "The comparison is fair only if the log's items were shown at random."


def _segments(results: dict[str, Any]) -> Iterator[str]:
    yield ""
    if len(results["segments"]) > 1 and not results["tastes_confirmed"]:
        yield "These segments are provisional: clicks have not confirmed that their tastes differ."
    for segment in results["segments"]:
        yield f"{segment['share']:>4.0%}  {segment['name']}: {segment['description']}"
        for best in results["ctr"].get(f"tensor/{segment['id']}", {}).get("items", [])[:1]:
            rate = f"{best['ctr']:.2%} ({best['low']:.2%} to {best['high']:.2%})"
            yield f"      best at the end: {best['title'] or best['item']}, CTR {rate}"
