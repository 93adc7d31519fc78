"""What an event costs replay at ten times the events, users or items, and at the paper's scale.

    python -m benchmarks.scaling [--views N] [--paper]

Each log has the paper's dimensions. The cost of starting, which is that of a log of 1,000 views,
is taken off, since it would flatter the larger logs.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.processes import CLICKTIDE, cost_of, simulate

PAPER = {"views": 36_500_000, "users": 5_300_000}  # with clicks 38M events, and 4.6M of them come


def replay(**options):
    """The cost, and how many views, clicks and users there were."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.parquet")
        cost = cost_of(*CLICKTIDE, "replay", *simulate(log, world="paper", **options))
        clicks = sum(
            each[0].sum().as_py() for each in pq.ParquetFile(log).iter_batches(columns=["clicked"])
        )
        users = pq.read_metadata(log.with_stem("log-users")).num_rows
    return cost, {"views": options["views"], "clicks": clicks, "users": users}


def growth(views):
    start = min(replay(views=1000)[0].cpu for _ in range(2))
    base = {"views": views, "users": views // 40, "pool": 20}
    costs = {}
    for name, option in {
        "base": None,
        "events": "views",
        "users": "users",
        "items": "pool",
    }.items():
        cost, counts = replay(**base | ({option: 10 * base[option]} if option else {}))
        costs[name] = (cost.cpu - start) / sum(counts.values())
    ratios = {name: round(cost / costs["base"], 2) for name, cost in costs.items()}
    return ratios | {"base": f"{costs['base'] * 1e6:.2f} us"}


def paper_scale():
    cost, counts = replay(**PAPER)
    return {**counts, "cpu_seconds": round(cost.cpu), "megabytes": round(cost.megabytes)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--views", type=int, default=1_000_000)
    parser.add_argument("--paper", action="store_true")
    options = parser.parse_args()
    print(json.dumps(paper_scale() if options.paper else growth(options.views)))


if __name__ == "__main__":
    main()
