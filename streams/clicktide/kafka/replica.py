"""A stage's state, rebuilt from its snapshot and its inbox with the outputs muted."""

from collections.abc import Callable, Iterable
from contextlib import aclosing
from typing import Generic, Protocol, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from clicktide.errors import UserError
from clicktide.kafka.checkpoints import Manifest, SnapshotStore
from clicktide.kafka.cluster import Cluster, name_of
from clicktide.kafka.inbox import Assembler
from clicktide.kafka.stage import compute
from clicktide_core.arrays.state import State, StateMismatchError


class Machine(Protocol):
    def snapshot(self) -> State: ...
    def restore(self, state: State) -> None: ...


M = TypeVar("M", bound=Machine)


class Replica(Generic[M]):
    """A worker recovers with it. Any other process can follow a stage with it, and changes nothing.

    `step` gives one message to the machine. Touch the machine only inside `compute`.
    """

    def __init__(
        self, cluster: Cluster, inbox: TopicPartition, machine: M, step: Callable[[bytes], object]
    ) -> None:
        self.machine = machine
        self.offset = 0
        self.store = SnapshotStore(cluster, inbox)
        self._cluster = cluster
        self._inbox = inbox
        self._step = step
        self._assembler = Assembler()

    def messages(self, records: Iterable[bytes | None]) -> Iterable[bytes]:
        return self._assembler.messages(filter(None, records))

    def snapshot(self) -> State:
        return {"machine": self.machine.snapshot(), "unfinished": self._assembler.snapshot()}

    async def restore(self, manifest: Manifest) -> None:
        state = await self.store.read(manifest)
        try:
            await compute(self.machine.restore, state["machine"])
        except StateMismatchError as error:
            raise UserError(f"{error}; go back to that setting, or start a new --app") from None
        self._assembler.restore(state["unfinished"])
        self.offset = manifest.inbox_offset

    async def follow(self, until: int | None = None) -> None:
        """Read the inbox up to an offset, or for ever."""
        try:
            async with aclosing(self._cluster.read(self._inbox, self.offset, until)) as fetches:
                async for records in fetches:
                    await compute(self._take, [record.value for record in records])
                    self.offset = records[-1].offset + 1
        except OffsetOutOfRangeError:
            raise UserError(
                f"{name_of(self._inbox)} has lost the records from offset {self.offset}, "
                "which its snapshot needs"
            ) from None

    def _take(self, records: list[bytes]) -> None:
        for message in self.messages(records):
            self._step(message)
