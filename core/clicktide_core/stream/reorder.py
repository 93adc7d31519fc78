"""Rows from several sources, held until they can be released in time order."""

import numpy as np

from clicktide_core.arrays.state import State
from clicktide_core.events import Events


class Reorder:
    def __init__(self) -> None:
        self._runs: list[Events] = []  # each sorted, none empty

    def __len__(self) -> int:
        return sum(map(len, self._runs))

    def add(self, events: Events) -> None:
        if len(events):
            self._runs.append(events.sorted())

    def release(self, before: int) -> Events:
        due, held = [], []
        for run in self._runs:
            times = run.rows["ts"]
            if times[0] >= before:
                held.append(run)
                continue
            cut = int(np.count_nonzero(times < before))
            due.append(run[:cut])
            if cut < len(run):
                # A few rows stamped far ahead must not keep their whole batch in memory.
                held.append(run[cut:].compact() if len(run) - cut < cut // 8 else run[cut:])
        self._runs = held
        return due[0] if len(due) == 1 else Events.concat(due).sorted()

    def snapshot(self) -> State:
        return {"runs": [run.compact().to_state() for run in self._runs]}

    def restore(self, state: State) -> None:
        self._runs = [Events.from_state(run) for run in state["runs"]]
