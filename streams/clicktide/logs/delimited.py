"""CSV and TSV as text cells, with the line on which each row starts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clicktide.logs.decode import Fault
from clicktide_core.arrays.kernels import Ints

BLOCK_BYTES = 4 << 20
_DELIMITERS = {"csv": ",", "tsv": "\t"}


class OpenQuoteError(Exception):
    def __init__(self, line: int) -> None:
        super().__init__(f"a quote on line {line} is not closed, and hides the rows after it")


def header(stream: Any, format: str) -> list[str]:
    return list(_open(stream, format, lambda row: "skip").schema.names)


def read_rows(
    stream: Any, format: str, names: Sequence[str], used: Sequence[str], base: int
) -> Iterator[tuple[pa.RecordBatch, Ints, list[Fault]]]:
    """The `used` columns, each row's line plus `base`, and the rows of the wrong length."""
    ragged: list[Any] = []

    def skip(row: Any) -> str:
        ragged.append(row)
        return "skip"

    types = {name: pa.string() if name in used else pa.binary() for name in names}
    options = pyarrow.csv.ConvertOptions(
        column_types=types, strings_can_be_null=True, null_values=[""]
    )
    reader = _open(stream, format, skip, options)
    delimiter = _DELIMITERS[format]
    number = line = 2
    while (batch := next(reader, None)) is not None or ragged:
        if batch is None:
            batch = pa.record_batch([pa.array([], f.type) for f in reader.schema], reader.schema)
        # Arrow may already have parsed further than this batch.
        due = sum(row.number - number - i <= len(batch) for i, row in enumerate(ragged))
        skipped = ragged[:due]
        del ragged[:due]
        whole = np.ones(len(batch) + len(skipped), bool)
        whole[[row.number - number for row in skipped]] = False
        places = np.flatnonzero(whole)
        cells = [(row.number - number, row.text) for row in skipped]
        cells += [(places[row], text) for row, text in _cells_of_several_lines(batch)]
        heights = np.ones(len(whole), np.int64)
        for place, text in sorted(cells):
            rest = text.split("\n")[1:]
            if _look_like_rows(rest, delimiter, len(names)):
                raise OpenQuoteError(line + int(heights[:place].sum()))
            heights[place] += len(rest)
        origins = base + line + np.cumsum(heights) - heights
        faults = [
            Fault(origin, f"the row has {row.actual_columns} fields, not {len(names)}")
            for row, origin in zip(skipped, origins[~whole].tolist(), strict=True)
        ]
        number, line = number + len(whole), line + int(heights.sum())
        filled = np.any([np.asarray(column.is_valid()) for column in batch.columns], axis=0)
        yield batch.select(used).filter(filled), origins[whole][filled], faults


def _cells_of_several_lines(batch: pa.RecordBatch) -> Iterator[tuple[int, str]]:
    for column in batch.columns:
        if b"\n" in bytes(column.buffers()[2] or b""):
            for row in pc.indices_nonzero(pc.match_substring(column, "\n")).to_pylist():
                yield row, column[row].as_buffer().to_pybytes().decode(errors="replace")


def _look_like_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether most of a cell's further lines have as many fields as the table."""
    counts = [line.count(delimiter) + 1 for line in lines if line.strip()]
    return width > 2 and 2 * counts.count(width) > len(counts)


def _open(stream: Any, format: str, on_ragged: Callable[[Any], str], convert: Any = None) -> Any:
    return pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=_DELIMITERS[format],
            newlines_in_values=True,
            ignore_empty_lines=False,  # they count in line numbers
            invalid_row_handler=on_ragged,
        ),
        convert,
    )
