"""Files and frames, read a chunk at a time."""

import codecs
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet

from clicktide.errors import UserError
from clicktide.logs.faults import LINE_BITS, NOT_UTF8, TOO_LONG
from clicktide.logs.files import documents, parquet, paths, signatures
from clicktide.logs.files.delimited import Header, Rows, find_header, read_rows
from clicktide.logs.records.block import Block
from clicktide.logs.settings import MAX_COLUMNS, MAX_RECORD_BYTES, InputSettings
from clicktide_core.arrays.kernels import Ints

CHUNK_ROWS = 32_768
CHUNK_LINES = 131_072
CHUNK_BYTES = 2 << 20
HEAD_BYTES = 1 << 16
ENDLESS = 1 << 31  # bytes of one line, after which its end is no longer looked for


class Source:
    """One file or frame. `share_read` is how far the current reading has come."""

    def __init__(
        self, given: Any, number: int, settings: InputSettings, format: str | None
    ) -> None:
        self._base, self._encoding = number << LINE_BITS, codecs.lookup(settings.encoding).name
        self._frame = _as_table(given) if paths.is_frame(given) else None
        self._header: Header | None = None
        self.path: Path | None = None
        self.share_read = 0.0
        if self._frame is not None:
            self.name, self.format, self.size = f"frame{number + 1}", "frame", self._frame.nbytes
            return
        self.path = self._stored = Path(given)
        is_stdin = str(given) == paths.STANDARD_INPUT
        self.name = "stdin" if is_stdin else str(given).encode(errors="replace").decode()
        if is_stdin or not self.path.is_file():
            self._keep(paths.spool(self.path))
        self.size = self._stored.stat().st_size
        with self._stored.open("rb") as file:
            self._codec = signatures.codec_of(file.read(8))
        self.format = "bytes"
        with self._open() as (stream, _):
            signatures.refuse_foreign(self.name, start := stream.read(512))
        is_parquet = start.startswith(b"PAR1")
        self.format = "parquet" if is_parquet else format or "text"
        if self.format == "text":
            self.format = signatures.text_format(self.name, self.head())
        if self.format == "parquet" and self._codec:  # it is read from its end
            with self._open() as (stream, _):
                shutil.copyfileobj(stream, copy := tempfile.NamedTemporaryFile())  # noqa: SIM115
            copy.flush()
            self._keep(copy)
            self._codec = None

    def _keep(self, copy: IO[bytes]) -> None:
        self._copy, self._stored = copy, Path(copy.name)

    @property
    def is_text(self) -> bool:
        return self.format not in ("parquet", "frame", "bytes")

    @property
    def is_table(self) -> bool:
        return self.format in ("csv", "tsv", "parquet", "frame")

    @property
    def delimiter(self) -> str | None:
        return self._header.delimiter if self._header else None

    def where(self, origin: int) -> str:
        return f"{self.name}, {'line' if self.is_text else 'row'} {origin - self._base}"

    def label(self) -> str:
        """A short name that is the same wherever the file lies, and differs with what it holds."""
        if self._frame is not None:
            ends = pa.concat_tables(
                [self._frame[:100], self._frame[max(len(self._frame) - 100, 0) :]]
            )
            return f"frame-{zlib.crc32(repr(ends.to_pydict()).encode(), len(self._frame)):08x}"
        with self._stored.open("rb") as file:
            head = file.read(1 << 20)
            file.seek(max(self.size - (1 << 20), 0))
            checksum = zlib.crc32(head + file.read() + str(self.size).encode())
        stem = re.sub(r"[^\w-]", "_", Path(self.name).name.partition(".")[0])
        return f"{stem}-{checksum:08x}"

    def head(self) -> bytes:
        with self._open() as (stream, _):
            return bytes(stream.read(HEAD_BYTES)).removeprefix(codecs.BOM_UTF8)

    def blocks(self) -> Iterator[tuple[bytes, int]]:
        """Whole lines that end in LF, with the number of the first. One past the limit is cut."""
        line, rest, unbroken = 1, b"", 0
        with self._open() as (stream, file):
            more = stream.read(CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
            while more or rest:
                block, more = rest + more, stream.read(CHUNK_BYTES)
                if b"\r" in block:
                    block = block.removesuffix(b"\r") if more.startswith(b"\n") else block
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                if not more and not block.endswith(b"\n"):
                    block += b"\n"
                cut = block.rfind(b"\n") + 1
                block, rest = block[:cut], block[cut : cut + MAX_RECORD_BYTES + 1]
                self.share_read = file.tell() / max(self.size, 1)
                if (unbroken := 0 if cut else unbroken + CHUNK_BYTES) > ENDLESS:
                    raise UserError(f"{self.where(self._base + line)}: {TOO_LONG}")
                if len(block) > MAX_RECORD_BYTES and block.isspace():
                    line += block.count(b"\n")
                    continue
                for piece, count in _pieces(block):
                    yield piece, line
                    line += count

    def lines(self) -> Iterator[tuple[Sequence[bytes], Ints]]:
        """The lines that are not blank, with their origins."""
        if self.format == "jsonl" and documents.STARTS.match(self.head()):
            yield from self._documents()
            return
        for text, first in self.blocks():
            block, numbers = Block.of_lines(text)
            if len(block):
                yield block, self._base + first + numbers

    def _documents(self) -> Iterator[tuple[list[bytes], Ints]]:
        with self._open() as (stream, file):
            for records, lines in documents.records(stream.read, CHUNK_BYTES // 4):
                self.share_read = file.tell() / max(self.size, 1)
                yield records, self._base + np.array(lines, np.int64)

    def schema(self, known: Callable[[str], bool]) -> pa.Schema:
        """A table's columns. A text file's header is the line with the most `known` names."""
        if self._frame is not None:
            return self._frame.schema
        with self._open() as (stream, _):
            if self.format == "parquet":
                return pyarrow.parquet.ParquetFile(stream).schema_arrow
            self._header = find_header(next(self.blocks(), (b"", 1))[0], known)
        if not self._header.names:
            raise UserError(f"{self.name} is empty")
        if len(self._header.names) > MAX_COLUMNS:
            raise UserError(f"{self.name} has over {MAX_COLUMNS:,} columns")
        return pa.schema([(name, pa.string()) for name in self._header.names])

    def tables(self, columns: Sequence[str], coded: Sequence[str] = ()) -> Iterator[Rows]:
        """Some columns of the `schema`. The `coded` ones repeat their values a lot."""
        if self._header:
            yield from read_rows(self.blocks(), self._header, columns, self._base)
        elif self._frame is not None:
            batches = self._frame.select(columns).to_batches(CHUNK_ROWS)
            yield from self._numbered(iter(batches), len(self._frame))
        else:
            with self._open() as (stream, _):
                yield from self._numbered(*parquet.batches(stream, columns, coded, CHUNK_ROWS))

    def _numbered(self, batches: Iterator[pa.RecordBatch], total: int) -> Iterator[Rows]:
        done = 0
        for batch in filter(len, batches):
            origins = np.arange(self._base + done + 1, self._base + done + 1 + len(batch))
            done += len(batch)
            self.share_read = done / total
            yield _with_usual_types(batch), origins, []

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        """The content, and the file under it."""
        try:
            with pa.OSFile(bytes(self._stored)) as file:
                stream = pa.input_stream(file, compression=self._codec)
                if self.is_text and self._encoding != "utf-8":
                    stream = pa.transcoding_input_stream(stream, self._encoding, "utf-8")
                yield stream, file
        except UnicodeError:
            cause = NOT_UTF8 if self._encoding == "utf-8" else f"it is not {self._encoding} text"
            raise UserError(f"cannot read {self.name}: {cause}") from None
        except (OSError, pa.ArrowException, documents.BrokenDocumentError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise UserError(f"cannot read {self.name}: {cause}") from None


def _pieces(block: bytes) -> Iterator[tuple[bytes, int]]:
    """With the number of their lines, since memory goes by lines where they are very short."""
    count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if count > CHUNK_LINES:
        cut = block.rfind(b"\n", 0, len(block) // 2) + 1 or block.find(b"\n") + 1
        yield from _pieces(block[:cut])
        yield from _pieces(block[cut:])
    elif count:
        yield block, count


def _with_usual_types(batch: pa.RecordBatch) -> pa.RecordBatch:
    kinds = [_usual(kind) for kind in batch.schema.types]
    if kinds == batch.schema.types:
        return batch
    return batch.cast(pa.schema(zip(batch.schema.names, kinds, strict=True)))


def _usual(kind: pa.DataType) -> pa.DataType:
    """In place of a type that Arrow or polars can do little with."""
    if isinstance(kind, pa.BaseExtensionType):
        return _usual(kind.storage_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        entry = _usual(kind.value_type)
        return kind if entry == kind.value_type else pa.large_list(entry)
    if pa.types.is_decimal256(kind):
        return pa.float64()
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(
        kind, kind
    )


def _as_table(frame: Any) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame.to_arrow()
    try:
        return pa.Table.from_pandas(frame)
    except (pa.ArrowException, ValueError) as error:
        raise UserError(f"cannot read the frame: {error}") from None
