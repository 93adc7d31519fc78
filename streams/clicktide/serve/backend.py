"""What the server runs on: where its learner comes from, and where posted events go."""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

from clicktide import snapshots
from clicktide.logs.settings import InputSettings
from clicktide.serve.warm_up import warm_up
from clicktide_core.events import Events
from clicktide_core.stream.learner import Learner


class Unavailable(Exception):
    """Says why events cannot be taken now."""


class Backend(ABC):
    mode: str
    learner: Learner | None = None  # set once it can answer, and perhaps replaced later
    # Why there is no learner yet. /readyz tells it to anyone, so it names no address.
    problem = "loading the kernels (a first start compiles for a minute or two)"
    connected = True
    lag: int | None = None  # records that have yet to reach the learner

    def input_settings(self, given: InputSettings) -> InputSettings:
        """How to read features so that they match the learner's."""
        return given

    @property
    def stale_seconds(self) -> float:
        """How far the learner may be behind what is happening."""
        return 0.0

    @abstractmethod
    async def run(self) -> None:
        """Load the learner and keep it current. The server stops if this raises."""

    @abstractmethod
    async def submit(self, records: list[bytes], events: Events) -> None:
        """Take valid events, given both as JSON and decoded, and return once they are safe."""


class SavedBackend(Backend):
    """A model from `replay --save`, whose time stands at its last event."""

    mode = "model"

    def __init__(self, directory: Path) -> None:
        state = snapshots.load(directory)
        self._saved = Learner(snapshots.settings_of(state))
        snapshots.restore(self._saved, state["learner"])
        self._codes = state.get("codes", {})

    def input_settings(self, given: InputSettings) -> InputSettings:
        return replace(given, **self._codes)

    @property
    def stale_seconds(self) -> float:
        newest = max(self._saved.audience.as_of or 0, self._saved.relevance.as_of or 0)
        return max(time.time() - newest / 1000, 0)

    async def run(self) -> None:
        await asyncio.to_thread(warm_up, self._saved.settings)
        self.learner = self._saved

    async def submit(self, records: list[bytes], events: Events) -> None:
        raise Unavailable("a saved model takes no events; start the server with --broker")
