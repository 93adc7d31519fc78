"""What the stages send each other, and its bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from clicktide_core.events import Events

# Raise it with any change to these messages' bytes, the dtypes of `Events` among them.
FORMAT = 1

UNKNOWN = -1  # a clock that has not started
FOREVER = 1 << 59  # a time after every event
END = FOREVER - 1  # closes every window, without claiming that the models' time has moved


class Mark(msgspec.Struct, frozen=True):
    """What a source (an input partition, or a replayed log) says of itself with every batch."""

    source: str
    roster: tuple[str, ...]  # every source of the app, so that a silent one is waited for
    clock: int
    recent: tuple[int, ...] = ()  # the times of its last few events, as they arrived
    caught_up: bool = False
    wall: int = 0
    busy_at: int = 0  # the wall time of its last record that was ahead of its clock
    offset: int = 0  # of its next record
    records: int = 0  # taken in so far, good or bad


class Progress(msgspec.Struct, frozen=True):
    """What a shard says of itself with every batch."""

    shard: int
    clock: int
    frontier: int  # it has sent every row before this time; FOREVER when all is caught up
    wall: int
    counts: dict[str, int]  # since the start
    positions: dict[str, tuple[int, int]]  # each source's `offset` and `records`
    # Changes to the count of orphan clicks, with the times at which they take effect.
    orphan_times: list[int]
    orphan_changes: list[int]


_encode = msgspec.msgpack.Encoder(enc_hook=np.generic.item).encode
_for_shard = msgspec.msgpack.Decoder(tuple[Mark, int, list[memoryview]])
_for_learner = msgspec.msgpack.Decoder(tuple[Progress, list[memoryview]])


@dataclass(frozen=True, slots=True)
class ShardBatch:
    mark: Mark
    events: Events
    rejected: int = 0  # bad records that this shard is to count

    def to_bytes(self) -> bytes:
        return _encode((self.mark, self.rejected, self.events.buffers()))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        mark, rejected, buffers = _for_shard.decode(data)
        return cls(mark, Events.from_buffers(buffers), rejected)


@dataclass(frozen=True, slots=True)
class LearnerBatch:
    progress: Progress
    events: Events

    @classmethod
    def merged(cls, batches: Sequence[Self]) -> Self:
        """One shard's consecutive batches as one, which costs the learner a single step."""
        progress = msgspec.structs.replace(
            batches[-1].progress,
            orphan_times=[time for each in batches for time in each.progress.orphan_times],
            orphan_changes=[change for each in batches for change in each.progress.orphan_changes],
        )
        parts = [each.events for each in batches if len(each.events)] or [batches[-1].events]
        return cls(progress, parts[0] if len(parts) == 1 else Events.concat(parts))

    def to_bytes(self) -> bytes:
        return _encode((self.progress, self.events.buffers()))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        progress, buffers = _for_learner.decode(data)
        return cls(progress, Events.from_buffers(buffers))
