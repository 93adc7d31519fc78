"""The results of `preferences` and `ranker`, for a terminal."""

from collections.abc import Iterator
from typing import Any

from clicktide.outputs.messages import aligned

_TITLES = {
    "ndcg": "NDCG@10",
    "fisher": "Fisher score",
    "log_loss": "log loss",
    "weighted_log_loss": "weighted log loss",
}
_LEFT_OUT = {
    "aged_pages": "pages that are too old",
    "test_pages": "pages of test queries",
    "test_feature_lines": "feature lines of test queries",
    "orphan_clicks": "clicks on nothing that was shown",
    "repeated_clicks": "repeated clicks",
    "views_left_out": "views of one item with no query",
}


def warning_lines(results: dict[str, Any]) -> Iterator[str]:
    if count := results["counts"].get("clicks_without_features"):
        most = results["without_features"][0]
        yield (
            f"Clicks on items that have no features, and so were not used: {count:,}. "
            f"The most are on {most['item']!r} for the query {most['query']!r}."
        )


def export_lines(results: dict[str, Any]) -> Iterator[str]:
    yield from _counts(results["counts"])
    what = "labels" if results["method"] == "sampling" else "pairs"
    yield f"Wrote {results['rows']:,} {what} by {results['method']} to {results['out']}"
    if ranking := results.get("ranking"):
        files = ", ".join(ranking["files"].values())
        yield f"Wrote {ranking['lines']:,} graded items in {ranking['groups']:,} groups to {files}"
        if number := ranking["relevance_feature"]:
            yield f"Feature {number} is relevance in the log's older half; the rest gave grades."


def comparison_lines(results: dict[str, Any]) -> Iterator[str]:
    counts, methods = results["counts"], results["methods"]
    yield from _counts(counts)
    yield f"Trained on {counts['feature_lines']:,} feature lines, {counts['judgments']:,} judged."
    rows = [["method", "clicked queries", "click weight", "validation NDCG@10", ""]]
    for name, method in methods.items():
        note = "chosen" * (name == results["best"])
        rows.append(
            [
                name,
                f"{method['click_queries']:,}",
                f"{method['click_weight']:g}",
                _number(method["validation_ndcg"]),
                note if method["trained"] else "nothing to learn from: it ties all items",
            ]
        )
    yield from ("", *aligned(rows), "")
    if not results["test"]["judgments"]:
        yield "There are no test judgments to compare the methods on."
        return
    yield "Changes are from editorial, with a 95% interval. A lower log loss is better."
    yield from _table("All", results["test"] | {"methods": methods})
    for field, groups in results["by"].items():
        for value, group in groups.items():
            if group["judgments"]:
                yield from _table(f"{field} = {value}", group)


def _counts(counts: dict[str, int]) -> Iterator[str]:
    yield f"Read {counts['pages']:,} pages with {counts['clicks']:,} clicks."
    for name, words in _LEFT_OUT.items():
        if counts.get(name):
            yield f"Left out {words}: {counts[name]:,}"


def _table(title: str, group: dict[str, Any]) -> Iterator[str]:
    rows = [["", *group["methods"]]]
    for metric, name in _TITLES.items():
        methods = list(group["methods"].values())
        if any(method[metric] is not None for method in methods):
            rows.append([name, *(_number(method[metric]) for method in methods)])
            rows.append(["", "", *(_change(method, metric) for method in methods[1:])])
    yield from ("", f"{title}: {group['queries']:,} test queries", *aligned(rows))


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def _change(method: dict[str, Any], metric: str) -> str:
    change, interval = method["change"][metric], method["interval"][metric]
    if change is None:
        return ""
    return f"{change:+.3f}" + (" [{:+.3f}, {:+.3f}]".format(*interval) if interval else "")
