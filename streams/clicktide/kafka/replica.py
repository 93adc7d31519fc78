"""A stage's state, rebuilt from its snapshot and its inbox with the outputs muted."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from typing import Generic, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from clicktide import snapshots
from clicktide.kafka.checkpoints import Manifest, SnapshotStore, TrimmedError, read_checkpoint
from clicktide.kafka.cluster import TROUBLE, Cluster, name_of
from clicktide.kafka.inbox import Assembler
from clicktide.kafka.stage import compute
from clicktide_core.arrays.state import State
from clicktide_core.stream.settings import PipelineSettings

log = logging.getLogger(__name__)

M = TypeVar("M", bound=snapshots.Machine)
LoopStep = Callable[[M, bytes], Awaitable[object]]

LOOK_EVERY = 15.0  # seconds between a shadow's looks at the owner's settings


def replica_state(machine: State, settings: PipelineSettings, unfinished: State) -> State:
    return snapshots.with_settings({"machine": machine, "unfinished": unfinished}, settings)


class Replica(Generic[M]):
    """A worker recovers with it. Any other process can follow a stage with it, and changes nothing.

    `step` gives one message to the machine. Touch the machine only inside `compute`, and read it
    afresh: `restore` and `adopt` replace it.
    """

    def __init__(
        self,
        cluster: Cluster,
        inbox: TopicPartition,
        make: Callable[[PipelineSettings], M],
        step: Callable[[M, bytes], object],
    ) -> None:
        self.settings = snapshots.stage_settings(cluster.settings)
        self.machine = make(self.settings)
        self.inbox = inbox
        self.offset = 0
        self.written_at: int | None = None  # of the last record taken, in epoch milliseconds
        self.problem: str | None = "loading the state"  # why `shadow` has yet to catch up
        self.store = SnapshotStore(cluster, inbox)
        self._cluster = cluster
        self._make = make
        self._step = step
        self._assembler = Assembler()

    def messages(self, records: Iterable[bytes | None]) -> Iterable[bytes]:
        return self._assembler.messages(filter(None, records))

    def snapshot(self) -> State:
        return replica_state(self.machine.snapshot(), self.settings, self._assembler.snapshot())

    async def restore(self, manifest: Manifest) -> None:
        """Under the settings that the snapshot was made under, whatever this process has."""
        state = await self.store.read(manifest)
        await compute(self._replace, state["machine"], snapshots.settings_of(state))
        self._assembler.restore(state["unfinished"])
        self.offset = manifest.inbox_offset

    async def adopt(self, settings: PipelineSettings) -> bool:
        """Go on under these settings. Returns whether they are new."""
        settings = snapshots.stage_settings(settings)
        if is_new := settings != self.settings:
            await compute(self._replace, await compute(self.machine.snapshot), settings)
        return is_new

    def _replace(self, state: State, settings: PipelineSettings) -> None:
        machine = self._make(settings)
        snapshots.restore(machine, state)
        self.machine, self.settings = machine, settings

    async def follow(
        self,
        until: int | None = None,
        step: LoopStep[M] | None = None,
        is_over: Callable[[], bool] = lambda: False,
    ) -> None:
        """Read the inbox up to an offset, or for ever. A `step` given here runs on the loop."""
        try:
            async with aclosing(self._cluster.read(self.inbox, self.offset, until)) as fetches:
                async for records in fetches:
                    values = [record.value for record in records]
                    if step:
                        for message in self.messages(values):
                            await step(self.machine, message)
                    else:
                        await compute(self._take, values)
                    self.offset, self.written_at = records[-1].offset + 1, records[-1].timestamp
                    if is_over():
                        return
        except OffsetOutOfRangeError:
            raise TrimmedError(
                f"{name_of(self.inbox)} has lost the records from offset {self.offset}, "
                "which its snapshot needs"
            ) from None

    def _take(self, records: list[bytes]) -> None:
        for message in self.messages(records):
            self._step(self.machine, message)

    async def shadow(self, step: LoopStep[M] | None = None) -> None:
        """Follow the stage's owner for ever, through outages, trimming and changes of its settings.

        While there is a `problem` it works in `compute`, where the kernels compile.
        """
        restored: Manifest | None = None
        while True:
            try:
                if restored := restored or await self._restore_newest():
                    if self.problem:
                        self.problem = "catching up with the workers"
                        await self.follow(until=(await self._cluster.span(self.inbox)).stop)
                        self.problem = None
                    changed = asyncio.create_task(self._wait_for_other_settings(restored))
                    try:
                        await self.follow(step=step, is_over=changed.done)
                    finally:
                        changed.cancel()
                    restored = None
            except TrimmedError:
                restored = None
            except TROUBLE as error:
                log.warning("cannot follow %s: %r; trying again", name_of(self.inbox), error)
            await asyncio.sleep(1)

    async def _wait_for_other_settings(self, restored: Manifest) -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY)
            with suppress(*TROUBLE):
                newest = await read_checkpoint(self._cluster, self.inbox, settled=False)
                if newest and newest.snapshot and newest.snapshot.settings != restored.settings:
                    return

    async def _restore_newest(self) -> Manifest | None:
        self.problem = self.problem or "loading the state"
        has_begun = await self._cluster.partitions([self._cluster.topics.checkpoints])
        checkpoint = await read_checkpoint(self._cluster, self.inbox) if has_begun else None
        if not checkpoint or not checkpoint.snapshot:
            self.problem = "waiting for the app's first worker"
            return None
        await self.restore(checkpoint.snapshot)
        return checkpoint.snapshot
