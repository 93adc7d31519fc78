"""What the shard and the learner share: state that is recovered from snapshots."""

import asyncio
import logging
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Generic

from clicktide.errors import UserError
from clicktide.kafka.charter import Charter
from clicktide.kafka.checkpoints import Checkpoint, Manifest
from clicktide.kafka.cluster import TROUBLE, Cluster, name_of
from clicktide.kafka.feed import Batch
from clicktide.kafka.metrics import timed
from clicktide.kafka.replica import M, Replica
from clicktide.kafka.stage import Reading, Record, Stage, compute
from clicktide_core.arrays.state import State

log = logging.getLogger(__name__)

# A large state is saved after a second of work for so many bytes, or saving would crowd work out.
BYTES_PER_SECOND = 50e6


class StatefulStage(Stage, Generic[M]):
    """Copies its state at a commit and writes it in the background. A later commit names it."""

    def __init__(self, cluster: Cluster, charter: Charter, replica: Replica[M]) -> None:
        self._cluster = cluster
        self._replica = replica
        self._name = name_of(replica.inbox)
        self._manifest = charter.snapshots.get(self._name)  # the one in the last commit
        self._writing: asyncio.Task[Manifest] | None = None
        self._work = 0.0  # CPU seconds since the last copy
        self._copied_at = time.monotonic()

    @abstractmethod
    def _outputs(self, messages: Iterable[bytes]) -> list[Record]: ...

    def _note(self) -> dict[str, Any]:
        return {}

    async def recover(self, checkpoint: Checkpoint | None) -> int:
        """What was committed is done again under the settings of that time, not this worker's."""
        replica, offset = self._replica, checkpoint.offset if checkpoint else 0
        kept = await self._cluster.span(replica.inbox)
        if not kept.start <= offset <= kept.stop:
            raise UserError(
                f"{self._name} holds offsets {kept.start} to {kept.stop}, but its checkpoint says "
                f"{offset}: the app's internal topics were changed; start a new --app"
            )
        self._manifest = checkpoint.snapshot if checkpoint else self._manifest
        if self._manifest:
            log.info("restoring %s", self._name, extra=self._fields(self._manifest))
            await replica.restore(self._manifest)
        started = time.monotonic()
        await replica.follow(until=offset)
        self._work, replica.offset = time.monotonic() - started, offset
        if checkpoint:
            self._check_recovered(checkpoint.note)
        # A snapshot's settings must hold for every record that is committed after it.
        if await replica.adopt(self._cluster.settings) or not self._manifest:
            await self._write(await compute(replica.snapshot))
        return offset

    def _check_recovered(self, note: dict[str, Any]) -> None:
        """Raise if the state that was made again is not the one that was committed."""

    def readings(self) -> Iterator[Reading]:
        if self._manifest:
            yield Reading("snapshot_bytes", self._manifest.size)

    def _fields(self, manifest: Manifest) -> dict[str, object]:
        return {"partition": self._name, "offset": manifest.inbox_offset, "bytes": manifest.size}

    async def step(self, batch: Batch) -> list[Record]:
        self._replica.offset = batch.end
        if not batch.values:
            return []
        messages = self._replica.messages(batch.values)
        records, seconds = await compute(lambda: timed(self.name, self._outputs, messages))
        self._work += seconds
        return records

    def checkpoint(self, offset: int) -> Checkpoint:
        written = self._writing.result() if self._writing and self._writing.done() else None
        return Checkpoint(offset, self._note(), written or self._manifest)

    async def committed(self, checkpoint: Checkpoint) -> None:
        if checkpoint.snapshot and checkpoint.snapshot != self._manifest:
            former, self._manifest, self._writing = self._manifest, checkpoint.snapshot, None
            log.info("saved %s", self._name, extra=self._fields(checkpoint.snapshot))
            if former:
                await self._trim(former)  # one snapshot behind, for replicas that are reading it
        if self._writing is None and self._is_snapshot_due():
            self._write(await compute(self._replica.snapshot))

    def _is_snapshot_due(self) -> bool:
        settings, size = self._cluster.settings.kafka, self._manifest.size if self._manifest else 0
        return (
            self._work >= max(settings.snapshot_after.total_seconds(), size / BYTES_PER_SECOND)
            or time.monotonic() - self._copied_at >= settings.snapshot_every.total_seconds()
        )

    async def finish(self) -> list[Record]:
        """Save the state, so that the next owner, perhaps a newer version, reads nothing again."""
        self.close()
        await self._write(await compute(self._replica.snapshot))
        return []

    def close(self) -> None:
        if self._writing:
            self._writing.cancel()

    def _write(self, state: State) -> asyncio.Task[Manifest]:
        log.info("saving %s", self._name, extra={"partition": self._name})
        self._work, self._copied_at = 0.0, time.monotonic()
        self._writing = asyncio.create_task(self._replica.store.write(state, self._replica.offset))
        return self._writing

    async def _trim(self, manifest: Manifest) -> None:
        try:
            await self._replica.store.trim(manifest)
        except TROUBLE as error:
            log.warning("could not trim the internal topics, and will try again: %r", error)
