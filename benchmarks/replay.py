"""`clicktide replay`, the whole pipeline, against Vowpal Wabbit only learning the same crosses.

    python -m benchmarks.replay [--views N] [--repeats N]

The log has the paper's dimensions. Vowpal Wabbit is given each view already joined to its click
and its features, with integers for names, which it need not hash, and the smallest table that has
room for the crosses. All figures are the least CPU seconds of a whole process, start-up included.
"""

import argparse
import json
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.peers import python_with
from benchmarks.processes import CLICKTIDE, cost_of, simulate

# Its two threads spend up to three times the CPU on waking each other, unless they take long
# turns on one core.
VW = """
import os, sys, vowpalwabbit
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
vowpalwabbit.Workspace(arg_list=sys.argv[1:]).finish()
"""
VW_OPTIONS = "--quiet -q ui --ftrl --loss_function logistic -b 18 --example_queue_limit 1024"


def feature_numbers(table, key, fields):
    """For each id, its features as numbers between spaces."""
    words = pl.concat(
        table.select(key, word=pl.concat_list(field))
        .explode("word")
        .drop_nulls()
        .with_columns(word=field + pl.col("word").cast(pl.String))
        for field in fields
    )
    numbered = words.with_columns(pl.col("word").rank("dense").cast(pl.String))
    return numbered.group_by(key).agg(pl.col("word").str.join(" ").alias(f"{key}_words"))


def write_vw_text(log, path):
    users = pl.read_parquet(log.with_stem(f"{log.stem}-users")).with_columns(pl.col("age") // 7)
    items = pl.read_parquet(log.with_stem(f"{log.stem}-items"))
    label = pl.col("clicked").cast(pl.Int8) * 2 - 1
    lines = (
        pl.scan_parquet(log)
        .join(
            feature_numbers(users, "user", users.columns[1:]).lazy(), "user", maintain_order="left"
        )
        .join(
            feature_numbers(items, "item", ["topic", "tag"]).lazy(), "item", maintain_order="left"
        )
        .select(pl.format("{} |u {} |i {}", label, "user_words", "item_words"))
    )
    lines.sink_csv(path, include_header=False, quote_style="never")


def measure(views, repeats):
    def least(*command):
        return min(cost_of(*command).cpu for _ in range(repeats))

    with tempfile.TemporaryDirectory() as name:
        table, lines, text, cache = (
            Path(name, file) for file in ("log.parquet", "log.jsonl", "vw.txt", "vw.cache")
        )
        logs = [simulate(path, world="paper", views=views) for path in (table, lines)]
        write_vw_text(table, text)
        vw = python_with("vowpalwabbit"), "-c", VW, *VW_OPTIONS.split(), "-d", text
        cost_of(*vw, "--cache_file", cache)
        for path in (table, lines):  # so that the kernels are compiled
            cost_of(*CLICKTIDE, "replay", *simulate(path.with_stem("small"), views=20_000))
        seconds = {
            "replay_parquet": least(*CLICKTIDE, "replay", *logs[0]),
            "vw_cache": least(*vw, "--cache_file", cache),
            "replay_jsonl": least(*CLICKTIDE, "replay", *logs[1]),
            "vw_text": least(*vw),
        }
    return {"views": views, **{name: round(value, 2) for name, value in seconds.items()}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--views", type=int, default=8_000_000)
    parser.add_argument("--repeats", type=int, default=1)
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
