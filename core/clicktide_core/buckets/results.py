"""Counts every view and click by its bucket, and reports CTRs, lifts and the split.

A user's views are not independent of each other, so the unit of the variance is a group of users:
each falls by hash into one of a fixed number. That takes no memory for each user.
"""

import math
from copy import deepcopy
from typing import Any

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, Records, loop
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.names import Names
from clicktide_core.arrays.state import State
from clicktide_core.buckets.inference import Estimate, log_ctr, split_p_value
from clicktide_core.buckets.settings import MAX_BUCKETS, RANDOM, BucketSettings
from clicktide_core.buckets.visitors import arrive, empty_sketch
from clicktide_core.events import CLICK, FIRST_OF_VIEW, VIEW, Events

Split = dict[str, Any]

GROUPS = 1024
ERROR_RATE = 0.05  # of all the lifts together, over all time
SPLIT_ERROR_RATE = 1e-3  # for each day
_LIFT_SCALE, _CTR_SCALE = 0.1, 0.2
_DAY = 86_400_000

_BUCKET = np.dtype([("key", "i8"), ("users", "f8"), ("users_today", "f8"), ("sampled_today", "f8")])
_COUNTERS = np.dtype([(name, "i8") for name in ("since", "day_ends", "strangers", "until_look")])
_LOOK_EVERY = 100  # sampled users, or a twentieth of the day's if that is more


class BucketResults:
    """Buckets that are not configured are counted too, while there is room."""

    def __init__(self, settings: BucketSettings) -> None:
        self._configured, self._control = settings.buckets, settings.control_name
        self._design = repr((settings.salt, [tuple(each) for each in self._configured]))
        self._names = [bucket.name for bucket in self._configured]
        self._buckets = np.zeros(2 * MAX_BUCKETS, _BUCKET)
        self._buckets["key"][: len(self._names)] = Names.from_strings(self._names)[0]
        self._totals = np.zeros((len(self._names), GROUPS, 2))  # views and clicks
        self._ever, self._today = empty_sketch(), empty_sketch()
        self._counters = np.zeros(1, _COUNTERS)
        # The last looks that found the split off. It takes a whole day without one to clear it.
        self._off_today: Split | None = None
        self._off_yesterday: Split | None = None

    def learn(self, events: Events) -> list[tuple[int, Split]]:
        """Returns each look at the split that fell due, with its time."""
        looks: list[tuple[int, Split]] = []
        rows, at = events.rows, 0
        counters = self._counters[0]
        while True:
            room = len(self._names) < len(self._buckets)
            arrays = self._buckets, self._totals, *self._ever, *self._today, self._counters
            if (at := _count(rows, at, room, *arrays)) == len(rows):
                return looks
            now = int(rows[at]["ts"])
            if now >= counters["day_ends"]:
                self._start_day(now)
            elif counters["until_look"] <= 0:
                counters["until_look"] = max(
                    _LOOK_EVERY, self._buckets["sampled_today"].sum() // 20
                )
                looks.append((now, self._look()))
            else:
                self._add_bucket(rows["bucket"][at : at + 1], events.names)

    def _add_bucket(self, key: Ints, names: Names) -> None:
        self._buckets["key"][len(self._names)] = key[0]
        self._names.append(names.select(key).to_dict().get(int(key[0]), ""))
        self._totals = np.concatenate([self._totals, np.zeros((1, GROUPS, 2))])

    def _start_day(self, now: int) -> None:
        """The split is judged a day at a time, so that a long good record hides no new fault."""
        if not self._counters["day_ends"][0]:
            self._counters["since"] = now
        self._counters["day_ends"] = now + _DAY
        self._buckets["users_today"] = self._buckets["sampled_today"] = 0
        self._today = empty_sketch()
        self._off_yesterday, self._off_today = self._off_today, None
        self._counters["until_look"] = 0

    def _look(self) -> Split:
        if not (today := self._split_today())["ok"]:
            self._off_today = today
        return self._off_today or self._off_yesterday or today

    def _split_today(self) -> Split:
        shares = {bucket.name: bucket.share for bucket in self._configured}
        buckets = self._buckets[: len(shares)]
        # Traffic that has only ever named the random bucket is no test.
        is_running = buckets["users"][[each.scheme != RANDOM for each in self._configured]].any()
        counts = buckets["sampled_today"].tolist()
        p_value = split_p_value(counts, list(shares.values())) if is_running else 1.0
        return {
            "ok": p_value > SPLIT_ERROR_RATE,
            "p_value": p_value,
            "users": dict(zip(shares, map(round, buckets["users_today"].tolist()), strict=True)),
            "shares": shares,
        }

    def report(self) -> dict[str, Any]:
        estimates = [log_ctr(*totals.T) for totals in self._totals]
        control = estimates[self._names.index(self._control)]
        error_rate = ERROR_RATE / max(len(self._names) - 1, 1)
        results = []
        for number, (name, estimate) in enumerate(zip(self._names, estimates, strict=True)):
            views, clicks = self._totals[number].sum(axis=0).tolist()
            configured = self._configured[number] if number < len(self._configured) else None
            low, high = estimate.interval(ERROR_RATE, _CTR_SCALE) if estimate else (None, None)
            is_control = name == self._control
            lift = None if is_control else _lift(estimate, control, error_rate)
            results.append(
                {
                    "bucket": name,
                    "scheme": configured and configured.scheme,
                    "share": configured and configured.share,
                    "users": round(self._buckets["users"][number]),
                    "views": round(views),
                    "clicks": round(clicks),
                    "ctr": clicks / views if views else None,
                    "low": low,
                    "high": high,
                    "lift": lift,
                    "verdict": "control" if is_control else _verdict(lift),
                }
            )
        counters = self._counters[0]
        return {
            "control": self._control,
            "since": int(counters["since"]) if counters["day_ends"] else None,
            "level": 1 - ERROR_RATE,
            "split": self._off_today or self._off_yesterday or self._split_today(),
            "results": results,
        }

    def snapshot(self) -> State:
        return {
            "design": self._design,
            "names": list(self._names),
            "buckets": self._buckets.copy(),
            "totals": self._totals.copy(),
            "sketches": [array.copy() for array in (*self._ever, *self._today)],
            "counters": self._counters.copy(),
            "off": deepcopy([self._off_today, self._off_yesterday]),
        }

    def restore(self, state: State) -> None:
        """Another split is another test: totals from before it would bias every lift."""
        if state["design"] != self._design:
            return
        self._names = list(state["names"])
        self._off_today, self._off_yesterday = deepcopy(state["off"])
        self._buckets[:], self._counters[:] = state["buckets"], state["counters"]
        self._totals = state["totals"].copy()
        for array, stored in zip((*self._ever, *self._today), state["sketches"], strict=True):
            array[:] = stored


def _lift(
    bucket: Estimate | None, control: Estimate | None, error_rate: float
) -> dict[str, float] | None:
    if bucket is None or control is None:
        return None
    ratio = bucket.over(control)
    low, high = ratio.interval(error_rate, _LIFT_SCALE)
    return {"value": math.expm1(ratio.log), "low": low - 1, "high": high - 1}


def _verdict(lift: dict[str, float] | None) -> str:
    if lift is None or lift["low"] <= 0 <= lift["high"]:
        return "undecided"
    return "better" if lift["low"] > 0 else "worse"


@loop
def _count(
    rows: Records,
    start: int,
    room: bool,
    buckets: Records,
    totals: Floats,
    ever: Array,
    ever_filled: Floats,
    today: Array,
    today_filled: Floats,
    all_counters: Records,
) -> int:
    """Go on until a day starts, a look is due, or a bucket is new while there is `room`."""
    counters = all_counters[0]
    for i in range(start, len(rows)):
        row = rows[i]
        is_click = row["kind"] == CLICK and row["flags"] & FIRST_OF_VIEW != 0
        if row["bucket"] == NONE or not (row["kind"] == VIEW or is_click):
            continue
        number = -1
        for each in range(len(totals)):
            if buckets[each]["key"] == row["bucket"]:
                number = each
        if (
            row["ts"] >= counters["day_ends"]
            or counters["until_look"] <= 0
            or (number < 0 and room)
        ):
            return i
        if number < 0:
            continue
        visitor = row["user"]
        if visitor == NONE:  # a click carries its view's id and time
            visitor = mix(row["id"], row["ts"] - row["delay"])
        key = mix(visitor, row["bucket"])
        totals[number, (key >> 16) & (GROUPS - 1), int(is_click)] += row["weight"]
        if is_click:
            continue
        stands_for = 1.0
        if row["user"] == NONE:
            counters["strangers"] += 1
            key, stands_for = mix(counters["strangers"], 0), row["weight"]
        bucket, new = buckets[number], arrive(today, today_filled, key)
        bucket["users"] += stands_for * arrive(ever, ever_filled, key)
        bucket["users_today"] += stands_for * new
        bucket["sampled_today"] += new > 0
        counters["until_look"] -= new > 0
    return len(rows)
