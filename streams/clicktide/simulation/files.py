"""Writes a simulated log, a chunk at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from clicktide.errors import UserError
from clicktide.simulation.frames import Frames
from clicktide_core.events import CLICK, VIEW
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site

_CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
_JSON = ".jsonl", ".ndjson", ".json"
_TABLES = ".csv", ".tsv", ".parquet"


class Written(NamedTuple):
    clicks: int
    beside: dict[str, Path]  # the tables of "users" and "items"


def write_log(simulator: Simulator, path: Path, progress: Callable[[int], None]) -> Written:
    """`progress` is told the views of each chunk."""
    codec = _CODECS.get(path.suffix.lower())
    plain = path.with_suffix("") if codec else path
    format = plain.suffix.lower()
    if format not in (*_JSON, *_TABLES):
        raise UserError(f"cannot tell a format from {path}; use .jsonl, .csv, .tsv or .parquet")
    is_table, ending = format in _TABLES, path.name.removeprefix(plain.stem)
    beside = {name: path.with_name(f"{plain.stem}-{name}{ending}") for name in ("users", "items")}
    if not is_table:
        beside = {}

    clicks = 0
    with ExitStack() as stack:
        log, *sides = (
            stack.enter_context(_writer(each, format, codec)) for each in (path, *beside.values())
        )
        for events in Site(simulator, clicks_with_views=is_table).log():
            frames = Frames(events)
            if is_table:
                table = frames.table()
                log(table if simulator.world.pages else table.drop("page", "position", "query"))
                sides[0](frames.users().drop("ts"))
                sides[1](frames.items().filter(pl.col("active").is_null()).drop("ts", "active"))
            else:
                log(frames.lines())
            counts = np.bincount(events.rows["kind"], minlength=CLICK + 1).tolist()
            clicks += counts[CLICK]
            progress(counts[VIEW])
    return Written(clicks, beside)


@contextmanager
def _writer(path: Path, format: str, codec: str | None) -> Iterator[Callable[[pl.DataFrame], None]]:
    with ExitStack() as stack:
        stream = stack.enter_context(pa.output_stream(path, compression=codec))
        parquet, is_first = None, True

        def write(frame: pl.DataFrame) -> None:
            nonlocal parquet, is_first
            if format == ".parquet":
                table = frame.to_arrow()
                parquet = parquet or stack.enter_context(pq.ParquetWriter(stream, table.schema))
                parquet.write_table(table)
            elif format in _JSON:
                frame.write_csv(stream, include_header=False, quote_style="never")
            else:
                lists = [name for name, dtype in frame.schema.items() if dtype == pl.List]
                frame.with_columns(pl.col(lists).list.join("|")).write_csv(
                    stream, include_header=is_first, separator="," if format == ".csv" else "\t"
                )
            is_first = False

        yield write
