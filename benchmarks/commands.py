"""Every command that reads files, and the Python API, on logs of very different shapes.

    python -m benchmarks.commands [--views 1000000] [SHAPE]...

Each figure is the CPU seconds of a whole process, on a log of 20,000 views and on a large one.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.processes import CLICKTIDE, cost_of, simulate

API = "import sys, clicktide, polars; clicktide.replay(polars.read_parquet(sys.argv[1])).rank()"


def one_active_user(views, _users):
    return views.with_columns(
        user=pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("robot")).otherwise("user")
    )


def long_pages(views, _users):
    """The same number of rows, as search pages of 100."""
    number = pl.int_range(pl.len())
    return views.select(
        ts=pl.col("ts").gather(number // 100 * 100),
        page=number // 100,
        position=number % 100 + 1,
        query=number // 100 % 50,
        item=(number * 7 + number // 100) % 300,
        clicked=pl.col("clicked") * (number % 100 < 30),
    )


def features_on_views(views, users):
    return views.join(users.rename({"behavior": "user_behavior"}), "user", maintain_order="left")


# The simulator's options, and then any change to its table.
SHAPES = {
    "usual": ({}, None),
    "sparse": ({"days": 720, "pages": 0}, None),
    "one-active-user": ({"pages": 0}, one_active_user),
    "10000-items": ({"pool": 10_000, "pages": 0}, None),
    "long-pages": ({"pages": 0}, long_pages),
    "features-on-views": ({"world": "paper"}, features_on_views),
}


def measure(shape, views, folder):
    log, (options, change) = folder / "log.parquet", SHAPES[shape]
    arguments = simulate(log, views=views, **options)
    if change:
        tables = map(pl.read_parquet, (log, log.with_stem("log-users")))
        change(*tables).write_parquet(log)
    commands = {
        "validate": (*CLICKTIDE, "validate", *arguments),
        "replay": (*CLICKTIDE, "replay", *arguments),
        "api": (sys.executable, "-c", API, log),
    }
    if shape in ("usual", "long-pages"):
        commands["clickmodel"] = *CLICKTIDE, "clickmodel", log
        commands["preferences"] = *CLICKTIDE, "preferences", log, "--out", folder / "pairs.parquet"
    if shape == "usual":
        commands["simulate"] = *CLICKTIDE, "simulate", folder / "more.jsonl", f"--views={views}"
        commands["tune"] = *CLICKTIDE, "tune", *arguments, "--out", folder / f"{views}.toml"
    return {name: round(cost_of(*command).cpu, 1) for name, command in commands.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=SHAPES, help=", ".join(SHAPES))
    parser.add_argument("--views", type=int, default=1_000_000)
    options = parser.parse_args()
    print("--help", round(min(cost_of(*CLICKTIDE, "--help").wall for _ in range(5)), 2))
    for shape in options.shapes:
        for views in (20_000, options.views):
            with tempfile.TemporaryDirectory() as folder:
                print(shape, views, json.dumps(measure(shape, views, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
