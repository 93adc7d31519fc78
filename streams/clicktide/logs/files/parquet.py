"""Parquet files, in batches that fit in memory however long their lists are."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from clicktide.logs.settings import MAX_POOL

BATCH_VALUES = 4 << 20
BATCH_BYTES = 64 << 20


def batches(
    stream: Any, columns: Sequence[str], coded: Sequence[str], most_rows: int
) -> tuple[Iterator[pa.RecordBatch], int]:
    """The batches, and the rows in all. The `coded` columns are read as dictionaries."""
    metadata = pyarrow.parquet.read_metadata(stream)
    paths = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    used = {i: name for i, path in enumerate(paths) if (name := _column_of(path, columns))}
    file = pyarrow.parquet.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=[paths[i] for i, name in used.items() if name in coded],
        buffer_size=1 << 18,
        pre_buffer=False,
    )
    rows = min([most_rows, *_rows_that_fit(metadata, used)])
    return file.iter_batches(rows, columns=columns, use_threads=False), metadata.num_rows


def _column_of(path: str, columns: Sequence[str]) -> str | None:
    while path and path not in columns:
        path = path.rpartition(".")[0]
    return path or None


def _rows_that_fit(metadata: Any, used: dict[int, str]) -> Iterator[int]:
    """For each large row group. A few bytes can stand for a billion entries."""
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        values = size = 1
        for leaf, name in used.items():
            chunk = group.column(leaf)
            if chunk.num_values > max(group.num_rows * MAX_POOL, BATCH_VALUES):
                raise pa.ArrowInvalid(f"the lists in {name!r} have over {MAX_POOL:,} entries")
            values, size = values + chunk.num_values, size + chunk.total_uncompressed_size
        if (share := min(BATCH_VALUES / values, BATCH_BYTES / size)) < 1:
            yield max(int(share * group.num_rows), 1)
