"""A lasting change in a signal of the model's quality, by River's Page-Hinkley test.

The state is the signal's latest values, from which River's objects are made again.
"""

import math
from statistics import fmean
from typing import Literal, NamedTuple

from clicktide_core.arrays.state import State

WARM_UP = 32  # values before the test starts, and again after each change
_MEMORY = 256
_SLACK = 0.75  # standard deviations of change that the test lets pass
_FADING = 0.02


class Change(NamedTuple):
    before: float
    after: float


class DriftWatch:
    def __init__(self, threshold: float, mode: Literal["down", "both"]) -> None:
        self._threshold, self._mode = threshold, mode
        self._values: list[float] = []
        self._test: _Test | None = None

    @property
    def is_settled(self) -> bool:
        return len(self._values) >= WARM_UP

    def update(self, value: float) -> Change | None:
        if len(self._values) >= 2 * _MEMORY:
            self._values, self._test = self._values[-_MEMORY:], None
        if self.is_settled:
            self._test = self._test or _Test(self._threshold, self._mode, self._values)
            if self._test.update(value):
                values, self._values, self._test = self._values, [], None
                return Change(fmean(values[-WARM_UP:-8]), fmean([*values[-2:], value]))
        self._values.append(value)
        return None

    def snapshot(self) -> State:
        return {"values": list(self._values)}

    def restore(self, state: State) -> None:
        self._values, self._test = list(state["values"]), None


class _Test:
    """Page-Hinkley on each value's distance from the running mean, in standard deviations."""

    def __init__(self, threshold: float, mode: str, history: list[float]) -> None:
        from river import drift, stats

        self._mean, self._variance = stats.EWMean(_FADING), stats.EWMean(_FADING)
        first = stats.Var()
        for value in history[:WARM_UP]:
            first.update(value)
        self._mean.update(first.mean.get())
        self._variance.update(first.get())
        self._detector = drift.PageHinkley(1, _SLACK, threshold, alpha=1, mode=mode)
        for _ in range(_MEMORY):  # it measures from the mean of its input, which is to be 0
            self._detector.update(0)
        for value in history[WARM_UP:]:
            self.update(value)

    def update(self, value: float) -> bool:
        spread = math.sqrt(self._variance.get()) + 1e-6
        distance = (value - self._mean.get()) / spread
        self._detector.update(distance)
        # A change must not hide itself by widening the spread.
        self._variance.update((min(abs(distance), 3) * spread) ** 2)
        self._mean.update(value)
        return bool(self._detector.drift_detected)
