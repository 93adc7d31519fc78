"""Feeding a log through the pipeline, and the files that it writes on the way."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from clicktide import snapshots
from clicktide.errors import UserError
from clicktide.history.verdict import verdict
from clicktide.logs import Log
from clicktide.logs.settings import InputSettings
from clicktide.outputs.files import check_folder, check_outputs, write_text
from clicktide.outputs.names import name_column
from clicktide.outputs.tables import TableWriter
from clicktide.outputs.triplets import triplet_frame
from clicktide.reports.replay_report import replay_report
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Ints, Records
from clicktide_core.arrays.names import Names
from clicktide_core.audience.audience import Audience
from clicktide_core.evaluation.estimates import randomised_traffic, scheme_reports
from clicktide_core.evaluation.judge import Decisions, Evaluation
from clicktide_core.events import Events
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.pipeline import Pipeline

LATE_KEPT = 10


@dataclass(frozen=True)
class Files:
    """What a replay writes, and the folder that it goes on from."""

    triplets: Path | None = None
    decisions: Path | None = None
    report: Path | None = None
    save: Path | None = None
    resume: Path | None = None

    @property
    def names_needed(self) -> dict[str, Any]:
        """For the `Log`. A saved state names its users, for whoever settles its open triplets."""
        return {"user_names": bool(self.triplets or self.save), "id_names": bool(self.decisions)}

    def check(self, inputs: Iterable[Path | None]) -> None:
        states = [folder / snapshots.FILE_NAME for folder in (self.save, self.resume) if folder]
        outputs = self.triplets, self.decisions, self.report
        check_outputs(outputs, [*inputs, *states, self.save])
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"{self.report} must end in .html")
        if self.save:
            check_folder(self.save)


@dataclass(frozen=True)
class Replayed:
    results: dict[str, Any]  # JSON values
    learner: Learner


def run_replay(log: Log, settings: Settings, files: Files) -> Replayed:
    """The log must have been opened with `files.names_needed`."""
    if files.decisions and settings.view_sample < 1:
        raise UserError("--decisions needs every view, so view_sample must be 1")
    with ExitStack() as tables:
        on_triplets = on_decisions = None
        if files.triplets:
            schema = {"user": pl.String, "item": pl.String, "clicked": pl.Int8, "ts": pl.Int64}
            table = tables.enter_context(TableWriter(files.triplets, schema))
            on_triplets = partial(_write_triplets, table)
        pipeline = Pipeline(settings if files.save else settings.without_alerts(), on_triplets)
        if files.decisions:
            columns = dict.fromkeys(["view", *settings.scheme_names], pl.String)
            table = tables.enter_context(TableWriter(files.decisions, columns))
            on_decisions = partial(_write_decisions, table, pipeline.learner.audience)
        evaluation = judge(pipeline, settings, on_decisions)
        if files.resume:
            _resume(files.resume, pipeline, evaluation)

        late = feed(pipeline, evaluation, log.batches(), is_whole=not files.save)
        pipeline.feed(Events(), rejected=log.rejected)
        state = {**pipeline.snapshot(), "evaluation": evaluation.snapshot()} if files.save else {}
        pipeline.close()

    results = _results(pipeline.learner, evaluation) | {"late": list(map(log.where, late))}
    if files.report:
        write_text(files.report, replay_report(results, [each.name for each in log.logs]))
    # Last, so that a replay which failed can be resumed again from the same state.
    if files.save:
        snapshots.save(files.save, state | {"codes": feature_codes(settings.input)}, settings)
    return Replayed(results, pipeline.learner)


def feature_codes(inputs: InputSettings) -> dict[str, Any]:
    """The input settings that a visitor's features must be read under to match the model's."""
    values = {name: codes for name, codes in inputs.values.items() if name != "type"}
    return {"categories": inputs.categories, "values": values}


def judge(
    pipeline: Pipeline, settings: Settings, on_decisions: Decisions | None = None, **scope: Any
) -> Evaluation:
    """Have the pipeline's schemes evaluated. `scope` is passed to the `Evaluation`."""
    audience = pipeline.learner.audience
    audience.isolate_control([], [])  # to be a fair baseline, emp learns from what its rivals do
    audience.judge = evaluation = Evaluation(
        settings.scheme_names, on_decisions, settings.evaluation, settings, **scope
    )
    return evaluation


def feed(
    pipeline: Pipeline, evaluation: Evaluation, batches: Iterable[Events], *, is_whole: bool = True
) -> list[int]:
    """Learn all of some sorted batches. Returns the origins of the first few late events."""
    late: list[int] = []
    for events in evaluation.foresight.read_ahead(batches, is_whole=is_whole):
        late += pipeline.feed(events)[: LATE_KEPT - len(late)].tolist()
    pipeline.flush()
    return late


def _resume(folder: Path, pipeline: Pipeline, evaluation: Evaluation) -> None:
    state = snapshots.load(folder)
    snapshots.restore(pipeline, state)
    if "evaluation" in state:  # a bare pipeline's state has none
        snapshots.restore(evaluation, state["evaluation"])


def _results(learner: Learner, evaluation: Evaluation) -> dict[str, Any]:
    audience, sums = learner.audience, evaluation.sums
    stats, segments = audience.stats_report(), audience.segments_report()
    schemes = {
        name: {**scores, "log_loss": stats["log_loss"][name]}
        for name, scores in scheme_reports(sums).items()
    }
    randomised = randomised_traffic(sums["emp"], evaluation.randomised_views)
    return {
        "counts": learner.tally.counts,
        "as_of": audience.as_of,
        "verdict": verdict(audience.settings.main_scheme, schemes, randomised),
        "randomised": randomised,
        "schemes": schemes,
        "segments": segments["segments"],
        "groups": segments["groups"],
        "tastes_confirmed": segments["tastes_confirmed"],
        "ctr": audience.ctr_report(),
        **{name: stats[name] for name in ("traffic", "sizes", "evictions")},
    }


def _write_triplets(table: TableWriter, triplets: Records, names: Names) -> None:
    table.write(triplet_frame(triplets, names))


def _write_decisions(
    table: TableWriter, audience: Audience, views: Events, firsts: dict[str, Ints]
) -> None:
    # A candidate was named by its view, or is an item that the audience knows.
    columns = {
        scheme: name_column(keys, audience.names.select(keys)).fill_null(
            name_column(keys, views.names)
        )
        for scheme, keys in firsts.items()
    }
    table.write(pl.DataFrame({"view": name_column(views.rows["id"], views.names), **columns}))
