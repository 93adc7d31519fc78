"""The Yahoo Today Module logs: `TS ITEM CLICK |user FEATURES |ITEM FEATURES |ITEM ...`.

The first edition's features are `2:0.08`; the later one lists those that are on, and writes
`id-ITEM`. Feature 1 is the constant. The listed items are the pool, served uniformly at random.
"""

import re

import polars as pl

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

LINE = re.compile(rb"\s*\d+\s+\S+\s+[01]\s*\|\s*user\b")
CLICK_DELAY = 3  # seconds
_FEATURES = r"(\s+[0-9]{1,9}(:-?([0-9]{1,20}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?)?)*\s*"
_PATTERN = rf"^[0-9]{{1,10}}\s+{WORD}\s+[01]\s*\|\s*user{_FEATURES}(\|\s*{WORD}{_FEATURES})*$"
_FORM = "TS ITEM CLICK |user FEATURES |ITEM FEATURES ..."


def convert(chunks: Chunks, label: str) -> Converted:
    for lines, origins in chunks:
        frame, faults = matching(lines, origins, _PATTERN, _FORM)
        part, word = pl.col("text").str.split("|").list, pl.col("start").list
        frame = frame.select(
            "origin",
            start=part.get(0).str.extract_all(r"\S+"),
            user=part.get(1),
            listed=part.slice(2),
        ).with_columns(ts=word.get(0).cast(pl.Int64), item=_id(word.get(1)), hit=word.get(2) == "1")

        # Each line repeats its pool, so each distinct entry is worked on once.
        entries = frame.select("origin", "ts", "listed").explode("listed").drop_nulls()
        distinct = entries.unique("listed", keep="first", maintain_order=True).with_columns(
            item=_id(pl.col("listed").str.extract(r"\S+", 0))
        )
        pools = (
            entries.join(distinct.select("listed", "item"), on="listed", maintain_order="left")
            .group_by("origin")
            .agg(pool="item")
        )
        frame = frame.join(pools, on="origin", how="left")

        ts, item, size = pl.col("ts"), quoted(pl.col("item")), pl.col("pool").list.len()
        view = json_event(
            "view",
            ts=ts,
            id=(view_id := quoted(f"{label}:", LINE_NUMBER)),
            item=item,
            bucket=quoted("random"),
            propensity=1 / size,
            pool=json_list(pl.col("pool")),
            features=pl.lit(_features(frame["user"])),
        )
        click_id = quoted(f"{label}:", LINE_NUMBER, "#1")
        click = json_event("click", ts=ts + CLICK_DELAY, id=click_id, view=view_id, item=item)
        distinct = distinct.with_columns(features=_features(distinct["listed"]))
        described = json_event(
            "item", ts=ts, item=item, features_only=pl.lit(True), features=pl.col("features")
        )
        records = [
            distinct.drop_nulls("features").select("origin", described),
            frame.select("origin", view),
            frame.filter("hit").select("origin", click),
        ]
        yield pl.concat(records).sort("origin", maintain_order=True), faults


def _id(word: pl.Expr) -> pl.Expr:
    return word.str.strip_prefix("id-")


def _features(parts: pl.Series) -> pl.Series:
    """`2:0.08` is the number `f2`, and a bare `9` an entry of the list `f`. Null for none."""
    tokens = parts.str.extract_all(r"\S+").list.slice(1).alias("token").to_frame().with_row_index()
    pair = pl.col("token").str.split_exact(":", 1).struct.rename_fields(["number", "amount"])
    number, amount = pl.col("number"), pl.col("amount")
    member = '"f' + number + '":' + amount.cast(pl.Float64).cast(pl.String)
    lists = (
        tokens.explode("token")
        .select("index", pair.struct.unnest())
        .filter(number != "1")
        .with_columns(member=member, flag=pl.when(amount.is_null()).then(number))
        .group_by("index")
        .agg(pl.col("member", "flag").drop_nulls())
    )
    members, flags = pl.col("member"), pl.col("flag")
    inner = pl.concat_str(
        pl.when(members.list.len() > 0).then(members.list.join(",")),
        pl.when(flags.list.len() > 0).then('"f":' + json_list(flags)),
        separator=",",
        ignore_nulls=True,
    )
    objects = lists.select("index", features="{" + inner + "}")
    return tokens.join(objects, on="index", how="left", maintain_order="left")["features"]
