"""The last stage: puts the shards' rows in time order, and feeds them to the models."""

from collections.abc import Iterator
from typing import Any

from clicktide_core.alerts.assistant import Assistant
from clicktide_core.arrays.state import State
from clicktide_core.audience.audience import Audience
from clicktide_core.buckets.results import BucketResults
from clicktide_core.buckets.settings import RANDOM
from clicktide_core.clickmodels.tracker import RelevanceTracker
from clicktide_core.events import Events
from clicktide_core.stream.messages import FOREVER, LearnerBatch
from clicktide_core.stream.reorder import Reorder
from clicktide_core.stream.settings import PipelineSettings
from clicktide_core.stream.tally import Tally


class Learner:
    def __init__(self, settings: PipelineSettings) -> None:
        self.settings = settings
        self.tally = Tally(settings)
        self.audience = Audience(settings)
        self.relevance = RelevanceTracker(settings.relevance)
        self.buckets = BucketResults(settings.buckets)
        self._assistant = Assistant(settings.alerts, self.audience)
        self.alerts = self._assistant.log
        self._held = Reorder()
        buckets = settings.buckets.buckets
        self.audience.isolate_control(
            own=[each.name for each in buckets if each.scheme == "emp"],
            others=[each.name for each in buckets if each.scheme not in ("emp", RANDOM)],
        )

    @property
    def held_rows(self) -> int:
        return len(self._held)

    def step(self, batch: LearnerBatch) -> None:
        for _ in self.step_in_slices(batch, FOREVER):
            pass

    def step_in_slices(self, batch: LearnerBatch, rows: int) -> Iterator[None]:
        """`step`, with a pause after every so many rows, in which the models can be read."""
        self.tally.observe(batch.progress)
        self._held.add(batch.events)
        events = self._held.release(self.tally.frontier)
        for start in range(0, len(events), rows):
            self._learn(events[start : start + rows])
            yield
        if self.tally.frontier == FOREVER:
            self.audience.advance(self.tally.clock)

    def _learn(self, events: Events) -> None:
        examined = self.relevance.learn(events)
        while len(events):
            taken, tick_ends = len(events), None
            if self.settings.alerts.watch:
                taken, tick_ends = self._assistant.ticks.take(events.rows)
            part, events = events[:taken], events[taken:]
            self.audience.learn(part, examined)
            for now, split in self.buckets.learn(part):
                self._assistant.look_at_split(now, split)
            if tick_ends is not None:
                self._assistant.tick(tick_ends)

    def _parts(self) -> dict[str, Any]:
        return {
            "tally": self.tally,
            "audience": self.audience,
            "relevance": self.relevance,
            "buckets": self.buckets,
            "assistant": self._assistant,
            "held": self._held,
        }

    def snapshot(self) -> State:
        return {name: part.snapshot() for name, part in self._parts().items()}

    def restore(self, state: State) -> None:
        for name, part in self._parts().items():
            part.restore(state[name])
