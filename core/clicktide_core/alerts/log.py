"""The alerts that are firing, and the latest changes to them."""

from collections import deque
from copy import deepcopy
from typing import Any

from clicktide_core.arrays.state import State

Alert = dict[str, Any]
KEPT = 500


class AlertLog:
    """A subject, such as one segment's CTR, has at most one alert firing."""

    def __init__(self) -> None:
        self._firing: dict[str, Alert] = {}
        self._recent: deque[Alert] = deque(maxlen=KEPT)
        self.changes = 0  # ever

    @property
    def firing(self) -> list[Alert]:
        return list(self._firing.values())

    @property
    def recent(self) -> list[Alert]:
        """A record for each start and each end, oldest first."""
        return list(self._recent)

    def since(self, changes: int) -> list[Alert]:
        return self.recent[changes - self.changes :] if changes < self.changes else []

    def is_firing(self, kind: str, segment: int | None = None) -> bool:
        return _subject(kind, segment) in self._firing

    def fire(
        self, kind: str, now: int, message: str, details: Alert, segment: int | None = None
    ) -> None:
        if (subject := _subject(kind, segment)) not in self._firing:
            self._firing[subject] = alert = {
                "id": f"{subject}/{now}",
                "kind": kind,
                "state": "firing",
                "since": now,
                "as_of": now,
                "message": message,
                "segment": segment,
                "details": details,
            }
            self._record(alert)

    def resolve(self, kind: str, now: int, segment: int | None = None) -> None:
        if alert := self._firing.pop(_subject(kind, segment), None):
            self._record({**alert, "state": "resolved", "as_of": now})

    def _record(self, alert: Alert) -> None:
        self._recent.append(alert)
        self.changes += 1

    def snapshot(self) -> State:
        return deepcopy({"firing": self._firing, "recent": self.recent, "changes": self.changes})

    def restore(self, state: State) -> None:
        self._firing, self.changes = dict(state["firing"]), state["changes"]
        self._recent = deque(state["recent"], KEPT)


def _subject(kind: str, segment: int | None) -> str:
    return kind if segment is None else f"{kind}/{segment}"
