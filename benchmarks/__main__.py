"""Clicktide beside its peers, on the same events in one run: make bench"""

import json
import subprocess
import sys

from rich.console import Console
from rich.table import Table


def run(*arguments):
    """Each in a process of its own, whose memory the next does not inherit."""
    output = subprocess.check_output([sys.executable, "-m", *arguments], text=True)
    print(arguments[0], output, end="")
    return json.loads(output)


worker, replay = run("benchmarks.worker"), run("benchmarks.replay")
growth, paper = run("benchmarks.scaling"), run("benchmarks.scaling", "--paper")

table = Table("what", "figure")
for what, ratio in {
    "worker against Pathway": worker["worker"] / worker["pathway"],
    "worker against Quix Streams": worker["worker"] / worker["quix"],
    "worker against Quix Streams with no state store": worker["worker"]
    / worker["quix_without_state"],
    "worker against plain Faust": worker["worker"] / worker["plain_faust"],
    "replay of Parquet against Vowpal Wabbit's cache": replay["vw_cache"]
    / replay["replay_parquet"],
    "replay of JSON Lines against its text": replay["vw_text"] / replay["replay_jsonl"],
    "cost with 2 workers and 8 shards": worker["worker"] / worker["2_workers_8_shards"],
    **{f"cost at ten times the {name}": growth[name] for name in ("events", "users", "items")},
}.items():
    table.add_row(what, f"{ratio:.2f}×")
table.add_row("memory at the paper's scale", f"{paper['megabytes'] / 1000:.1f} GB")
Console().print(table)
