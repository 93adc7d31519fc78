"""A worker's Prometheus metrics: totals of its own work, and readings of the partitions it has."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.registry import Collector

from clicktide.kafka.stage import Reading
from clicktide.monitoring import new_registry

T = TypeVar("T")

RECORDS = Counter("clicktide_records", "Records read and committed.", ["stage"], registry=None)
CPU = Counter("clicktide_step_cpu_seconds", "Spent in stages' steps.", ["stage"], registry=None)
GIVEN_UP = Counter("clicktide_partitions_given_up", "After errors from Kafka.", registry=None)
COMMITS = Histogram("clicktide_commit_seconds", "Transactions' times.", ["stage"], registry=None)
RECOVERY = Histogram(
    "clicktide_recovery_seconds",
    "From being given a partition to working on it.",
    ["stage"],
    buckets=(0.5, 1, 2, 5, 10, 20, 60, 300),
    registry=None,
)

READINGS = {
    "broker_reachable": "1 while Kafka answers.",
    "recovering": "1 while a partition's state is being restored.",
    "lag_records": "Records of a partition that its stage has yet to commit.",
    "paused": "1 while an input partition waits for the learner to catch up.",
    "watermark_seconds": "The event time that a stage has reached.",
    "state_entries": "Entries in a part of a stage's state.",
    "snapshot_bytes": "The size of a stage's last snapshot.",
    "counts_total": "The whole app's counts, from the worker that has the learner.",
    "pending_records": "Records that have been read and have yet to be learned.",
    "evictions_total": "Entries that were dropped to stay under a cap.",
    "log_loss": "Of a scheme's recent predictions.",
    "alerts": "Alerts that are firing.",
}


class _Readings(Collector):
    def __init__(self, read: Callable[[], Iterable[Reading]]) -> None:
        self._read = read

    def collect(self) -> Iterator[Metric]:
        families = {}
        for metric, meaning in READINGS.items():
            name = metric.removesuffix("_total")
            kind = "gauge" if name == metric else "counter"
            families[metric] = Metric(f"clicktide_{name}", meaning, kind)
        for metric, value, labels in self._read():
            families[metric].add_sample(f"clicktide_{metric}", dict(labels), value)
        yield from families.values()


def timed(stage: str, function: Callable[..., T], *args: Any) -> tuple[T, float]:
    """The result of a stage's step, and the CPU seconds that it took."""
    started = time.thread_time()
    result = function(*args)
    CPU.labels(stage).inc(seconds := time.thread_time() - started)
    return result, seconds


def worker_registry(read: Callable[[], Iterable[Reading]]) -> CollectorRegistry:
    registry = new_registry()
    for collector in (RECORDS, CPU, GIVEN_UP, COMMITS, RECOVERY, _Readings(read)):
        registry.register(collector)
    return registry
