"""A comparison of click models in words and tables, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

Results = dict[str, Any]

_SCORES = {
    "log_likelihood": "log-likelihood",
    "perplexity": "perplexity",
    "conditional_perplexity": "conditional",
    "ndcg": "NDCG@10",
}
_HANDLED = {
    "repeated_clicks": "repeated clicks counted once",
    "orphan_clicks": "clicks on items not shown dropped",
    "repeated_items": "items listed again on a page",
    "views_left_out": "views of one item with no query left out",
    "duplicates": "redeliveries dropped",
    "rejected": "records rejected",
}
_FARTHEST_JUMP, _BAR = 9, 40


def score_table(results: Results) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, with the best model first."""
    models = results["models"]
    keys = [key for key in _SCORES if key in models[results["best"]]]
    names = sorted(models, key=lambda name: models[name]["conditional_perplexity"])
    online = {"ubm": "ubm (online)"} if results["online"] else {}
    rows = [[online.get(name, name), *(f"{models[name][k]:.5f}" for k in keys)] for name in names]
    return ["model", *(_SCORES[key] for key in keys)], rows


def split_text(results: Results) -> str:
    source = "of the test log" if results["test_counts"] else "that came last"
    return (
        f"Fitted to {results['train_pages']:,} pages, scored on {results['test_pages']:,} {source}."
    )


def order_text(results: Results) -> str:
    order = results["click_order"]
    if not order["multi_click_pages"]:
        return "No page has clicks on several items."
    return (
        f"Of {order['multi_click_pages']:,} pages with clicks on several items, "
        f"{order['out_of_order_pages']:,} ({order['out_of_order_share']:.1%}) were out of order."
    )


def notes(results: Results) -> Iterator[str]:
    for name, counts in (("Log", results["counts"]), ("Test log", results["test_counts"])):
        if counts:
            handled = [
                f"{counts[key]:,} {text}" for key, text in _HANDLED.items() if counts.get(key)
            ]
            totals = f"{counts['pages']:,} pages, {counts['clicks']:,} clicks"
            yield f"{name}: {'; '.join([totals, *handled])}."
    if labels := results["labels"]:
        yield (
            f"Labels: {labels['pairs_in_log']:,} of {labels['pairs']:,} are in the log. "
            f"Raw click rates have an NDCG@10 of {labels['click_rate_ndcg']:.5f}."
        )
    for reason in results["skipped"].values():
        yield f"Left out: {reason}."


def summary_lines(results: Results) -> Iterator[str]:
    yield from (split_text(results), "")
    header, rows = score_table(results)
    for name, *cells in (header, *rows):
        yield f"{name:<12}" + "".join(f"{cell:>16}" for cell in cells)
    yield from ("", order_text(results))
    jumps: dict[int, int] = {}
    for jump, count in results["click_order"]["jumps"].items():
        size = max(-_FARTHEST_JUMP - 1, min(int(jump), _FARTHEST_JUMP + 1))
        jumps[size] = jumps.get(size, 0) + count
    if jumps:
        yield "Jumps between clicks, as the earlier rank minus the later:"
    for size, count in jumps.items():
        label = f"{size:+}" + ("…" if abs(size) > _FARTHEST_JUMP else " ")
        yield f"{label:>6} {count:>10,} {'#' * round(_BAR * count / max(jumps.values()))}".rstrip()
    yield from ("", *notes(results))
