"""An HTML page in one file, which asks nothing of the network.

    page("Report", "Last week", section("Lift", paragraph("It rose."), plot(figure)))

Every `str` is shown as text. Markup is `Html`, which only these functions make.
"""

import base64
import hashlib
import html
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Literal

import msgspec

from clicktide.reports.plots import Figure

_DRAW = """
for (const node of document.querySelectorAll("[data-figure]")) {
  const {data, layout} = JSON.parse(node.dataset.figure);
  Plotly.newPlot(node, data, layout, {displayModeBar: false, responsive: true});
}
"""


class Html(str):
    """Markup, in which all text has been escaped."""


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. In an attribute's name, `_` is `-`, and `class_` is `class`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(value)}"'
        for key, value in attributes.items()
    )
    inner = "".join(each if isinstance(each, Html) else html.escape(each) for each in children)
    return Html(f"<{name}{pairs}>{inner}</{name}>")


def paragraph(*text: str) -> Html:
    return tag("p", *text)


def section(title: str, *blocks: Html) -> Html:
    return tag("section", tag("h2", title), *blocks)


def columns(*sections: Html) -> Html:
    """Side by side, where there is room."""
    return tag("div", *sections, class_="columns")


def callout(headline: str, text: str, tone: Literal["good", "bad", "plain"] = "plain") -> Html:
    return tag("section", tag("h2", headline), paragraph(text), class_=f"callout {tone}")


def tiles(values: dict[str, str]) -> Html:
    """Headline numbers, by their captions."""
    each = (tag("div", tag("b", value), caption) for caption, value in values.items())
    return tag("div", *each, class_="tiles")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def plot(figure: Figure | None, empty: str = "Nothing to show yet.") -> Html:
    """Users' text in the figure must have been through `plots.label`."""
    if figure is None:
        return tag("p", empty, class_="empty")
    return tag("div", data_figure=msgspec.json.encode(figure).decode())


def plotly_script() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def page(title: str, subtitle: str, *blocks: Html) -> str:
    scripts = plotly_script(), _DRAW
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {allowed}"
    head = Html(
        '<meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    )
    style = Html((files("clicktide.reports") / "page.css").read_text("utf-8"))
    header = tag("header", tag("span", "Clicktide"), tag("h1", title), paragraph(subtitle))
    return "<!doctype html>" + tag(
        "html",
        tag("head", head, tag("title", title), tag("style", style)),
        tag("body", tag("main", header, *blocks), *(tag("script", Html(s)) for s in scripts)),
        lang="en",
    )
