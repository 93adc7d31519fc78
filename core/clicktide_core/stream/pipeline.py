"""The stages wired together in memory, for events that are already in time order."""

from collections.abc import Callable

import numpy as np

from clicktide_core.arrays.kernels import Ints, Records
from clicktide_core.arrays.names import Names
from clicktide_core.arrays.state import State, StateMismatchError
from clicktide_core.events import Events
from clicktide_core.stream.intake import route
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.messages import END, Mark
from clicktide_core.stream.seen import Seen
from clicktide_core.stream.settings import PipelineSettings
from clicktide_core.stream.shard import Shard

SOURCE = "log"
_CLOSING_STAGES = 6


class Pipeline:
    def __init__(
        self,
        settings: PipelineSettings,
        on_triplets: Callable[[Records, Names], None] | None = None,
    ) -> None:
        self.shards = [Shard(settings, number) for number in range(settings.shards)]
        self.learner = Learner(settings)
        self._seen = Seen()
        self._records = 0
        self._on_triplets = on_triplets

    @property
    def last_event(self) -> int:
        return self._seen.last_event

    def feed(self, events: Events, rejected: int = 0) -> Ints:
        """Take the next sorted batch. Returns the origins of any events that were late."""
        self._seen.add(events.rows)
        self._records += len(events) + rejected
        return self._step(events, self.last_event, rejected)

    def flush(self) -> None:
        """Let the last events through: until now, more with the same time could have followed."""
        self._step(Events(), self.last_event + 1)

    def close(self) -> None:
        """Close every window. Nothing can be fed afterwards, so take any snapshot first."""
        # In stages, or a whole window's triplets would be copied at once.
        stride = self.learner.settings.triplet_closes_after // _CLOSING_STAGES
        for stage in range(1, _CLOSING_STAGES):
            self._step(Events(), self.last_event + 1 + stage * stride)
        self._step(Events(), END)

    def _step(self, events: Events, clock: int, rejected: int = 0) -> Ints:
        mark = Mark(SOURCE, (SOURCE,), clock, records=self._records)
        batches = route(events, mark, rejected, len(self.shards))
        late = []
        for shard, batch in zip(self.shards, batches, strict=True):
            output = shard.step(batch)
            if self._on_triplets and len(output.triplets):
                self._on_triplets(output.triplets, shard.names_in(output.triplets))
            self.learner.step(output.learner)
            late.append(output.late)
        return np.concatenate(late)

    def snapshot(self) -> State:
        return {
            "shards": [shard.snapshot() for shard in self.shards],
            "learner": self.learner.snapshot(),
            "seen": self._seen.snapshot(),
            "records": self._records,
        }

    def restore(self, state: State) -> None:
        if (stored := len(state["shards"])) != len(self.shards):
            raise StateMismatchError(
                f"the stored state has shards = {stored}, not {len(self.shards)}"
            )
        for shard, shard_state in zip(self.shards, state["shards"], strict=True):
            shard.restore(shard_state)
        self.learner.restore(state["learner"])
        self._seen.restore(state["seen"])
        self._records = state["records"]
