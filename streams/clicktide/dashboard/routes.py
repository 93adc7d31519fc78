"""The page's files and its export, and the records that only it needs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from aiohttp import web
from aiohttp.typedefs import Handler

from clicktide.dashboard.moments import Moments
from clicktide.outputs.tables import formula_safe as as_text
from clicktide.outputs.topics import SEGMENTS_KEY, STATS_KEY
from clicktide.reports.plots import COLORS
from clicktide.reports.segment_figures import segment_figures
from clicktide.serve.context import SERVICE
from clicktide.serve.feed import Feed

MOMENTS = web.AppKey("moments", Moments)

_STATIC = Path(__file__).with_name("static")
# Some systems' own tables call a script plain text, which a browser will not run.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FIGURES_EVERY = 5  # seconds
_STORY_COLUMNS = {
    **{"scheme": pl.String, "segment": pl.Int64, "name": pl.String, "rank": pl.Int64},
    **dict.fromkeys(("item", "title"), pl.String),
    **dict.fromkeys(("ctr", "low", "high"), pl.Float64),
    "as_of": pl.Int64,
}


def add_dashboard(app: web.Application) -> None:
    paths = {
        "/": _STATIC / "index.html",
        "/dashboard/plotly.js": Path(str(files("plotly") / "package_data" / "plotly.min.js")),
        **{
            f"/static/{path.relative_to(_STATIC).as_posix()}": path
            for path in _STATIC.rglob("*")
            if path.suffix in _TYPES
        },
    }
    app.add_routes(web.get(route, _file(path)) for route, path in paths.items())
    app.router.add_get("/dashboard/stories.csv", _stories_csv)
    app[MOMENTS] = Moments(app[SERVICE].feed)
    app.cleanup_ctx.append(_background)


def _file(path: Path) -> Handler:
    headers = {"Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8", "Cache-Control": "no-cache"}

    async def send(_: web.Request) -> web.StreamResponse:
        return web.FileResponse(path, headers=headers)

    return send


async def _stories_csv(request: web.Request) -> web.Response:
    records = _current(request.app[SERVICE].feed, "ctr").values()
    rows = [
        record | story | {"rank": rank}
        for record in sorted(records, key=lambda each: (each["scheme"], each["segment"]))
        for rank, story in enumerate(record["items"], 1)
    ]
    frame = pl.DataFrame(rows, _STORY_COLUMNS).with_columns(
        as_text(pl.col(pl.String)), pl.col("as_of").cast(pl.Datetime("ms", "UTC"))
    )
    return web.Response(
        text=frame.write_csv(include_bom=True, float_precision=6, datetime_format="%FT%TZ"),
        content_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="top-stories.csv"'},
    )


def _current(feed: Feed, topic: str) -> dict[str, Any]:
    return {key: msgspec.json.decode(value) for key, value in feed.current(topic).items()}


async def _background(app: web.Application) -> AsyncIterator[None]:
    task = asyncio.create_task(_keep_current(app))
    yield
    task.cancel()


async def _keep_current(app: web.Application) -> None:
    service, waited = app[SERVICE], 0
    service.feed.put("figures", "colors", msgspec.json.encode(COLORS))
    while True:
        await asyncio.sleep(1)
        if not (learner := service.backend.learner):
            continue
        try:
            app[MOMENTS].observe(learner)
            if waited % _FIGURES_EVERY == 0:
                _put_figures(service.feed)
        except Exception:  # ranking matters more than a chart
            logging.getLogger(__name__).exception("the dashboard could not be updated")
        waited += 1


def _put_figures(feed: Feed) -> None:
    segments = _current(feed, "segments").get(SEGMENTS_KEY)
    before = feed.current("figures")
    for name, figure in segment_figures(segments, _current(feed, "stats").get(STATS_KEY)).items():
        if (value := msgspec.json.encode(figure) if figure else None) != before.get(name):
            feed.put("figures", name, value)
