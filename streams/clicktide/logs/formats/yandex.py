"""The Yandex relevance prediction challenge: `SESSION TIME Q QUERY REGION URL...`, then clicks.

TIME counts from the session's start in unstated units, and sessions have no date. So a session
starts as many seconds into 2001 as its first line's number, and TIME is taken as milliseconds:
the file's order is kept, and no click falls out of its window.
"""

import re

import polars as pl

from clicktide.logs.faults import Fault
from clicktide.logs.formats.lines import (
    LINE_NUMBER,
    WORD,
    Chunks,
    Converted,
    json_event,
    json_list,
    matching,
    quoted,
)

LINE = re.compile(rb"\S+[ \t]+\d+[ \t]+Q([ \t]+\S+){3}")
START = 978_307_200_000
LONGEST_SESSION = 100_000  # lines; a longer one is cut in two
_ID = WORD.replace("[^", "[^,")  # the personalized search challenge's URL,DOMAIN is another format
_PATTERN = rf"^{_ID}\s+[0-9]{{1,12}}\s+(Q(\s+{_ID}){{3,}}|C\s+{_ID})$"
_FORM = "SESSION TIME Q QUERY REGION URL... or SESSION TIME C URL"


def convert(chunks: Chunks, label: str) -> Converted:
    waiting = None  # the last session of a chunk may go on in the next
    for lines, origins in chunks:
        frame, faults = matching(lines, origins, _PATTERN, _FORM)
        word = pl.col("words").list
        frame = frame.with_columns(words=pl.col("text").str.extract_all(r"\S+")).select(
            "origin",
            session=word.get(0),
            time=word.get(1).cast(pl.Int64),
            is_page=word.get(2) == "Q",
            subject=word.get(3),  # the query, or the clicked URL
            region=word.get(4, null_on_oob=True),
            urls=word.slice(5),
        )
        frame = frame if waiting is None else pl.concat([waiting, frame])
        last = pl.col("session") == pl.col("session").last()
        waits = last & (last.sum() < LONGEST_SESSION)
        waiting = frame.filter(waits)
        yield _records(frame.filter(~waits), label, faults)
    if waiting is not None:
        yield _records(waiting, label, [])


def _records(
    frame: pl.DataFrame, label: str, faults: list[Fault]
) -> tuple[pl.DataFrame, list[Fault]]:
    frame = frame.with_columns(line=LINE_NUMBER).with_columns(
        ts=START + 1000 * pl.col("line").min().over("session") + pl.col("time")
    )
    pages, clicks = frame.filter("is_page"), frame.filter(~pl.col("is_page"))
    # A click belongs to its session's latest page that shows the URL, or else to the latest page.
    shown = pages.select("session", "line", page="line", subject="urls").explode("subject")
    for candidates, by in (
        (shown, ["session", "subject"]),
        (pages.select("session", "line", latest="line"), ["session"]),
    ):
        clicks = clicks.join_asof(candidates, on="line", by=by, check_sortedness=False)
    stray = clicks.filter(pl.col("latest").is_null())["origin"]
    faults = faults + [
        Fault(origin, "the click follows no query of its session") for origin in stray
    ]

    shared = {"ts": pl.col("ts"), "id": quoted(f"{label}:", pl.col("line"))}
    shared["user"] = quoted(pl.col("session"))
    query = quoted(pl.col("subject"), "_", pl.col("region"))
    view = quoted(f"{label}:", pl.coalesce("page", "latest"))
    records = [
        pages.select(
            "origin", json_event("view", **shared, query=query, items=json_list(pl.col("urls")))
        ),
        clicks.drop_nulls("latest").select(
            "origin", json_event("click", **shared, view=view, item=quoted(pl.col("subject")))
        ),
    ]
    return pl.concat(records).sort("origin"), faults
