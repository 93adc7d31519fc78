"""What all Plotly figures share. A figure is a plain dict of JSON values."""

import html
from typing import Any

Figure = dict[str, Any]

# Ten hues that readers with the common colour blindnesses can mostly tell apart, then their shades.
COLORS = (
    *("#2f6fde", "#e8833a", "#1fa187", "#d1495b", "#8a63d2"),
    *("#c9a227", "#4bb3d9", "#e07bb5", "#6b8e23", "#8c6d5a"),
    *("#173f86", "#9c4d12", "#0d5e4e", "#851f2e", "#4f3191"),
    *("#7a6110", "#1e6c8a", "#9c3872", "#3c520f", "#4f3b2f"),
)
GREY, GRID = "#7b8494", "rgba(123,132,148,0.2)"  # legible on light and dark pages


def color_of(number: int) -> str:
    return COLORS[number % len(COLORS)]


def label(text: str, longest: int = 40) -> str:
    """Users' text for Plotly, which reads tags and entities in every label, and %{} in some."""
    short = text if len(text) <= longest else text[: longest - 1] + "…"
    return html.escape(short, quote=False).replace("%{", "%&#123;")


def figure(data: list[dict[str, Any]], *, height: int = 320, **layout: Any) -> Figure:
    """A figure in the house style. `xaxis` and `yaxis` are merged with the style's own."""
    axis = {"automargin": True, "fixedrange": True, "gridcolor": GRID, "zerolinecolor": GREY}
    style = {
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "Inter, system-ui, sans-serif", "size": 13, "color": GREY},
        "colorway": list(COLORS),
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    }
    axes = {name: axis | layout.get(name, {}) for name in ("xaxis", "yaxis")}
    return {"data": data, "layout": style | layout | axes}


def named_axis(names: list[str], longest: int = 40) -> dict[str, Any]:
    """An axis with a name at 0, 1, ...: as categories, two names that look alike would merge."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [label(name, longest) for name in names],
        "ticklabelstandoff": 6,
        "range": [-0.5, len(names) - 0.5],
        "ticks": "",
        "showgrid": False,
        "zeroline": False,
    }


def named_rows(names: list[str], longest: int = 40) -> dict[str, Any]:
    """A `named_axis` that reads from the top down."""
    return named_axis(names, longest) | {"range": [len(names) - 0.5, -0.5]}
