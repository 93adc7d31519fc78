"""Feeds a parser damaged copies of its samples: python -m tests.fuzz TARGET --seconds 600

Each module of `targets` has SEEDS, and `run(data, folder)`, which may raise only UserError.
"""

import argparse
import tempfile
from pathlib import Path

from tests.fuzz.harness import TARGETS, fuzz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{options.target}-"))
result = fuzz(options.target, folder, options.seed, seconds=options.seconds)
print(
    f"{options.target}: {result.cases:,} cases in {result.cpu_seconds:.0f} CPU seconds,"
    f" {result.refused:,} refused, {len(result.failures)} kinds of failure"
)
for failure, path in result.failures.items():
    print(f"  {path}: {failure}")
raise SystemExit(bool(result.failures))
