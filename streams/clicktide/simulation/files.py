"""Writes a simulated log, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.outputs.tables import TableWriter
from clicktide.simulation.frames import Frames
from clicktide_core.events import CLICK, VIEW
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site


class Written(NamedTuple):
    clicks: int
    beside: dict[str, Path]  # the tables of "users" and "items"


def write_log(simulator: Simulator, path: Path, progress: Callable[[int], None]) -> Written:
    """`progress` is told the views of each chunk."""
    plain = path.parent / path.name.removesuffix(".gz")
    is_table, clicks = plain.suffix.lower() != ".jsonl", []

    def chunks() -> Iterator[Frames]:
        for events in Site(simulator, clicks_with_views=is_table).log():
            yield Frames(events)
            counts = np.bincount(events.rows["kind"], minlength=CLICK + 1).tolist()
            clicks.append(counts[CLICK])
            progress(counts[VIEW])

    beside = {}
    if is_table:
        ending = path.name.removeprefix(plain.stem)
        beside = {name: path.parent / f"{plain.stem}-{name}{ending}" for name in ("users", "items")}
        _write_tables(chunks(), [path, *beside.values()], has_pages=simulator.world.pages > 0)
    else:
        with pa.output_stream(path) as stream:
            for frames in chunks():
                frames.lines().write_csv(stream, include_header=False, quote_style="never")
    return Written(sum(clicks), beside)


def _write_tables(chunks: Iterable[Frames], paths: list[Path], *, has_pages: bool) -> None:
    """`paths` are of the views, the users and the items."""
    with ExitStack() as stack:
        writers = {}
        for frames in chunks:
            views = frames.table().drop([] if has_pages else ["page", "position", "query"])
            users = frames.users().drop("ts")
            items = frames.items().filter(pl.col("active").is_null()).drop("ts", "active")
            for path, table in zip(paths, (views, users, items), strict=True):
                if path.suffix.lower() != ".parquet":
                    table = table.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
                if path not in writers:
                    writers[path] = stack.enter_context(TableWriter(path, table.schema))
                writers[path].write(table)
