"""The last stage: puts the shards' rows in time order, and feeds them to the models."""

from clicktide_core.arrays.state import State
from clicktide_core.audience.audience import Audience
from clicktide_core.clickmodels.tracker import RelevanceTracker
from clicktide_core.stream.messages import FOREVER, LearnerBatch
from clicktide_core.stream.reorder import Reorder
from clicktide_core.stream.settings import PipelineSettings
from clicktide_core.stream.tally import Tally


class Learner:
    def __init__(self, settings: PipelineSettings) -> None:
        self.tally = Tally(settings)
        self.audience = Audience(settings)
        self.relevance = RelevanceTracker(settings.relevance)
        self._held = Reorder()

    @property
    def held_rows(self) -> int:
        return len(self._held)

    def step(self, batch: LearnerBatch) -> None:
        self.tally.observe(batch.progress)
        self._held.add(batch.events)
        events = self._held.release(self.tally.frontier)
        if len(events):
            self.audience.learn(events, examined=self.relevance.learn(events))
        if self.tally.frontier == FOREVER:
            self.audience.advance(self.tally.clock)

    def snapshot(self) -> State:
        return {
            "tally": self.tally.snapshot(),
            "audience": self.audience.snapshot(),
            "relevance": self.relevance.snapshot(),
            "held": self._held.snapshot(),
        }

    def restore(self, state: State) -> None:
        self.tally.restore(state["tally"])
        self.audience.restore(state["audience"])
        self.relevance.restore(state["relevance"])
        self._held.restore(state["held"])
