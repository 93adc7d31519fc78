"""A comparison of click models as one HTML page."""

from clicktide.clickmodels.summary import Results, notes, order_text, score_table, split_text
from clicktide.reports.page import columns, page, paragraph, plot, section, table
from clicktide.reports.plots import Figure, color_of, figure
from clicktide_core.clickmodels.models import MODELS


def report_page(results: Results) -> str:
    models = results["models"]
    looks = {name: scores["examination"] for name, scores in models.items()}
    by_rank = {
        name: dict(enumerate(scores["perplexity_by_rank"], 1)) for name, scores in models.items()
    }
    return page(
        "Click models",
        split_text(results),
        section(
            f"{results['best']} predicts these clicks best",
            paragraph(
                "Perplexity is 1 for a perfect guess and 2 for a coin toss. The conditional form "
                "knows the clicks above each rank. Higher is better for the other scores."
            ),
            table(*score_table(results)),
        ),
        columns(
            section(
                "Examination",
                paragraph("Clicks at each rank, over those that its items would get at the top."),
                plot(_curves(looks, tickformat=".0%", rangemode="tozero")),
            ),
            section(
                "Perplexity by rank",
                paragraph("Knowing none of the page's clicks."),
                plot(_curves(by_rank)),
            ),
        ),
        section(
            "Jumps between clicks",
            paragraph(order_text(results)),
            plot(_jumps(results["click_order"]["jumps"]), "There are no jumps to show."),
        ),
        section("What was read", *map(paragraph, notes(results))),
    )


def _curves(curves: Results, **yaxis: str) -> Figure:
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": name,
            "x": [int(rank) for rank in curve],
            "y": list(curve.values()),
            "line": {"color": color_of(list(MODELS).index(name))},
        }
        for name, curve in curves.items()
    ]
    xaxis = {"title": {"text": "rank"}, "tickformat": "d"}
    return figure(traces, height=380, showlegend=True, xaxis=xaxis, yaxis=yaxis)


def _jumps(jumps: dict[str, int]) -> Figure | None:
    if not jumps:
        return None
    bars = []
    for name, upward in (("down the page", False), ("back up", True)):
        chosen = {int(size): count for size, count in jumps.items() if (int(size) > 0) == upward}
        bars.append({"type": "bar", "name": name, "x": list(chosen), "y": list(chosen.values())})
    xaxis = {"title": {"text": "earlier rank minus later rank"}, "zeroline": False}
    return figure(bars, showlegend=True, barmode="overlay", xaxis=xaxis)
