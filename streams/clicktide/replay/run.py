"""Feeding a log through the pipeline, and the tables that it writes on the way."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from clicktide.errors import UserError
from clicktide.logs import Log
from clicktide.outputs.names import name_column
from clicktide.outputs.tables import TableWriter
from clicktide.outputs.triplets import triplet_frame
from clicktide_core.arrays.kernels import Ints, Records
from clicktide_core.arrays.names import Names
from clicktide_core.audience.audience import Audience
from clicktide_core.audience.evaluation import Evaluation
from clicktide_core.events import Events
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.settings import PipelineSettings


def run_replay(
    log: Log,
    settings: PipelineSettings,
    *,
    triplets: Path | None = None,
    decisions: Path | None = None,
) -> dict[str, Any]:
    """The results as JSON values. Triplets need the log's user names, and decisions its ids'."""
    if decisions and settings.view_sample < 1:
        raise UserError("--decisions needs every view, so view_sample must be 1")
    with ExitStack() as files:
        on_triplets = on_decisions = None
        if triplets:
            schema = {"user": pl.String, "item": pl.String, "clicked": pl.Int8, "ts": pl.Int64}
            on_triplets = partial(
                _write_triplets, files.enter_context(TableWriter(triplets, schema))
            )
        pipeline = Pipeline(settings, on_triplets)
        audience = pipeline.learner.audience
        if decisions:
            columns = dict.fromkeys(["view", *audience.schemes], pl.String)
            table = files.enter_context(TableWriter(decisions, columns))
            on_decisions = partial(_write_decisions, table, audience)
        audience.judge = evaluation = Evaluation(settings.scheme_names, on_decisions)

        for events in log.batches():
            pipeline.feed(events)
        pipeline.feed(Events(), rejected=log.rejected)
        pipeline.flush()
        pipeline.close()

    stats, segments = audience.stats_report(), audience.segments_report()
    return {
        "counts": pipeline.learner.tally.counts,
        "as_of": audience.as_of,
        "schemes": {
            name: {**scores, "log_loss": stats["log_loss"][name]}
            for name, scores in evaluation.report().items()
        },
        "segments": segments["segments"],
        "tastes_confirmed": segments["tastes_confirmed"],
        "ctr": audience.ctr_report(),
        "sizes": stats["sizes"],
        "evictions": stats["evictions"],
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
