"""Writing a table to a file, a part at a time."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

import polars as pl
import pyarrow as pa

from clicktide.errors import UserError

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


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Before any work: refuse a file that cannot be written, is an input, or is given twice."""
    taken = {_identity(path) for path in inputs if path}
    for path in filter(None, outputs):
        if _identity(path) in taken:
            raise UserError(f"{path} is already an input or an output; choose another name")
        taken.add(_identity(path))
        folder = path.resolve().parent
        if path.is_dir() or not (path.exists() or folder.is_dir()):
            raise UserError(f"cannot write {path}: it is a folder, or its folder does not exist")
        if not os.access(path if path.exists() and not path.is_file() else folder, os.W_OK):
            raise UserError(f"cannot write {path}: permission denied")


def check_folder(path: Path) -> None:
    """Before any work: refuse a folder that cannot be made or written to."""
    nearest = next(each for each in (path, *path.resolve().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"cannot write to {path}: {nearest} is a file, or is read-only")


def _identity(path: Path) -> object:
    """The same for every name of a file, where the file system ignores case too."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
