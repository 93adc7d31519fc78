"""Ranking quality on true CTR: each scheme's lift over `emp`, beside Vowpal Wabbit's.

    python -m benchmarks.quality --worlds segments,smooth --vw
    python -m benchmarks.quality --worlds uniform --views 50000 --ctr 0.003 --seeds 101-120

Each ranker chooses among the live items for a sample of the views in the last two thirds of a
log, knowing only what came before. Its score is the mean true CTR of its choices. Vowpal Wabbit's
is that of its best setting for the world.
"""

import argparse
from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks import quality_vw
from benchmarks.quality_worlds import PLANS, case
from clicktide_core.arrays.kernels import Array, Floats, Ints, Records
from clicktide_core.audience.settings import CtrSettings, SegmentSettings
from clicktide_core.events import VIEW, Events
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.settings import PipelineSettings

WORLDS = ("default", "segments", "smooth", "shifting", "ids-only", "uniform", "paper", *PLANS)
SCORED_VIEWS = 8000


class Scorer:
    """A judge that adds up the true CTR of each scheme's best candidate."""

    def __init__(self, views: Ints, keys: Ints, rates: Floats) -> None:
        self.totals: dict[str, float] = {}
        self._views, self._keys, self._rates = views, keys, rates

    def asks(self, rows: Records) -> Array:
        asked = (rows["kind"] == VIEW) & np.isin(rows["origin"], self._views, kind="table")
        return np.where(asked, np.inf, 0)

    def observe(self, events: Events, candidates: Records, scores: dict[str, Floats]) -> None:
        view = np.searchsorted(self._views, events.rows["origin"][candidates["row"]])
        found, place = np.nonzero(self._keys[view] == candidates["key"][:, None])
        asked, row = np.unique(view[found], return_inverse=True)
        for name, values in scores.items():
            table = np.full((len(asked), self._keys.shape[1]), -np.inf)
            table[row, place] = values[found]
            self.totals[name] = self.totals.get(name, 0) + earned(table, self._rates[asked])


def earned(scores: Floats, rates: Floats) -> float:
    return float(rates[np.arange(len(rates)), scores.argmax(axis=1)].sum())


def measure(
    name: str, seed: int, settings: PipelineSettings, with_vw: bool, **changes: Any
) -> dict[str, float]:
    """The true CTR of each scheme, each setting of Vowpal Wabbit, and the best choices."""
    world, size = case(name, seed, **changes)
    views = np.arange(size // 3, size, max(size // SCORED_VIEWS, 1))
    keys, rates = world.truth(views)
    pipeline, scorer = Pipeline(settings), Scorer(views, keys, rates)
    pipeline.learner.audience.judge = scorer
    log: Iterable[Events] = list(world.log()) if with_vw else world.log()
    for events in log:
        pipeline.feed(events)
    pipeline.flush()
    totals = scorer.totals | {"best": float(rates.max(axis=1).sum())}
    if with_vw:
        for setting, scores in quality_vw.scores(Events.concat(list(log)), views, keys):
            totals[setting] = earned(scores, rates)
    return {ranker: total / len(views) for ranker, total in totals.items()}


def summary(runs: list[dict[str, float]]) -> str:
    lifts = {name: np.array([run[name] / run["emp"] - 1 for run in runs]) for name in runs[0]}
    del lifts["emp"]
    settings = {name: lifts.pop(name) for name in quality_vw.GRID if name in lifts}
    note = ""
    if settings:
        best = max(settings, key=lambda name: settings[name].mean())
        lifts["vw"], note = settings[best], f"  [{best}]"
    parts = [
        f"{name} {each.mean():+.2%}"
        + (f" ±{each.std(ddof=1) / len(each) ** 0.5:.2%}" if len(each) > 1 else "")
        for name, each in lifts.items()
    ]
    return "  ".join(parts) + note


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--worlds", default=",".join(WORLDS))
    parser.add_argument("--seeds", default="101-105", help="first-last")
    parser.add_argument("--schemes", default="all")
    parser.add_argument("--vw", action="store_true", help="run Vowpal Wabbit too")
    parser.add_argument("--views", type=int)
    parser.add_argument("--ctr", type=float)
    parser.add_argument("--segments", type=int, default=SegmentSettings.count)
    parser.add_argument("--unpooled", action="store_true")
    options = parser.parse_args()
    settings = PipelineSettings(
        schemes=tuple(options.schemes.split(",")),
        ctr=CtrSettings(pooling=not options.unpooled),
        segments=SegmentSettings(count=options.segments),
    )
    changes = {name: value for name in ("views", "ctr") if (value := getattr(options, name))}
    first, _, last = options.seeds.partition("-")
    for name in options.worlds.split(","):
        seeds = range(int(first), int(last or first) + 1)
        runs = [measure(name, seed, settings, options.vw, **changes) for seed in seeds]
        print(f"{name:10} {summary(runs)}", flush=True)


if __name__ == "__main__":
    main()
