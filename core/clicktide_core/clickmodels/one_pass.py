"""The workers' `ubm`, behind the interface of the other models."""

from dataclasses import replace

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.clickmodels import browsing
from clicktide_core.clickmodels.model import ClickModel, Predictions
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.settings import RelevanceSettings
from clicktide_core.clickmodels.slots import Slots
from clicktide_core.clickmodels.tracker import RelevanceTracker
from clicktide_core.clickmodels.ubm import LOWEST


class OnePassUbm(ClickModel):
    """It forgets by the workers' half-lives, but has room for every pair of the log."""

    name = "ubm"

    def __init__(self, relevance: RelevanceSettings | None = None) -> None:
        super().__init__()
        self._relevance = relevance or RelevanceSettings()

    def attraction(self, queries: Ints, items: Ints) -> Floats:
        return self._tracker.relevance(queries, items)

    def _fit(self, pages: Pages, slots: Slots) -> None:
        room = len(pages.pairs)
        self._tracker = RelevanceTracker(replace(self._relevance, max_queries=room, max_pairs=room))
        for chunk in pages.chunks():
            self._tracker.learn(chunk.to_events())

    def _predict(self, pages: Pages, slots: Slots, luck: Floats) -> Predictions:
        known = self.attraction(pages.pairs["query"], pages.pairs["item"].copy())
        tables = [self._tracker.examination(with_query=each)[:, :-1] for each in (False, True)]
        return Predictions(
            *browsing.predict(slots, np.append(known, LOWEST), np.array(tables), luck)
        )
