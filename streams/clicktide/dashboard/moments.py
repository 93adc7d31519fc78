"""The last hours of estimates and counts, so that a page has its curves as soon as it opens.

The topics hold only the present. Each moment here is a record of the stream, under one of a fixed
number of keys, so an open page is sent only the newest.
"""

from typing import Any

import msgspec

from clicktide.serve.feed import Feed
from clicktide_core.stream.learner import Learner

SPAN = 6 * 3_600_000  # of event time
MOST = 80
_STEPS = 72  # over whatever span there is so far, so a young server's curves are fine-grained
_SHORTEST_STEP = 1000
_ITEMS = 20


class Moments:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._times: dict[str, int] = {}  # by key, oldest first

    def observe(self, learner: Learner) -> None:
        """Keep a moment, if enough event time has passed since the last."""
        now = max(learner.audience.as_of or 0, learner.relevance.as_of or 0)
        for key, time in list(self._times.items()):
            if not now - SPAN <= time <= now:
                del self._times[key]
                self._feed.put("moments", key, None)
        times = list(self._times.values())
        if not now or (times and now - times[-1] < max((now - times[0]) / _STEPS, _SHORTEST_STEP)):
            return
        key = self._free_key()
        self._times[key] = now
        self._feed.put("moments", key, msgspec.json.encode(_moment(learner, now)))

    def _free_key(self) -> str:
        """An unused one, or else that of the moment whose loss leaves the shortest gap."""
        keys, times = list(self._times), list(self._times.values())
        if len(keys) < MOST:
            return next(key for key in map(str, range(MOST)) if key not in self._times)
        key = keys[min(range(1, MOST - 1), key=lambda at: times[at + 1] - times[at - 1])]
        del self._times[key]
        return key


def _moment(learner: Learner, now: int) -> dict[str, Any]:
    counts = learner.tally.counts
    return {
        "time": now,
        **{name: counts[name] for name in ("views", "triplets", "clicked_triplets")},
        "ctr": {
            key: [
                [each["item"], *(float(f"{each[name]:.3g}") for name in ("ctr", "low", "high"))]
                for each in record["items"][:_ITEMS]
            ]
            for key, record in learner.audience.ctr_report().items()
        },
    }
