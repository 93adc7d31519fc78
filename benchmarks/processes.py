"""What a command costs, from its start to its exit."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

CLICKTIDE = sys.executable, "-m", "clicktide"


class Cost(NamedTuple):
    cpu: float  # seconds, over all its threads
    wall: float
    megabytes: float  # resident, at the peak


def cost_of(*command, **options):
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {process.args}")
    return Cost(
        usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6
    )


def simulate(path, **options):
    """Write a log, and return the arguments with which to replay it."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    cost_of(*CLICKTIDE, "simulate", path, *flags)
    sides = [] if path.suffix == ".jsonl" else ["users", "items"]
    return [path, *(f"--{side}={path.with_stem(f'{path.stem}-{side}')}" for side in sides)]
