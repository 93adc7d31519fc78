"""The demo's pace: a week as fast as it can be learned, and then two minutes a second."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import numpy as np

from clicktide.dashboard.moments import SPAN
from clicktide.demo.front_page import AT_RANDOM, HISTORY, VIEWS_A_DAY, FrontPage
from clicktide.serve.backend import Backend
from clicktide.serve.ranking import Ranker
from clicktide.settings import Settings
from clicktide_core.events import Events
from clicktide_core.stream.learner import Learner

SPEED = 120
_HOUR_OF_VIEWS = VIEWS_A_DAY // 24
_CURVE_STEP = _HOUR_OF_VIEWS // 6  # over the hours that the dashboard's curves show
_LIVE_STEP = _HOUR_OF_VIEWS // 30
_BREATH = 0.005  # seconds between steps of history, in which a page can load


class Player:
    def __init__(self, settings: Settings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self.watchers: list[Callable[[Learner], None]] = []  # called after each step

    @property
    def now(self) -> int:
        return self._page.now

    def open(self) -> Events:
        """The first events. It is slow, as it builds the world and compiles."""
        self._page = FrontPage(self._seed)
        self._ranker = Ranker(Learner(self._settings), self._settings, self._seed)
        self._ranker.rank_many(np.arange(1, 100), np.arange(1, 3), 1)
        return self._page.serve_at_random(_CURVE_STEP)

    async def play(self, backend: Backend, send: Callable[[Events], Awaitable[None]]) -> None:
        """Rank with the backend's learner, and send on what the visitors do, for ever."""

        async def step(views: int) -> None:
            learner = backend.learner or self._ranker.learner
            if learner is not self._ranker.learner:
                self._ranker = Ranker(learner, self._settings, self._seed + self.now)
            await send(self._page.serve(views, self._ranker))
            for watch in self.watchers:
                watch(learner)

        print("Playing a week of traffic, as fast as it can be learned.", flush=True)
        while self.now < self._page.begins + AT_RANDOM:
            await send(self._page.serve_at_random(4 * _HOUR_OF_VIEWS))
            await asyncio.sleep(_BREATH)
        while (left := self._page.begins + HISTORY - self.now) > 0:
            await step(_HOUR_OF_VIEWS if left > SPAN else _CURVE_STEP)
            await asyncio.sleep(_BREATH)
        print(f"A week has been played. Now at {SPEED} times real time; Ctrl-C stops.", flush=True)
        while True:
            before, began = self.now, time.monotonic()
            await step(_LIVE_STEP)
            pause = (self.now - before) / 1000 / SPEED - (time.monotonic() - began)
            await asyncio.sleep(max(pause, self.now / 1000 - time.time(), 0.01))
