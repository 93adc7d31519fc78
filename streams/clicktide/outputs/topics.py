"""The records of the output topics, as JSON."""

import base64
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from clicktide.outputs.triplets import triplet_frame
from clicktide_core.arrays.kernels import Records
from clicktide_core.arrays.names import Names
from clicktide_core.stream.learner import Learner

STATS_KEY = "stats"
SEGMENTS_KEY = "segments"
TRIPLET_BYTES = 512 * 1024  # about the most in one record, which any client's defaults can fetch
LARGEST_REJECTED = 1 << 20  # Kafka's usual limit. Escaped as JSON, it still fits our topic's.
SLOW_EVERY = 1000  # milliseconds between looks at all but CTRs
QUIET_CTR_EVERY = 5000  # with nothing new to learn, time alone moves the CTRs


def triplet_records(triplets: Records, names: Names) -> Iterator[bytes]:
    """JSON Lines, many to a record."""
    lines = triplet_frame(triplets, names).write_ndjson().encode()
    start = 0
    while start < len(lines):
        stop = lines.find(b"\n", start + TRIPLET_BYTES) + 1 or len(lines)
        yield lines[start:stop]
        start = stop


def rejection(reason: str, source: tuple[str, int], offset: int, value: bytes | None) -> bytes:
    """A bad or late record. Its bytes are in `value`, or in `value_base64` if not UTF-8."""
    record: dict[str, object] = {
        "reason": reason,
        "source": {"topic": source[0], "partition": source[1], "offset": offset},
        "value": None,
    }
    if value is not None:
        if len(value) > LARGEST_REJECTED:
            record["cut_from_bytes"], value = len(value), value[:LARGEST_REJECTED]
        try:
            record["value"] = value.decode()
        except UnicodeDecodeError:
            record["value_base64"] = base64.b64encode(value).decode()
    return msgspec.json.encode(record)


def stats_report(learner: Learner, now: int) -> dict[str, Any]:
    tally, stats = learner.tally, learner.audience.stats_report()
    searches = learner.relevance.sizes
    for part in ("queries", "pairs"):
        stats["sizes"][part], stats["evictions"][part] = searches[part], searches[f"evicted_{part}"]
    return {
        **stats,
        "as_of": learner.audience.as_of,
        "published_at": now,
        "counts": tally.counts,
        "buckets": learner.buckets.report(),
        "alerts": learner.alerts.firing,
        "progress": {
            "clock": tally.clock,
            "frontier": tally.frontier,
            "offsets": tally.offsets,
            "pending": tally.in_flight + learner.held_rows,
        },
    }


class Update(NamedTuple):
    topic: Literal["ctr", "segments", "relevance", "stats", "alerts"]
    key: str
    value: bytes | None  # None deletes the key


class Publisher:
    """Says what has changed in the learner since it last looked. It only reads."""

    def __init__(self, learner: Learner, most_queries: int | None = None) -> None:
        self._learner = learner
        self._most_queries = most_queries
        self._sent: dict[str, dict[str, bytes]] = {"ctr": {}, "segments": {}}
        self._relevance_since: int | None = None
        self._alerts_sent = 0
        self._ctr_made_from: object = None
        self._slow_at = 0
        self.is_behind = True  # whether the last look left something out

    def updates(self, now: int, *, everything: bool = False) -> list[Update]:
        """`now` is the wall time. Fresh CTRs go out at once, and the rest once a second."""
        audience = self._learner.audience
        is_slow_due = everything or now // SLOW_EVERY != self._slow_at // SLOW_EVERY
        self.is_behind = not is_slow_due
        updates = []
        learned = audience.as_of, self._learner.tally.totals, self._learner.held_rows
        if (made_from := (learned, now // QUIET_CTR_EVERY)) != self._ctr_made_from or everything:
            self._ctr_made_from = made_from
            updates += self._changes("ctr", audience.ctr_report())
        if is_slow_due:
            self._slow_at = now
            updates += self._changes("segments", {SEGMENTS_KEY: audience.segments_report()})
            changed, self._relevance_since = self._learner.relevance.report(
                self._relevance_since, self._most_queries
            )
            updates += [
                Update("relevance", key, None if value is None else _encode(value))
                for key, value in changed.items()
            ]
            updates += self._new_alerts()
            updates.append(Update("stats", STATS_KEY, _encode(stats_report(self._learner, now))))
        return updates

    def _new_alerts(self) -> list[Update]:
        log = self._learner.alerts
        alerts, self._alerts_sent = log.since(self._alerts_sent), log.changes
        return [Update("alerts", alert["id"], _encode(alert)) for alert in alerts]

    def _changes(self, topic: Literal["ctr", "segments"], report: dict[str, Any]) -> list[Update]:
        before = self._sent[topic]
        after = self._sent[topic] = {key: _encode(value) for key, value in report.items()}
        return [
            Update(topic, key, after.get(key))
            for key in before | after
            if after.get(key) != before.get(key)
        ]

    def snapshot(self) -> dict[str, Any]:
        """What the next owner needs in order to delete the keys that go, and repeat nothing."""
        return {
            "ctr_keys": list(self._sent["ctr"]),
            "relevance_since": self._relevance_since,
            "alerts_sent": self._alerts_sent,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._sent["ctr"] = dict.fromkeys(state["ctr_keys"], b"")
        self._relevance_since, self._alerts_sent = state["relevance_since"], state["alerts_sent"]


def _encode(report: dict[str, Any]) -> bytes:
    return msgspec.json.encode(report, enc_hook=np.generic.item)
