"""A lasting change in a signal of the model's errors, by River's Page-Hinkley test.

The state is the signal's latest values, from which River's objects are made again.
"""

import math
from collections import deque
from typing import Literal

from clicktide_core.arrays.state import State

WARM_UP = 40  # values before the test starts, and again after each change
_USUAL = 48  # values that the mean and spread come from,
_DELAY = 12  # ending this long ago, so that a change cannot hide by widening the spread
_MEMORY = 256
_LEAST_SPREAD = 0.002  # of a signal that has stood still
_SLACK = 1.0  # standard deviations of change that the test lets pass


class DriftWatch:
    def __init__(self, threshold: float, mode: Literal["down", "both"]) -> None:
        self._threshold, self._mode = threshold, mode
        self._values: list[float] = []
        self._test: _Test | None = None

    @property
    def is_settled(self) -> bool:
        return len(self._values) >= WARM_UP

    def update(self, value: float) -> bool:
        """Returns whether the signal has changed, and if so starts afresh."""
        if len(self._values) >= 2 * _MEMORY:
            self._values, self._test = self._values[-_MEMORY:], None
        if self.is_settled:
            self._test = self._test or _Test(self._threshold, self._mode, self._values)
            if self._test.update(value):
                self._values, self._test = [], None
                return True
        self._values.append(value)
        return False

    def snapshot(self) -> State:
        return {"values": list(self._values)}

    def restore(self, state: State) -> None:
        self._values, self._test = list(state["values"]), None


class _Test:
    """Page-Hinkley on each value's distance from the usual, in standard deviations."""

    def __init__(self, threshold: float, mode: str, history: list[float]) -> None:
        from river import drift, stats

        self._usual = stats.Var()
        for value in history[: WARM_UP - _DELAY]:
            self._usual.update(value)
        self._latest = deque(history[:WARM_UP])
        self._detector = drift.PageHinkley(1, _SLACK, threshold, alpha=1, mode=mode)
        for _ in range(_MEMORY):  # it measures from the mean of its input, which is to be 0
            self._detector.update(0)
        for value in history[WARM_UP:]:
            self.update(value)

    def update(self, value: float) -> bool:
        spread = math.sqrt(max(self._usual.get(), 0)) + _LEAST_SPREAD
        self._detector.update((value - self._usual.mean.get()) / spread)
        self._usual.update(self._latest[-_DELAY])
        self._latest.append(value)
        if len(self._latest) > _USUAL + _DELAY:
            self._usual.revert(self._latest.popleft())
        return bool(self._detector.drift_detected)
