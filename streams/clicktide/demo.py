"""A simulated front page, run through the pipeline and shown live in the terminal."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table

from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import World
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.settings import PipelineSettings

_WORLD = World(views=365 * 1_000_000, users=200_000, days=365)
_STEP_VIEWS, _STEP_SECONDS = 5000, 0.5  # about a quarter of an hour each second
_TOP_STORIES = 3


def run_demo(settings: PipelineSettings, seed: int, seconds: float | None) -> None:
    console = Console(markup=False, highlight=False)
    Console(stderr=True).print("Starting. The first run compiles for a minute or so.")
    steps = _play(settings, seed, seconds)
    with suppress(KeyboardInterrupt):
        if console.is_terminal:
            with Live(console=console, auto_refresh=False) as live:
                for learner in steps:
                    live.update(_screen(learner), refresh=True)
        else:
            for step, learner in enumerate(steps):
                if step % 4 == 0:
                    print(*_lines(learner), sep="\n", flush=True)


def _play(settings: PipelineSettings, seed: int, seconds: float | None) -> Iterator[Learner]:
    """The learner after each step. The time runs from the end of the first, which compiles."""
    pipeline, started = Pipeline(settings), None
    for step, events in enumerate(Site(Simulator(_WORLD, seed)).log(_STEP_VIEWS), 1):
        pipeline.feed(events)
        yield pipeline.learner
        started = started or time.monotonic()
        elapsed = time.monotonic() - started
        if seconds is not None and elapsed >= seconds:
            return
        time.sleep(max(step * _STEP_SECONDS - elapsed, 0))


def _headline(learner: Learner) -> str:
    now = datetime.fromtimestamp(learner.tally.clock / 1000, UTC)
    counts = learner.tally.counts
    shown = ("views", "clicks", "triplets", "clicked_triplets")
    return f"{now:%A %H:%M}: " + ", ".join(f"{counts[n]:,} {n.replace('_', ' ')}" for n in shown)


def _audiences(learner: Learner) -> Iterator[tuple[str, str, list[dict[str, Any]]]]:
    """The name, description and top stories of everyone, and of each segment."""
    top = learner.audience.ctr_report()
    yield "Everyone", "the most popular stories", top["emp/0"]["items"][:_TOP_STORIES]
    for segment in learner.audience.segments_report()["segments"]:
        if record := top.get(f"tensor/{segment['id']}"):
            name = f"Segment {segment['id']} ({segment['share']:.0%} of users)"
            yield name, segment["description"], record["items"][:_TOP_STORIES]


def _lines(learner: Learner) -> Iterator[str]:
    yield _headline(learner)
    for name, description, stories in _audiences(learner):
        for best in stories[:1]:
            yield f"  {name}, {description}: {best['title']} (CTR {best['ctr']:.1%})"


def _screen(learner: Learner) -> Group:
    table = Table(
        Column("Audience", ratio=1),
        Column("Top stories", ratio=1, no_wrap=True),
        Column("CTR", justify="right", style="green"),
        Column("95% interval", justify="right", style="dim"),
        expand=True,
        show_lines=True,
    )
    for name, description, stories in _audiences(learner):
        table.add_row(
            f"{name}\n{description}",
            "\n".join(story["title"] for story in stories),
            "\n".join(f"{story['ctr']:.1%}" for story in stories),
            "\n".join(f"{story['low']:.1%} – {story['high']:.1%}" for story in stories),
        )
    return Group(_headline(learner), table, "Ctrl-C stops.")
