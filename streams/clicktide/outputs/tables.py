"""Writing a table to a file, a part at a time."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow as pa

from clicktide.errors import UserError
from clicktide.outputs.files import check_outputs, replacing

_FORMATS = (".csv", ".tsv", ".parquet", ".jsonl")
_ROWS_AT_ONCE = 200_000
# A spreadsheet runs a cell that starts like this as a formula. A plain number is harmless.
_FORMULA, _NUMBER = r"^(\s*[=+\-@]|[\t\r\n])", r"^-\d+(\.\d+)?$"


class TableWriter:
    """CSV, TSV, Parquet or JSON Lines, by the file's name; all but Parquet may end in .gz.

        with TableWriter(path, {"item": pl.String, "ctr": pl.Float64}) as table:
            table.write(frame)

    A file is replaced only by a complete table. In CSV and TSV, text that a spreadsheet would run
    as a formula gets an apostrophe in front.
    """

    def __init__(self, path: Path, schema: Mapping[str, Any]) -> None:
        name = path.name.lower()
        self._compressed = name.endswith(".gz")
        self._format = Path(name.removesuffix(".gz")).suffix
        if self._format not in _FORMATS or name.endswith(".parquet.gz"):
            raise UserError(f"{path} must end in one of {', '.join(_FORMATS)}")
        check_outputs([path], [])
        self._path = path
        self._blank = pl.DataFrame(schema=dict(schema))
        self._parts: list[pl.DataFrame] = []
        self._waiting = 0
        self._started = False

    def __enter__(self) -> Self:
        self._open = ExitStack()
        self._file: Any = self._open.enter_context(replacing(self._path))
        if self._compressed:
            self._file = self._open.enter_context(pa.CompressedOutputStream(self._file, "gzip"))
        if self._format == ".parquet":
            from pyarrow.parquet import ParquetWriter

            schema = self._blank.to_arrow().schema
            self._file = self._open.enter_context(ParquetWriter(self._file, schema))
        return self

    def write(self, frame: pl.DataFrame) -> None:
        self._parts.append(frame.select(self._blank.columns).cast(self._blank.schema))
        self._waiting += len(frame)
        if self._waiting >= _ROWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        frame = pl.concat([self._blank, *self._parts])
        if self._format == ".parquet":
            self._file.write_table(frame.to_arrow())
        elif self._format == ".jsonl":
            self._file.write(frame.write_ndjson().encode())
        else:
            text = frame.with_columns(formula_safe(pl.col(pl.String))).write_csv(
                separator="\t" if self._format == ".tsv" else ",", include_header=not self._started
            )
            self._file.write(text.encode())
        self._parts, self._waiting, self._started = [], 0, True

    def __exit__(self, *error: Any) -> None:
        if error[0] is None:
            self._open.callback(self._flush)
        self._open.__exit__(*error)


def formula_safe(cells: pl.Expr) -> pl.Expr:
    """Text that a spreadsheet shows, and does not run."""
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + cells).otherwise(cells).name.keep()
