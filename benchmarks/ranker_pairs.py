"""CPU time and memory of pairs from a search log, against those of reading it.

    python -m benchmarks.ranker_pairs [--pages 1000000] [--queries 100000] [--format jsonl]

Queries follow a Zipf law and have 30 items each, of which a page shows 10 in a noisy order.
Each method is timed from the pages in memory to a written Parquet file, its click model included.
"""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl

from clicktide.clickmodels.loading import load_pages
from clicktide.logs import Log
from clicktide.outputs.tables import TableWriter
from clicktide.ranker.export import SCHEMAS, Export
from clicktide.settings import Settings

ITEMS, SHOWN, AT_ONCE = 30, 10, 100_000


def views(pages, queries):
    rng = np.random.default_rng(0)
    appeal = rng.beta(1.2, 2, (queries, ITEMS))
    popularity = 1 / np.arange(1, queries + 1)
    for first in range(0, pages, AT_ONCE):
        size = min(AT_ONCE, pages - first)
        query = rng.choice(queries, size, p=popularity / popularity.sum())
        guess = np.arange(ITEMS) + 3 * rng.normal(size=(size, ITEMS))
        shown = np.argsort(guess)[:, :SHOWN]
        chance = appeal[query[:, None], shown] / np.arange(1, SHOWN + 1)
        items = query[:, None] * ITEMS + shown
        clicked = np.where(rng.random(shown.shape) < chance, items, -1)
        number = first + np.arange(size)
        frame = pl.DataFrame({"id": number, "query": query, "items": items, "clicked": clicked})
        yield frame.select(
            ts=1_700_000_000_000 + 100 * pl.col("id"),
            id=pl.format("v{}", "id"),
            query=pl.format("query {}", "query"),
            items=pl.col("items").cast(pl.List(pl.String)),
            clicked=pl.col("clicked")
            .arr.to_list()
            .list.filter(pl.element() >= 0)
            .cast(pl.List(pl.String)),
        )


def write_log(path, pages, queries):
    if path.suffix == ".parquet":
        pl.concat(views(pages, queries)).write_parquet(path)
        return
    with path.open("wb") as file:
        for frame in views(pages, queries):
            frame.drop("clicked").with_columns(type=pl.lit("view")).write_ndjson(file)
            clicks = frame.select("ts", view="id", item="clicked").explode("item").drop_nulls()
            times = pl.col("ts") + 1000 + pl.int_range(pl.len()).over("view")
            clicks.with_columns(ts=times, type=pl.lit("click")).write_ndjson(file)


def export(pages, method, out):
    made = Export(pages, None, method, Settings())
    with TableWriter(out, SCHEMAS[method]) as table:
        for frame in made.frames():
            table.write(frame)
    return made.rows


def measure(folder, size, queries, format, show):
    path, out = folder / f"log.{format}", folder / "pairs.parquet"
    write_log(path, size, queries)
    start = time.process_time()
    pages, counts = load_pages(Log(path, Settings().input), Settings())
    reading = time.process_time() - start
    show(f"{size:,} pages, {counts['clicks']:,} clicks: read in {reading:.2f} CPU s")
    for method in SCHEMAS:
        tracemalloc.start()
        start = time.process_time()
        rows = export(pages, method, out)
        spent, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cost = f"{spent:6.2f} s, {spent / reading:.2f} × reading, {peak / 1e6:5.0f} MB of arrays"
        show(f"  {method:<10}{rows:>11,} rows {cost}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--format", choices=["jsonl", "parquet"], default="jsonl")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), 2000, 100, args.format, lambda line: None)  # loads the kernels
        for part in (4, 1):
            queries = max(args.queries // part, 1)
            measure(Path(folder), args.pages // part, queries, args.format, print)


if __name__ == "__main__":
    main()
