"""A replay's results, for a terminal."""

import textwrap
from collections.abc import Iterator
from typing import Any

from clicktide.outputs.messages import aligned, count_lines
from clicktide.reports import replay_tables as tables

WIDTH = 100


def summary_lines(results: dict[str, Any]) -> Iterator[str]:
    yield from count_lines(results["counts"])
    if not results["counts"]["triplets"]:
        if results["counts"]["views"]:
            yield "Every view has a query, so there are no segments to find: try clickmodel."
        return
    yield from ("", results["verdict"]["headline"] + ".")
    yield from textwrap.wrap(results["verdict"]["reason"], WIDTH)
    schemes = results["schemes"]
    if results["randomised"]["views"]:
        yield from ("", *aligned(tables.off_policy_rows(schemes)))
    if schemes["emp"]["clicks"]:
        yield from ("", *textwrap.wrap(tables.portion_caption(schemes), WIDTH))
        yield from aligned(tables.portion_rows(schemes))
    yield from _segments(results)


def late_lines(results: dict[str, Any]) -> Iterator[str]:
    for place in results["late"]:
        yield f"Late {place}: it is more than `lateness` before the end of the saved state"
    if results["late"] and (count := results["counts"]["late"]) > len(results["late"]):
        yield f"Late events are left out; there have been {count:,} in all."


def _segments(results: dict[str, Any]) -> Iterator[str]:
    yield ""
    if len(results["segments"]) > 1 and not results["tastes_confirmed"]:
        yield "These segments are provisional: clicks have not confirmed that their tastes differ."
    for segment in results["segments"]:
        name, description = segment["name"], segment["description"]
        said_twice = description.lower() == name.lower()
        yield f"{segment['share']:>4.0%}  {name}" + ("" if said_twice else f": {description}")
        for best in tables.best_items(results, segment["id"])[:1]:
            yield f"      best at the end: {tables.item_name(best)}, CTR {tables.rate_text(best)}"
