"""Each segment's recent CTR against its CTR at the same time of day, over the week before."""

import math
from typing import NamedTuple

import numpy as np

from clicktide_core.alerts.settings import AlertSettings
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.state import State

DAY = 86_400_000
_DAYS_BACK = np.arange(1, 8) * DAY
_WARM_UP = 48  # ticks
# "Recent" is the fewest ticks in which this many clicks were to be expected, within a limit.
_WANTED_CLICKS, _FEWEST_CLICKS, _LONGEST_WINDOW = 250, 15, 24
_FIRST_SWING = 0.12  # the spread of the log of recent over usual, beyond chance, until learned
_SWING_FADING = 0.005
_MOST_SWING = 0.16  # however much CTRs swing, a sure fall by over half is worth an alert


class Level(NamedTuple):
    segment: int
    ctr: float
    usual: float
    is_low: bool
    is_normal: bool  # between the two, an alert stays as it is


class UsualLevels:
    def __init__(self, settings: AlertSettings, segments: int) -> None:
        self._settings = settings
        self._times: Ints = np.zeros(0, np.int64)
        self._totals: Floats = np.zeros((0, 2, segments))  # views and clicks up to each time
        self._ticks = 0
        self._swing = _FIRST_SWING**2

    def tick(self, now: int, totals: Floats) -> list[Level]:
        """Take the views and clicks so far. Returns the segments that have enough to judge."""
        kept = (self._times >= now - _DAYS_BACK[-1] - DAY) & (self._times < now)
        self._times = np.append(self._times[kept], now)
        self._totals = np.concatenate([self._totals[kept], totals[None]])
        self._ticks += 1
        if self._ticks < _WARM_UP or now - self._times[0] <= DAY:
            return []
        from river.stats import EWMean

        swing = EWMean(_SWING_FADING)
        swing.update(self._swing)  # its first value is its whole state
        levels, surprises = [], []
        for segment, (views, clicks, expected, basis) in enumerate(self._windows().T.tolist()):
            if min(expected, basis) < _FEWEST_CLICKS:
                continue
            chance = 1 / expected + 1 / basis
            spread = math.sqrt(chance + min(max(self._swing, 0), _MOST_SWING**2))
            # On the scale of square roots, counts are close to normal far into the tail.
            gap = 2 * (math.sqrt(clicks / expected) - 1)
            drop, settings = 1 - clicks / expected, self._settings
            is_low = drop >= settings.least_drop and gap < -settings.deviations * spread
            is_normal = drop < settings.least_drop / 2 or gap > -spread / 2
            levels.append(Level(segment, clicks / views, expected / views, is_low, is_normal))
            surprises.append(min(gap**2, 9 * spread**2) - chance)
        if surprises and not any(level.is_low for level in levels):
            swing.update(sum(surprises) / len(surprises))
            self._swing = swing.get()
        return levels

    def _windows(self) -> Floats:
        """By segment: recent views and clicks, the clicks expected, and those that say so."""
        edges = self._times[: -_LONGEST_WINDOW - 2 : -1]  # newest first
        recent = self._totals[-1] - self._totals[-2 : -_LONGEST_WINDOW - 2 : -1]
        earlier = self._totals_at(edges[:, None] - _DAYS_BACK).sum(axis=1)
        usual = earlier[0] - earlier[1:]
        # A window must not reach back past the start of the history, or the hours would differ.
        expected = recent[:, 0] * usual[:, 1] / np.maximum(usual[:, 0], 1)
        expected[edges[1:] - DAY < self._times[0]] = 0
        wanted = np.minimum(_WANTED_CLICKS, expected.max(axis=0))
        chosen = np.argmax(expected >= wanted, axis=0), np.arange(expected.shape[1])
        return np.stack([each[chosen] for each in (*recent.swapaxes(0, 1), expected, usual[:, 1])])

    def _totals_at(self, times: Ints) -> Floats:
        places = np.interp(times, self._times, np.arange(len(self._times)))
        before = places.astype(np.int64)
        part = (places - before)[..., None, None]
        totals: Floats = (1 - part) * self._totals[before] + part * self._totals[before + 1]
        return totals

    def snapshot(self) -> State:
        return {
            "times": self._times.copy(),
            "totals": self._totals.copy(),
            "ticks": self._ticks,
            "swing": self._swing,
        }

    def restore(self, state: State) -> None:
        self._times, self._totals = state["times"].copy(), state["totals"].copy()
        self._ticks, self._swing = state["ticks"], state["swing"]
