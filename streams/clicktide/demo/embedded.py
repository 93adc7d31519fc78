"""The demo with every stage in the server's own process."""

import asyncio

from clicktide.demo.player import Player
from clicktide.serve.backend import Backend, Unavailable
from clicktide.serve.warm_up import warm_up
from clicktide.settings import Settings
from clicktide_core.events import Events
from clicktide_core.stream.pipeline import Pipeline


class EmbeddedDemo(Backend):
    mode = "demo"
    lag = 0

    def __init__(self, settings: Settings, player: Player) -> None:
        self._settings, self._player = settings, player
        self._pipeline = Pipeline(settings)

    async def run(self) -> None:
        await asyncio.to_thread(warm_up, self._settings)
        self.problem = "building the simulated site"
        await asyncio.to_thread(self._pipeline.feed, await asyncio.to_thread(self._player.open))
        self.learner = self._pipeline.learner
        await self._player.play(self, self._feed)

    async def _feed(self, events: Events) -> None:
        self._pipeline.feed(events)

    async def submit(self, records: list[bytes], events: Events) -> None:
        """They happen at the simulated time, since their own would make the site's events late."""
        if self.learner is None:
            raise Unavailable("the demo is starting")
        events.rows["ts"] = self._pipeline.last_event
        self._pipeline.feed(events.sorted())
