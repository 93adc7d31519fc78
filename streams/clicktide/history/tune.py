"""Choosing the prior variance and the number of segments on the last third of a log.

Each trial replays the whole log, and is scored on predictions that it made before each view.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clicktide.errors import UserError
from clicktide.history.replay import feed, judge
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Records
from clicktide_core.arrays.keys import NONE
from clicktide_core.evaluation.estimates import Estimate, click_portions, has_enough, ratio
from clicktide_core.evaluation.sums import RANKS
from clicktide_core.events import VIEW, Events
from clicktide_core.stream.pipeline import Pipeline

PRIOR_VARIANCES = 0.01, 0.1, 1.0, 10.0, 100.0
SEGMENT_COUNTS = 1, 2, 3, 4, 5, 6, 8, 10, 14, 20
FEWEST_CLICKS = 200  # in the last third
_ENOUGH_RANDOMISED = 2000  # clicks, for the others to be left out

Batches = Callable[[], Iterable[Events]]


class Point(NamedTuple):
    prior_variance: float
    segments: int

    def within(self, settings: Settings) -> Settings:
        return replace(
            settings,
            tensor=replace(settings.tensor, prior_variance=self.prior_variance),
            segments=replace(settings.segments, count=self.segments),
        )


def tune(
    batches: Batches, settings: Settings, on_trial: Callable[[Point], None] = lambda point: None
) -> dict[str, Any]:
    """The choice and every trial, as JSON values. `batches` reads the log from its start."""
    trials = _Trials(batches, settings, on_trial)
    start = trials.start
    # The prior changes only for one that is clearly better.
    priors = [start._replace(prior_variance=prior) for prior in PRIOR_VARIANCES]
    best = trials.best([start, *priors])
    prior = (best if trials.is_worse(start, best) else start).prior_variance

    counts = [Point(prior, count) for count in SEGMENT_COUNTS]
    best = trials.best(counts)
    chosen = next(point for point in counts if not trials.is_worse(point, best))
    return {
        **chosen._asdict(),
        "score": "choice_gain" if trials.by_choices else "log_loss",
        "since": trials.since,
        "clicks": trials.clicks,
        "trials": trials.report(best),
    }


class _Trials:
    def __init__(
        self, batches: Batches, settings: Settings, on_trial: Callable[[Point], None]
    ) -> None:
        self._batches, self._on_trial = batches, on_trial
        self._settings = replace(settings, schemes=("tensor",))
        self._sums: dict[Point, dict[str, Records]] = {}
        self.start = Point(settings.tensor.prior_variance, settings.segments.count)
        self.since, self.by_choices = _last_third(batches()), False

        sums = self._run(self.start)["emp"]
        self.clicks = round(float(sums["at_rank"][:, 0, RANKS].sum()))
        if self.clicks < FEWEST_CLICKS:
            raise UserError(
                f"the last third of the log has {self.clicks} clicks on views without a query, "
                f"and tuning needs {FEWEST_CLICKS}; keep the defaults"
            )
        randomised = float(sums["clicks"].sum())
        is_most = randomised >= min(self.clicks / 2, _ENOUGH_RANDOMISED)
        self.by_choices = is_most and has_enough(sums["choices"])

    def _run(self, point: Point) -> dict[str, Records]:
        if point not in self._sums:
            self._on_trial(point)
            settings = point.within(self._settings)
            if self.by_choices:  # which need only the clicked views
                sparse = replace(settings.evaluation, rank_first=0, min_sample=1e-6)
                settings = replace(settings, evaluation=sparse)
            pipeline = Pipeline(settings.without_alerts())
            evaluation = judge(pipeline, settings, since=self.since, with_loss=not self.by_choices)
            feed(pipeline, evaluation, self._batches())
            self._sums[point] = evaluation.sums
        return self._sums[point]

    def _score(self, point: Point, scheme: str = "tensor") -> Estimate:
        """Higher is better. Both are far less noisy than the click portion at rank 1."""
        sums = self._run(point)[scheme]
        if self.by_choices:
            return ratio(sums["choice_gain"], sums["choices"])
        return ratio(-sums["loss"], sums["loss_views"])

    def best(self, points: list[Point]) -> Point:
        return max(points, key=lambda point: self._score(point).value)

    def is_worse(self, point: Point, best: Point) -> bool:
        gap = self._score(best).minus(self._score(point))
        return gap.value > gap.reach + 1e-12

    def report(self, best: Point) -> list[dict[str, Any]]:
        report = []
        for point, sums in sorted(self._sums.items()):
            gain = self._score(point).minus(self._score(point, "emp"))
            portions = click_portions(sums["tensor"], sums["emp"])
            report.append(
                {
                    **point._asdict(),
                    "gain": gain.value,
                    "margin": gain.reach,
                    "lift": portions["lift"][0] if portions["traffic"] == "random" else None,
                    "worse_than_best": self.is_worse(point, best),
                }
            )
        return report


def _last_third(batches: Iterable[Events]) -> int:
    """When the last third of the views begins, to within 64 of them."""
    times = [
        rows["ts"][(rows["kind"] == VIEW) & (rows["query"] == NONE)][::64].copy()
        for rows in (events.rows for events in batches)
    ]
    if not len(marks := np.concatenate([np.zeros(0, np.int64), *times])):
        raise UserError("the log has no views without a query, so there is nothing to tune")
    return int(marks[len(marks) * 2 // 3])
