"""What a host asks of a stage, and the thread on which stages compute."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, NamedTuple, TypeVar

from clicktide.kafka.checkpoints import Checkpoint
from clicktide.kafka.feed import Batch

T = TypeVar("T")

# One thread, so stages never run at once, while a long step or a first compile stalls no commit.
_THREAD = ThreadPoolExecutor(1, "stages")


async def compute(function: Callable[..., T], *args: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, function, *args)


class Record(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None = None
    partition: int = 0


class Reading(NamedTuple):
    """A value of one of the metrics that `kafka.metrics` lists."""

    metric: str
    value: float
    labels: Mapping[str, str] = {}


class Stage(ABC):
    """One partition's share of the pipeline."""

    name: ClassVar[str]

    @abstractmethod
    async def recover(self, checkpoint: Checkpoint | None) -> int:
        """Come back to the checkpoint, without outputs. Returns the offset to go on from."""

    @abstractmethod
    async def step(self, batch: Batch) -> list[Record]:
        """The outputs of a batch, which may be empty."""

    @abstractmethod
    def checkpoint(self, offset: int) -> Checkpoint:
        """What to commit with the outputs so far."""

    @abstractmethod
    def readings(self) -> Iterator[Reading]:
        """For /metrics. It runs beside a step, so must not touch the state."""

    async def committed(self, checkpoint: Checkpoint) -> None:  # noqa: B027
        """Called after each commit. The next step waits for it."""

    async def must_wait(self) -> bool:
        """Whether the later stages have enough of this one's work for now."""
        return False

    async def finish(self) -> list[Record]:
        """The outputs of a clean stop's last commit."""
        return []

    def close(self) -> None:  # noqa: B027
        """Drop any work in the background."""
