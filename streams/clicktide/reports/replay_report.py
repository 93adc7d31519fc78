"""The page that `replay --report` writes."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any, Literal

from clicktide.reports import replay_tables as tables
from clicktide.reports.page import (
    Html,
    callout,
    columns,
    page,
    paragraph,
    plot,
    section,
    table,
    tag,
    tiles,
)
from clicktide.reports.plots import GREY, Figure, color_of, figure, named_rows
from clicktide.reports.segment_figures import segment_figures

_TONES: dict[str, Literal["good", "bad"]] = {"better": "good", "worse": "bad"}
_COLORS = {"better": "#1fa187", "worse": "#d1495b"}
_SCHEMES = {
    "emp": "the most popular item for everyone",
    "gender": "the best item for each gender",
    "age-gender": "the best for each age and gender",
    "tensor": "the best for each segment below",
    "soft": "a blend of the segments that a visitor is near",
    "personal": "the best for each visitor alone",
}
_LOGS_NAMED = 3


def replay_report(results: dict[str, Any], logs: list[str]) -> str:
    verdict = results["verdict"]
    return page(
        "Your audience, and what segments would earn",
        _subtitle(results, logs),
        callout(verdict["headline"], verdict["reason"], _TONES.get(verdict["kind"], "plain")),
        _totals(results),
        *_lift(results),
        *_segments(results),
        *_details(results),
    )


def _subtitle(results: dict[str, Any], logs: list[str]) -> str:
    names = ", ".join(PurePath(name).name for name in logs[:_LOGS_NAMED])
    if len(logs) > _LOGS_NAMED:
        names += f" and {len(logs) - _LOGS_NAMED} more"
    if results["as_of"] is None:
        return f"A replay of {names}"
    end = datetime.fromtimestamp(results["as_of"] / 1000, UTC)
    return f"A replay of {names}, up to {end.day} {end:%B %Y, %H:%M} UTC"


def _totals(results: dict[str, Any]) -> Html:
    counts, sizes = results["counts"], results["sizes"]
    values = {name: f"{counts[name]:,}" for name in ("views", "clicks")}
    values |= {name: f"{sizes[name]:,}" for name in ("users", "items") if sizes[name]}
    if (ctr := results["randomised"]["ctr"]) is not None:
        values["CTR of randomised views"] = f"{ctr:.2%}"
    return tiles(values)


def _lift(results: dict[str, Any]) -> Iterator[Html]:
    if not results["randomised"]["views"]:
        return
    schemes = results["schemes"]
    header, *rows = tables.off_policy_rows(schemes)
    meanings = "; ".join(f"{name} shows {_SCHEMES[name]}" for name in schemes)
    lifts = _lift_figure(schemes)
    yield section(
        "Lift by scheme" if lifts else "CTR by scheme",
        paragraph("Lines and brackets are 95% intervals, which allow for repeat visitors."),
        plot(lifts or _rate_figure(schemes), "No scheme's choice was ever shown."),
        table(header, rows),
        tag("small", f"{meanings}."),
    )


def _lift_figure(schemes: dict[str, Any]) -> Figure | None:
    return _intervals(schemes, "lift", "value", "+.1%", "more clicks than emp")


def _rate_figure(schemes: dict[str, Any]) -> Figure | None:
    return _intervals(schemes, "snips", "ctr", ".2%", "CTR of the scheme's choices")


def _intervals(
    schemes: dict[str, Any], estimate: str, middle: str, form: str, title: str
) -> Figure | None:
    known = {name: own for name, each in schemes.items() if (own := each["off_policy"])[estimate]}
    dots = []
    for row, own in enumerate(known.values()):
        value, low, high = (own[estimate][name] for name in (middle, "low", "high"))
        color = _COLORS.get(own["verdict"], GREY)
        bars = {"array": [high - value], "arrayminus": [value - low], "thickness": 3, "width": 0}
        dots.append(
            {
                "type": "scatter",
                "mode": "markers+text",
                "x": [value],
                "y": [row],
                "error_x": bars | {"color": color},
                "marker": {"size": 13, "color": color},
                "text": [f"<b>{value:{form}}</b>"],
                "textposition": "top center",
                "textfont": {"color": color},
                "cliponaxis": False,
                "hoverinfo": "skip",
            }
        )
    xaxis = {"tickformat": form.replace("%", "~%"), "rangemode": "tozero", "title": {"text": title}}
    yaxis = named_rows(list(known)) | {"range": [len(known) - 0.5, -0.7]}
    return figure(dots, height=80 + 48 * len(known), xaxis=xaxis, yaxis=yaxis) if dots else None


def _segments(results: dict[str, Any]) -> Iterator[Html]:
    segments = results["segments"]
    if len(segments) < 2:
        reason = "The log has too few clicks or features to tell visitors apart by taste."
        yield section("Who the segments are", paragraph(f"There are none yet. {reason}"))
        return
    figures = segment_figures(results, results)
    note = "Visitors are grouped by what they click. Each segment's share of visitors:"
    if not results["tastes_confirmed"]:
        note = (
            "These segments are provisional: clicks have not confirmed that their tastes differ, "
            "so what follows may be noise. Each segment's share of visitors:"
        )
    cards = tag("div", *(_card(results, segment) for segment in segments), class_="cards")
    yield section("Who the segments are", paragraph(note), plot(figures["shares"]), cards)
    yield columns(
        section(
            "What they like",
            paragraph("Orange is clicked more than by everyone, and blue less."),
            plot(figures["tastes"], "The items have no features to show tastes by."),
        ),
        section(
            "Age and gender",
            paragraph("A square's area is the share of that group who are in the segment."),
            plot(figures["demographics"], "The log gives no ages or genders."),
        ),
    )
    yield section(
        "When they come",
        paragraph(
            "Each segment's share of views by hour of the week, in UTC. "
            "A view counts for the segment that its visitor was in at the time."
        ),
        plot(figures["week"], "There are too few views in each hour to show a pattern."),
    )


def _card(results: dict[str, Any], segment: dict[str, Any]) -> Html:
    best = [
        tag("li", tables.item_name(item), " ", tag("small", f"{item['ctr']:.1%}"))
        for item in tables.best_items(results, segment["id"])[:3]
    ]
    who, _, likes = segment["description"].partition("; ")
    return tag(
        "article",
        tag("h3", tag("span", f"{segment['share']:.0%}"), segment["name"]),
        paragraph(tag("b", "Who "), who),
        *([paragraph(tag("b", "Likes "), likes)] if likes else []),
        *([tag("small", "Best at the end of the log, with CTR"), tag("ol", *best)] if best else []),
        style=f"--segment: {color_of(segment['id'])}",
    )


def _details(results: dict[str, Any]) -> Iterator[Html]:
    schemes, counts = results["schemes"], results["counts"]
    if schemes["emp"]["clicks"]:
        header, *rows = tables.portion_rows(schemes)
        caption = paragraph(tables.portion_caption(schemes))
        yield section("Click portions", caption, table(header, rows))
    names = [name.replace("_", " ") for name in counts]
    yield section("What was read", table(names, [[f"{count:,}" for count in counts.values()]]))
