"""The share of a core that a worker takes once its input has gone quiet.

python -m benchmarks.idle [PARTITIONSxSHARDS]...
"""

import json
import sys
import time
from contextlib import ExitStack

import psutil

from tests.kafka.rig import KafkaApp, app_on_own_broker
from tests.kafka.traffic import traffic

SETTLE, MEASURE = 15, 30  # seconds


def main():
    with app_on_own_broker() as first, ExitStack() as stack:
        events, apps, workers = traffic(5000), [], {}
        for shape in sys.argv[1:] or ["4x1", "16x1", "16x8"]:
            partitions, shards = map(int, shape.split("x"))
            apps.append(app := stack.enter_context(KafkaApp(first.address, shape, first.folder)))
            app.create_topic("events", partitions)
            app.send(events)
            workers[shape] = psutil.Process(app.start_worker(shards=shards).pid)
        for app in apps:
            app.wait_until_learned(len(events))
        time.sleep(SETTLE)
        for worker in workers.values():
            worker.cpu_percent()
        time.sleep(MEASURE)
        print(json.dumps({shape: worker.cpu_percent() for shape, worker in workers.items()}))
        for app in apps:
            app.stop(*app.workers)


if __name__ == "__main__":
    main()
