"""How often replay's 95% intervals hold the true CTR and the true lift.

    python -m benchmarks.coverage [--runs N] [--views N] [--schemes a,b] [--logs a,b]

Each run replays a simulated log with a seed of its own. The truth is the mean true CTR of the
items that a scheme ranked first, over all views. Only the first third of the views are sure to be
ranked for the estimates, so that the sampling which large logs get is tested too.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from clicktide.history.replay import feed, judge
from clicktide.settings import Settings
from clicktide_core.evaluation.estimates import scheme_reports
from clicktide_core.evaluation.settings import EvaluationSettings
from clicktide_core.events import Events
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Choices, Site
from clicktide_core.simulation.world import World
from clicktide_core.stream.pipeline import Pipeline

_WORLD = World(pages=0, pool=10, ctr=0.06, taste_spread=0.5)
LOGS = {
    "random": _WORLD,
    "skewed": _WORLD,  # half of the time, the site shows the story that is best for the visitor
    "regulars": replace(_WORLD, users=400, keenness_spread=0.8),
    "no-tastes": replace(_WORLD, taste_spread=0, keenness_spread=0),
}


def skewed_log(simulator: Simulator) -> Iterator[Events]:
    site, dice, pool = Site(simulator), simulator.dice, simulator.world.pool
    while visits := site.next_visits(50_000):
        stories = simulator.pool(visits.ts)
        best = simulator.true_ctr(visits, stories).argmax(axis=1)
        explores = dice.uniform("explores", visits.number) < 0.5
        place = np.where(explores, dice.below(pool, "explored", visits.number), best)
        shown = stories[np.arange(len(place)), place]
        yield site.serve(visits, Choices(shown, propensity=0.5 / pool + 0.5 * (place == best)))


def run(log: str, views: int, schemes: tuple[str, ...], seed: int) -> tuple[dict, dict]:
    """Each scheme's off-policy report, and its true CTR."""
    simulator = Simulator(replace(LOGS[log], views=views), seed)
    order = np.argsort(simulator.stories.keys)
    truth: dict[str, float] = defaultdict(float)

    def score(events: Events, firsts: dict[str, np.ndarray]) -> None:
        visits = simulator.visits(events.rows["origin"].copy())
        for name, keys in firsts.items():
            stories = order[np.searchsorted(simulator.stories.keys, keys, sorter=order)]
            truth[name] += simulator.true_ctr(visits, stories).sum() / views

    settings = Settings(schemes=schemes, evaluation=EvaluationSettings(rank_first=views // 3))
    pipeline = Pipeline(settings)
    evaluation = judge(pipeline, settings, score)
    feed(pipeline, evaluation, skewed_log(simulator) if log == "skewed" else Site(simulator).log())
    reports = scheme_reports(evaluation.sums)
    return {name: report["off_policy"] for name, report in reports.items()}, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--views", type=int, default=40_000)
    parser.add_argument("--schemes", default="tensor,personal")
    parser.add_argument("--logs", default=",".join(LOGS))
    options = parser.parse_args()
    print("log        estimate  intervals  covered  mean error  mean half-width")
    for number, log in enumerate(options.logs.split(",")):
        found = defaultdict(list)
        for seed in range(1000 * number, 1000 * number + options.runs):
            reports, truth = run(log, options.views, tuple(options.schemes.split(",")), seed)
            for name, report in reports.items():
                for estimate in "snips", "dr":
                    ends = [report[estimate][end] for end in ("low", "ctr", "high")]
                    found[estimate].append(np.array(ends) / truth[name] - 1)
                if lift := report["lift"]:
                    ends = [lift[end] for end in ("low", "value", "high")]
                    found["lift"].append(np.array(ends) - (truth[name] / truth["emp"] - 1))
        for estimate, errors in found.items():
            low, middle, high = np.array(errors).T
            print(
                f"{log:<11}{estimate:<10}{len(low):>9}{np.mean((low <= 0) & (high >= 0)):>9.1%}"
                f"{middle.mean():>+12.1%}{np.mean(high - low) / 2:>17.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
