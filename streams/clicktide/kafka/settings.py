"""Settings of the worker and its topics."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class KafkaSettings:
    # The input. With none given, it is APP.events.
    topics: tuple[str, ...] = ()
    # Of APP.events, where Clicktide creates it.
    partitions: int = 4
    # Of the topics that Clicktide creates. -1 is the cluster's default.
    replication: int = -1
    # How often live input is committed and passed on.
    commit_every: timedelta = timedelta(milliseconds=200)
    # A stage is saved after this much work, which is about what a recovery has to do again.
    snapshot_after: timedelta = timedelta(seconds=5)
    # A stage with little work is saved this often, so that its inbox can be trimmed.
    snapshot_every: timedelta = timedelta(minutes=5)
    # How long a dead worker keeps its partitions.
    session_timeout: timedelta = timedelta(seconds=6)
    # How long to wait for the broker, at the start and for each commit.
    timeout: timedelta = timedelta(seconds=30)
    # An input partition is paused when it is this many records ahead of the learner.
    max_ahead: int = 500_000
    # Go on where Kafka's retention has deleted input that was never read, instead of stopping.
    skip_deleted_input: bool = False

    def __post_init__(self) -> None:
        if self.partitions < 1:
            raise ValueError("partitions must be at least 1")
        if self.replication < 1 and self.replication != -1:
            raise ValueError("replication must be at least 1, or -1 for the cluster's default")
        if self.max_ahead < 1:
            raise ValueError("max_ahead must be at least 1")
        for name in ("commit_every", "snapshot_every", "session_timeout", "timeout"):
            if getattr(self, name) <= timedelta(0):
                raise ValueError(f"{name} must be above 0")
