"""The fault suite at full length, on a broker of its own.

    python -m benchmarks.faults [--kills 50] [--views 400000] [--seed 0] [--logs DIR]

It fails unless every count and every published triplet agrees with the naive counter's.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from deploy.kafka.broker import Broker
from tests.kafka.faults import FaultRun
from tests.kafka.rig import KafkaApp


def schedule(kills, seed):
    fifth = kills // 5
    faults = ["kill_and_kill_in_restore", "kill_in_snapshot"] * fifth
    faults += ["kill"] * (kills - 3 * fifth)
    faults += ["join_and_leave", "pause", "abort"] * max(kills // 16, 1)
    faults += ["restart_broker", "kill_broker"]
    random.Random(seed).shuffle(faults)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--views", type=int, default=400_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, help="an existing folder for the workers' logs")
    options = parser.parse_args()
    started = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder)) as broker,
        KafkaApp(broker.address, "faults", options.logs or Path(folder)) as app,
    ):
        run = FaultRun(app, broker, options.views, options.seed)
        differences = run.run(schedule(options.kills, options.seed))
    seconds = round(time.monotonic() - started)
    result = {"faults": run.happened, "counts": run.counts, "differences": differences}
    print(json.dumps({**result, "seconds": seconds}))
    if not (run.happened["kills_while_saving"] and run.happened["kills_while_restoring"]):
        sys.exit("no kill came during a snapshot, or none during a restore; ask for more kills")
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
