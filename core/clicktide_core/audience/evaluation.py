"""Scoring the schemes on a log, each time from what was known before the event."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, Records, loop
from clicktide_core.arrays.keys import NONE, key_of
from clicktide_core.audience.walk import ASKED, SAMPLED
from clicktide_core.events import CLICK, FIRST_OF_TRIPLET, VIEW, Events

RANKS = 4

Decisions = Callable[[Events, dict[str, Ints]], None]
"""Takes views, and for each scheme the key of the candidate that it ranked first, or NONE."""


class Evaluation:
    """Click portions: the share of clicks whose item stood at each rank. An `Audience`'s judge."""

    def __init__(self, schemes: Sequence[str], on_decisions: Decisions | None = None) -> None:
        self._on_decisions = on_decisions
        self._random = key_of("random")
        # For all traffic and for the random bucket: the clicks at each rank, then all clicks.
        self._clicks = {name: np.zeros((2, RANKS + 1)) for name in schemes}

    def asks(self, rows: Records) -> Array:
        asks = np.zeros(len(rows), np.uint8)
        first = (rows["kind"] == CLICK) & (rows["flags"] & FIRST_OF_TRIPLET != 0)
        asks[first & (rows["query"] == NONE)] = SAMPLED
        if self._on_decisions:
            asks[rows["kind"] == VIEW] = ASKED
        return asks

    def observe(self, events: Events, candidates: Records, scores: dict[str, Floats]) -> None:
        firsts = {name: np.zeros(len(events), np.int64) for name in scores}
        for name, values in scores.items():
            _rank(events.rows, candidates, values, self._random, self._clicks[name], firsts[name])
        if self._on_decisions and (views := events.rows["kind"] == VIEW).any():
            self._on_decisions(events[views], {name: keys[views] for name, keys in firsts.items()})

    def report(self) -> dict[str, dict[str, Any]]:
        """From the bucket named "random" where it has clicks, and otherwise from all traffic."""
        traffic = int(self._clicks["emp"][1, RANKS] > 0)
        baseline = self._clicks["emp"][traffic, :RANKS].tolist()
        report = {}
        for name, clicks in self._clicks.items():
            *at_rank, total = clicks[traffic].tolist()
            report[name] = {
                "click_portion": [count / total if total else None for count in at_rank],
                "lift": [
                    count / base - 1 if base else None
                    for count, base in zip(at_rank, baseline, strict=True)
                ],
                "clicks": round(total),
                "traffic": ("all", "random")[traffic],
            }
        return report


@loop
def _rank(
    rows: Records, candidates: Records, scores: Floats, random: int, clicks: Floats, firsts: Ints
) -> None:
    stop = 0
    while stop < len(candidates):
        start = best = stop
        row, clicked = rows[candidates[start]["row"]], -1
        while stop < len(candidates) and candidates[stop]["row"] == candidates[start]["row"]:
            key = candidates[stop]["key"]
            # Ties go by key, since the order of a page would give away what the site chose.
            if scores[stop] > scores[best] or (
                scores[stop] == scores[best] and key < candidates[best]["key"]
            ):
                best = stop
            if key == row["item"]:
                clicked = stop
            stop += 1
        firsts[candidates[start]["row"]] = candidates[best]["key"]
        if row["kind"] != CLICK:
            continue
        above, tied = RANKS, 1
        if clicked >= 0:
            above = 0
            for other in range(start, stop):
                above += scores[other] > scores[clicked]
                tied += scores[other] == scores[clicked] and candidates[other]["key"] != row["item"]
        weight = candidates[start]["weight"]
        for traffic in range(2 if row["bucket"] == random else 1):
            clicks[traffic, RANKS] += weight
            for rank in range(above, min(above + tied, RANKS)):
                clicks[traffic, rank] += weight / tied
