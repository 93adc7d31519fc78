"""Files and frames, read a chunk at a time. An origin is a source's number with a line in it."""

import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet

from clicktide.errors import UserError
from clicktide.logs.decode import Fault
from clicktide.logs.delimited import OpenQuoteError, header, read_rows
from clicktide.logs.settings import MAX_RECORD_BYTES
from clicktide_core.arrays.kernels import Ints

LINE_BITS = 40
CHUNK_ROWS = 32_768
CHUNK_BYTES = 1 << 18  # of JSON lines: their Python objects then stay in the CPU's cache
_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **{".csv": "csv", ".tsv": "tsv"},
}
_CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}


class Source:
    def __init__(self, given: Any, number: int, format: str | None) -> None:
        self._base = number << LINE_BITS
        self._frame = _as_table(given)
        self.share_read = 0.0
        if self._frame is not None:
            self.name, self.format, self.size = f"frame{number + 1}", "frame", self._frame.nbytes
            return
        self._path = Path(given)
        self.name = str(given)
        if not self._path.is_file():
            raise UserError(f"{self.name} is not a file")
        self.size = self._path.stat().st_size
        self._codec = _CODECS.get(self._path.suffix.lower())
        plain = self._path.with_suffix("") if self._codec else self._path
        self.format = format or _FORMATS.get(plain.suffix.lower(), "")
        if not self.format:
            raise UserError(f"cannot tell the format of {self.name} from its name; give --format")

    @property
    def is_text(self) -> bool:
        return self.format in ("jsonl", "csv", "tsv")

    def where(self, origin: int) -> str:
        return f"{self.name}, {'line' if self.is_text else 'row'} {origin - self._base}"

    def label(self) -> str:
        """A short name that is the same wherever the file lies, and differs with what it holds."""
        if self._frame is not None:
            ends = pa.concat_tables(
                [self._frame[:100], self._frame[max(len(self._frame) - 100, 0) :]]
            )
            return f"frame-{zlib.crc32(repr(ends.to_pydict()).encode(), len(self._frame)):08x}"
        with self._path.open("rb") as file:
            head = file.read(1 << 20)
            file.seek(max(self.size - (1 << 20), 0))
            checksum = zlib.crc32(head + file.read() + str(self.size).encode())
        return f"{self._path.name.partition('.')[0]}-{checksum:08x}"

    def lines(self) -> Iterator[tuple[list[bytes], Ints]]:
        """The lines that are not blank, with their origins."""
        number, rest = 1, b""
        with self._open() as (stream, file):
            block = stream.read(CHUNK_BYTES).removeprefix(b"\xef\xbb\xbf")
            while block or rest:
                lines = (rest + block).split(b"\n")
                rest = lines.pop()[: MAX_RECORD_BYTES + 1] if block else b""
                origins = self._base + number + np.arange(len(lines))
                number += len(lines)
                if not all(map(bytes.strip, lines)):
                    kept = [i for i, line in enumerate(lines) if line.strip()]
                    lines, origins = [lines[i] for i in kept], origins[kept]
                self.share_read = file.tell() / max(self.size, 1)
                yield lines, origins
                block = stream.read(CHUNK_BYTES)

    def schema(self) -> pa.Schema:
        if self._frame is not None:
            return self._frame.schema
        with self._open() as (stream, _):
            if self.format == "parquet":
                return self._parquet(stream).schema_arrow
            return pa.schema([(name, pa.string()) for name in header(stream, self.format)])

    def tables(
        self, columns: Sequence[str], coded: Sequence[str] = ()
    ) -> Iterator[tuple[pa.RecordBatch, Ints, list[Fault]]]:
        """Rows, their origins, and the lines that were no rows. `coded` columns repeat a lot."""
        if self._frame is not None:
            batches = self._frame.select(columns).to_batches(CHUNK_ROWS)
            yield from self._numbered(iter(batches), len(self._frame))
            return
        with self._open() as (stream, file):
            if self.format == "parquet":
                parquet = self._parquet(stream, coded)
                batches = parquet.iter_batches(CHUNK_ROWS, columns=columns, use_threads=False)
                yield from self._numbered(batches, parquet.metadata.num_rows)
            else:
                names = self.schema().names
                for chunk in read_rows(stream, self.format, names, columns, self._base):
                    self.share_read = file.tell() / max(self.size, 1)
                    yield chunk

    def _numbered(
        self, batches: Iterator[pa.RecordBatch], total: int
    ) -> Iterator[tuple[pa.RecordBatch, Ints, list[Fault]]]:
        done = 0
        for batch in filter(len, batches):
            origins = self._base + done + 1 + np.arange(len(batch))
            done += len(batch)
            self.share_read = done / total
            yield batch, origins, []

    def _parquet(self, stream: Any, coded: Sequence[str] = ()) -> Any:
        seekable = io.BytesIO(stream.read()) if self._codec else stream
        schema = pyarrow.parquet.ParquetFile(seekable).schema
        flat = {schema.column(i).path for i in range(len(schema))}
        dictionaries = [name for name in coded if name in flat]
        return pyarrow.parquet.ParquetFile(
            seekable, read_dictionary=dictionaries, buffer_size=1 << 18, pre_buffer=False
        )

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        """The content, and the file under it. Arrow closes both once it has done reading ahead."""
        try:
            file = pa.OSFile(str(self._path))
            yield pa.input_stream(file, compression=self._codec), file
        except (OSError, pa.ArrowInvalid, UnicodeError, OpenQuoteError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise UserError(f"cannot read {self.name} as {self.format}: {cause}") from None


def is_frame(given: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(given, pl.DataFrame) or bool(pandas and isinstance(given, pandas.DataFrame))


def _as_table(given: Any) -> Any:
    if not is_frame(given):
        return None
    if isinstance(given, pl.DataFrame):
        return given.to_arrow()
    try:
        return pa.Table.from_pandas(given)
    except (pa.ArrowException, ValueError) as error:
        raise UserError(f"cannot read the frame: {error}") from None
