"""Figures of the segments, from the payloads of the segments and stats topics."""

import math
import textwrap
from typing import Any

from clicktide.reports.plots import (
    GREY,
    Figure,
    color_of,
    figure,
    label,
    named_axis,
    named_rows,
)

Segment = dict[str, Any]

_DAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"
_MOST_TASTES = 14
_FEWEST_VIEWS = 60  # in three hours, for their shares to be drawn
# See-through in the middle, for light and dark pages alike.
_COLD_TO_HOT = [[0, "rgb(47,111,222)"], [0.5, "rgba(140,145,155,0.12)"], [1, "rgb(224,89,42)"]]


def segment_figures(
    segments: dict[str, Any] | None, stats: dict[str, Any] | None
) -> dict[str, Figure | None]:
    """By name: shares, demographics, tastes and week. Each is None if it has nothing to show."""
    found = segments["segments"] if segments else []
    if not segments or not found:
        return dict.fromkeys(("shares", "demographics", "tastes", "week"))
    return {
        "shares": shares(found),
        "demographics": demographics(found, segments.get("groups", [])),
        "tastes": tastes(found),
        "week": week(found, stats["traffic"] if stats else []),
    }


def shares(segments: list[Segment]) -> Figure:
    values = [each["share"] for each in segments]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": list(range(len(segments))),
        "marker": {"color": [color_of(each["id"]) for each in segments], "cornerradius": 4},
        "texttemplate": "%{x:.0%}",
        "textposition": "outside",
        "cliponaxis": False,
        "hovertext": [label(each["description"], 120) for each in segments],
        "hoverinfo": "text",
    }
    xaxis = {"visible": False, "range": [0, 1.2 * max(values)]}
    return figure([bars], height=20 + 36 * len(segments), xaxis=xaxis, yaxis=_rows(segments))


def demographics(segments: list[Segment], groups: list[str]) -> Figure | None:
    """A Hinton diagram: a square's area is the share of its group that is in its segment."""
    groups = [name for name in groups if any(each["groups"].get(name) for each in segments)]
    if len(groups) < 2:
        return None
    squares = []
    for row, segment in enumerate(segments):
        parts = [segment["groups"].get(name) or 0 for name in groups]
        sides = [0.95 * math.sqrt(part) for part in parts]
        squares.append(
            {
                "type": "bar",  # unlike markers, bars shrink with the page
                "x": list(range(len(groups))),
                "y": sides,
                "width": sides,
                "base": [row - side / 2 for side in sides],
                "marker": {"color": color_of(segment["id"]), "line": {"width": 0}},
                "hovertext": [
                    f"{part:.0%} of {label(name)} are in {label(segment['name'])}"
                    for name, part in zip(groups, parts, strict=True)
                ],
                "hoverinfo": "text",
            }
        )
    hinton = _grid(squares, segments, groups)
    hinton["layout"]["barmode"] = "overlay"
    hinton["layout"]["xaxis"]["constrain"] = "domain"
    hinton["layout"]["yaxis"] |= {"scaleanchor": "x", "constrain": "domain"}
    return hinton


def tastes(segments: list[Segment]) -> Figure | None:
    """A heat map of the item features on which the segments differ most."""
    strength: dict[str, float] = {}
    for segment in segments:
        for name, taste in segment.get("tastes", {}).items():
            strength[name] = max(strength.get(name, 0), abs(taste))
    names = sorted(strength, key=lambda name: -strength[name])[:_MOST_TASTES]
    if len(segments) < 2 or not names or not strength[names[0]]:
        return None
    columns = {name: [each["tastes"].get(name, 0) for each in segments] for name in names}
    # Each segment's favourites stand together, which makes a diagonal.
    names.sort(key=lambda name: (columns[name].index(max(columns[name])), -max(columns[name])))
    reach = max(*strength.values(), 0.2)  # so that faint tastes look faint
    cells = {
        "type": "heatmap",
        "z": [[columns[name][row] for name in names] for row in range(len(segments))],
        "zmin": -reach,
        "zmax": reach,
        "colorscale": _COLD_TO_HOT,
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        "hovertext": [
            [
                f"{label(each['name'])}, {label(name)}: odds of a click "
                f"{math.expm1(columns[name][row]):+.0%}"
                for name in names
            ]
            for row, each in enumerate(segments)
        ],
        "hoverinfo": "text",
    }
    if len({name.partition("=")[0] for name in names}) == 1:
        names = [name.partition("=")[2] or name for name in names]
    return _grid([cells], segments, names)


def week(segments: list[Segment], traffic: list[dict[str, Any]]) -> Figure | None:
    """Each segment's share of views by hour of the week, smoothed over three hours."""
    counts = {each["segment"]: each.get("views_by_hour") for each in traffic}
    views = [(each, hours) for each in segments if (hours := counts.get(each["id"]))]
    totals = [sum(hour) for hour in zip(*(hours for _, hours in views), strict=True)]
    drawn = [at for at, total in enumerate(totals) if total and _near(totals, at) >= _FEWEST_VIEWS]
    if len(views) < 2 or len(drawn) < 2:
        return None
    span = range(drawn[0], drawn[-1] + 1)
    lines = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": label(segment["name"]),
            "x": [f"{_DAYS[at // 24]} {at % 24:02}:00" for at in span],
            "y": [_near(hours, at) / _near(totals, at) if at in drawn else None for at in span],
            "line": {"color": color_of(segment["id"]), "width": 2, "shape": "spline"},
            "hovertemplate": "%{y:.0%}",
        }
        for segment, hours in views
    ]
    step = 24 if len(span) > 48 else 6
    ticks = [at for at in span if at % step == 0]
    xaxis = {
        "type": "category",
        "ticklabelstandoff": 8,
        "tickvals": [at - span[0] for at in ticks],
        "ticktext": [f"{at % 24:02}:00" if at % 24 else _DAYS[at // 24] for at in ticks],
    }
    yaxis = {"tickformat": ".0%", "rangemode": "tozero", "zeroline": False, "ticklabelstandoff": 8}
    hover = {"bgcolor": "#fff", "font": {"color": GREY}}
    return figure(
        lines, xaxis=xaxis, yaxis=yaxis, showlegend=True, hovermode="x unified", hoverlabel=hover
    )


def _near(hours: list[float], at: int) -> float:
    return hours[at - 1] + hours[at] + hours[(at + 1) % len(hours)]


def _rows(segments: list[Segment]) -> dict[str, Any]:
    """With each name on up to two lines, to leave the figure room."""
    names = [each["name"] for each in segments]
    lines = (textwrap.wrap(name, 18) for name in names)
    ticks = [
        "<br>".join(label(part, 18) for part in (*each[:1], " ".join(each[1:])) if part)
        for each in lines
    ]
    return named_rows(names) | {"ticktext": ticks, "tickfont": {"size": 12}}


def _grid(data: list[dict[str, Any]], segments: list[Segment], names: list[str]) -> Figure:
    xaxis = named_axis(names, 20) | {"tickangle": -45}
    return figure(data, height=120 + 40 * len(segments), xaxis=xaxis, yaxis=_rows(segments))
