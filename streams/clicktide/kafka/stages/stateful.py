"""What the shard and the learner share: state that is recovered from snapshots."""

import asyncio
import logging
import time
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Generic

from clicktide.kafka.checkpoints import Checkpoint, Manifest
from clicktide.kafka.cluster import TROUBLE, Cluster
from clicktide.kafka.feed import Batch
from clicktide.kafka.replica import M, Replica
from clicktide.kafka.stage import Record, Stage, compute
from clicktide_core.arrays.state import State

log = logging.getLogger(__name__)


class StatefulStage(Stage, Generic[M]):
    """Copies its state at a commit and writes it in the background. A later commit names it."""

    def __init__(self, cluster: Cluster, replica: Replica[M]) -> None:
        self._cluster = cluster
        self._replica = replica
        self._manifest: Manifest | None = None  # the one in the last commit
        self._writing: asyncio.Task[Manifest] | None = None
        self._work = 0.0  # CPU seconds since the last copy
        self._copied_at = time.monotonic()

    @abstractmethod
    def _outputs(self, messages: Iterable[bytes]) -> list[Record]: ...

    def _note(self) -> dict[str, Any]:
        return {}

    async def recover(self, checkpoint: Checkpoint | None) -> int:
        if checkpoint and checkpoint.snapshot:
            self._manifest = checkpoint.snapshot
            await self._replica.restore(checkpoint.snapshot)
            started = time.monotonic()
            await self._replica.follow(until=checkpoint.offset)
            self._work = time.monotonic() - started
            self._replica.offset = checkpoint.offset
        else:
            # So that every checkpoint has a snapshot, which holds the settings it was made under.
            await self._write(await compute(self._replica.snapshot))
        return self._replica.offset

    async def step(self, batch: Batch) -> list[Record]:
        records = await compute(self._timed_step, batch.values) if batch.values else []
        self._replica.offset = batch.end
        return records

    def _timed_step(self, values: list[bytes | None]) -> list[Record]:
        started = time.thread_time()
        records = self._outputs(self._replica.messages(values))
        self._work += time.thread_time() - started
        return records

    def checkpoint(self, offset: int) -> Checkpoint:
        written = self._writing.result() if self._writing and self._writing.done() else None
        return Checkpoint(offset, self._note(), written or self._manifest)

    async def committed(self, checkpoint: Checkpoint) -> None:
        if checkpoint.snapshot != self._manifest:
            former, self._manifest, self._writing = self._manifest, checkpoint.snapshot, None
            if former:
                await self._trim(former)  # one snapshot behind, for replicas that are reading it
        settings = self._cluster.settings.kafka
        if self._writing is None and (
            self._work >= settings.snapshot_after.total_seconds()
            or time.monotonic() - self._copied_at >= settings.snapshot_every.total_seconds()
        ):
            self._write(await compute(self._replica.snapshot))

    async def finish(self) -> list[Record]:
        """Save the state, so that the next owner, perhaps a newer version, reads nothing again."""
        self.close()
        await self._write(await compute(self._replica.snapshot))
        return []

    def close(self) -> None:
        if self._writing:
            self._writing.cancel()

    def _write(self, state: State) -> asyncio.Task[Manifest]:
        self._work, self._copied_at = 0.0, time.monotonic()
        self._writing = asyncio.create_task(self._replica.store.write(state, self._replica.offset))
        return self._writing

    async def _trim(self, manifest: Manifest) -> None:
        try:
            await self._replica.store.trim(manifest)
        except TROUBLE as error:
            log.warning("could not trim the internal topics, and will try again: %r", error)
