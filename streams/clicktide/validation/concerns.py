"""Signs that a valid log would give misleading results."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from clicktide.validation.census import Census

ENOUGH_PAGES = 10  # for their order to be no accident
ENOUGH_CLICKS = 200  # to tell where on pages they fall
YEAR_1990 = 631_152_000_000


class Concern(NamedTuple):
    kind: str
    message: str


def concerns_of(census: Census, where: Callable[[int], str]) -> Iterator[Concern]:
    counts, seen = census.tally.counts, census.seen
    views, clicks = counts["views"], counts["clicks"]
    if not views:
        yield Concern("no_views", "There are no views, so there is nothing to learn from.")
    elif not clicks:
        yield Concern("no_clicks", "There are no clicks, so every CTR would be 0.")
    if views > 1 and seen["clicked_views"] >= 0.99 * views:
        yield Concern(
            "only_clicked",
            f"Only clicked pages: {seen['clicked_views']:,} of {views:,} views have a click. If"
            " the others were left out, CTRs and relevance will be too high.",
        )
    if 2 * counts["orphan_clicks"] > clicks:
        yield Concern(
            "mostly_orphans",
            f"Mostly orphans: {counts['orphan_clicks']:,} of {clicks:,} clicks join no view. Check"
            " that views and clicks use the same ids and time zone, and see click_window.",
        )
    missing = [owner for owner in ("user", "item") if owner not in census.features]
    if missing and views > seen["searches"]:  # click models need none
        yield Concern(
            "no_features",
            f"There are no features of {' or '.join(f'{owner}s' for owner in missing)}, so"
            " segments can say little. Add them with "
            + " and ".join(f"--{owner}s FILE" for owner in missing)
            + ".",
        )
    if census.reused_at:
        first, second = map(where, census.reused_at)
        yield Concern(
            "reused_ids",
            f"One id is on different events, as at {first} and {second}: {seen['reused_ids']:,}"
            " would be dropped as duplicates. If such rows are one page, add --column page=NAME.",
        )
    if cause := _disorder(census):
        yield Concern(
            "list_order",
            f"Lists may not be in the order shown: {cause}. Click models need that order.",
        )
    if census.span and census.span[0] < YEAR_1990:
        yield Concern(
            "early_times",
            "Times start before 1990. If they are not epoch times, see input.time_format.",
        )


def _disorder(census: Census) -> str | None:
    seen = census.seen
    pages, clicks = seen["long_pages"], seen["page_clicks"]
    if pages >= ENOUGH_PAGES and seen["sorted_pages"] >= 0.9 * pages:
        return f"{seen['sorted_pages'] / pages:.0%} of pages are sorted by id"
    if clicks >= ENOUGH_CLICKS / 4 and seen["top_clicks"] >= 0.98 * clicks:
        return "the clicked item nearly always comes first"
    # Shuffled, a click's depth has a mean of a half and a deviation under 0.41.
    if clicks >= ENOUGH_CLICKS and seen["depth"] / 1000 / clicks > 0.49 - 0.82 / clicks**0.5:
        return "clicks are no more common at the top than at the bottom"
    return None
