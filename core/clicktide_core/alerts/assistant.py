"""Looks at the audience models at each tick, and says in words what an editor should know."""

import math
from typing import Any

import numpy as np

from clicktide_core.alerts.drift import DriftWatch
from clicktide_core.alerts.log import AlertLog
from clicktide_core.alerts.settings import AlertSettings
from clicktide_core.alerts.ticks import Ticks
from clicktide_core.alerts.usual import Level, UsualLevels
from clicktide_core.arrays.state import State
from clicktide_core.audience.audience import Audience
from clicktide_core.audience.schemes import CLICKS, EXPECTED_CLICKS
from clicktide_core.buckets.results import Split

LOW_CTR, DRIFT, SPLIT = "low_ctr", "drift", "split"
_CLICKS_IN_A_VALUE = 100  # of a drift signal, at least; real or expected
_LIKED = 0.05  # log-odds above everyone's
_MOST_LIKES = 5


class Assistant:
    def __init__(self, settings: AlertSettings, audience: Audience) -> None:
        self.log = AlertLog()
        self.ticks = Ticks()
        self._audience = audience
        self._usual = UsualLevels(settings, audience.settings.segments.count)
        self._watches = {
            "level": DriftWatch(settings.drift_threshold, "both"),
            "tastes": DriftWatch(settings.drift_threshold, "down"),
        }
        self._last_reading = np.zeros(3)  # clicks, expected clicks, and trust in tastes

    def tick(self, now: int) -> None:
        traffic = self._audience.traffic.sum(axis=2)
        low = set()
        for level in self._usual.tick(now, traffic):
            if level.is_low and not self.log.is_firing(LOW_CTR, level.segment):
                self._report_low(now, level)
            if not level.is_normal:
                low.add(level.segment)
        for segment in set(range(traffic.shape[1])) - low:
            self.log.resolve(LOW_CTR, now, segment)
        self._watch_drift(now)

    def look_at_split(self, now: int, split: Split) -> None:
        if split["ok"]:
            self.log.resolve(SPLIT, now)
            return
        users = sum(split["users"].values())
        parts = ", ".join(
            f"{name} has {split['users'][name] / users:.1%} of users, for {share:.1%}"
            for name, share in split["shares"].items()
        )
        message = f"The bucket split is not the configured one, so lifts may be biased: {parts}."
        details = {name: split[name] for name in ("p_value", "users", "shares")}
        self.log.fire(SPLIT, now, message, details)

    def _report_low(self, now: int, level: Level) -> None:
        segments = {each["id"]: each for each in self._audience.segments_report()["segments"]}
        if (segment := segments.get(level.segment)) is None:
            return
        tastes = segment["tastes"]
        likes = [
            name
            for name in sorted(tastes, key=tastes.get, reverse=True)[:_MOST_LIKES]
            if tastes[name] > _LIKED
        ]
        in_pool = self._audience.pool_features() if likes else {}
        missing = [name for name in likes if not in_pool.get(name)]
        message = (
            f"{segment['name']}: CTR is {level.ctr:.2%}, "
            f"against a usual {level.usual:.2%} at this time of day."
        )
        if missing:
            message += f" It likes {_topics(missing)}, which the pool lacks."
        elif likes:
            message += f" Fresh stories on {_topics(likes)} may help."
        details = {"ctr": level.ctr, "usual": level.usual, "likes": likes, "missing": missing}
        self.log.fire(LOW_CTR, now, message, details, level.segment)

    def _watch_drift(self, now: int) -> None:
        """Both signals are errors of prediction. The log loss would swing with every new story."""
        scheme = self._audience.schemes[self._audience.settings.main_scheme]
        trust = scheme.parameters.get("taste_trust", 0.0)
        reading = np.append(scheme.totals[[CLICKS, EXPECTED_CLICKS]], trust)
        clicks, expected, trust_gained = (reading - self._last_reading).tolist()
        if 0 < expected < _CLICKS_IN_A_VALUE and clicks < _CLICKS_IN_A_VALUE:
            return
        self._last_reading = reading
        if expected <= 0 or clicks < 0:  # nothing was shown, or the schemes were changed
            return
        if self._watches["level"].update(math.log(max(clicks, 1) / expected)):
            gap, side = abs(clicks / expected - 1), "above" if clicks > expected else "below"
            message = f"The model has drifted: clicks run {gap:.0%} {side} what it predicts."
            self.log.fire(DRIFT, now, message, {"signal": "level", "value": clicks / expected})
        if self._watches["tastes"].update(trust_gained):
            message = "The model has drifted: segments no longer click as their tastes predict."
            self.log.fire(DRIFT, now, message, {"signal": "tastes", "value": trust})
        if all(watch.is_settled for watch in self._watches.values()):
            self.log.resolve(DRIFT, now)

    def _parts(self) -> dict[str, Any]:
        return {"log": self.log, "ticks": self.ticks, "usual": self._usual, **self._watches}

    def snapshot(self) -> State:
        parts = {name: part.snapshot() for name, part in self._parts().items()}
        return {**parts, "last_reading": self._last_reading.copy()}

    def restore(self, state: State) -> None:
        for name, part in self._parts().items():
            part.restore(state[name])
        self._last_reading = state["last_reading"].copy()


def _topics(features: list[str]) -> str:
    return ", ".join(name.partition("=")[2] or name for name in features)
