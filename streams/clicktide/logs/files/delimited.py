"""CSV and TSV as text cells, with the line on which each row starts.

Arrow reads the lines that are each one whole row. The others, and any block with a cell of several
lines, go through the `csv` module a row at a time, so that a bad row costs only itself.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from clicktide.logs.faults import NOT_UTF8, TOO_LONG, Fault
from clicktide.logs.settings import MAX_RECORD_BYTES
from clicktide_core.arrays.kernels import Ints

DELIMITERS = ",\t;|"
HEADER_WITHIN = 50  # lines
SURELY_HEADER = 3  # known names
MAX_ROW_LINES = 1_000
OPEN_QUOTE = "a quote is not closed"

Rows = tuple[pa.RecordBatch, Ints, list[Fault]]
"""Rows, their origins, and the lines that were no rows."""

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES + 2))


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    line: int
    text: bytes


def find_header(head: bytes, known: Callable[[str], bool]) -> Header:
    """Of the first lines, cut at any delimiter, the one with the most `known` names."""
    best, most = Header([], ",", 1, b""), (0, 0)
    for number, line in enumerate(head.split(b"\n", HEADER_WITHIN)[:HEADER_WITHIN], 1):
        text = line[:MAX_RECORD_BYTES].decode(errors="surrogateescape")
        for delimiter in DELIMITERS:
            if delimiter == "," or delimiter in text:
                names = [name.strip() for name in _cut(text, delimiter)]
                score = sum(map(known, set(names))), sum(map(bool, names))
                if score > most:
                    best, most = Header(names, delimiter, number, line), score
        if most[0] >= SURELY_HEADER:
            break
    best.text.decode()  # names must be text
    return best


def read_rows(
    blocks: Iterable[tuple[bytes, int]], header: Header, used: Sequence[str], base: int
) -> Iterator[Rows]:
    """The `used` columns of blocks of whole lines. Each comes with its first line's number."""
    places = [header.names.index(name) for name in used]
    rest, first = b"", 0  # a quoted cell may go on in the next block
    for block, line in blocks:
        if line <= header.line:
            *above, block = block.split(b"\n", header.line + 1 - line)
            line += len(above)
        if not rest and (batch := _whole_lines(block, header, places)) is not None:
            yield batch.rename_columns(used), base + line + np.arange(len(batch)), []
        elif not rest and (result := _line_by_line(block, header, places, used, base + line)):
            yield result
        elif block:
            rows = _RowByRow(header, places, base + (first if rest else line))
            rest = rows.read(rest + block, final=False)
            first = rows.origin - base
            yield rows.result(used)
    if rest:
        rows = _RowByRow(header, places, base + first)
        rows.read(rest, final=True)
        yield rows.result(used)


def _whole_lines(block: bytes, header: Header, places: list[int]) -> pa.RecordBatch | None:
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
    if not len(ends) or np.diff(ends, prepend=-1).max() > MAX_RECORD_BYTES or header.text in block:
        return None
    if b'"' in block:
        last = block[block.rfind(b"\n", 0, -1) + 1 : -1].decode(errors="replace")
        if (
            f'{header.delimiter} "'.encode() in block
            or _quoted([last], 0, header.delimiter)[0] is None
        ):
            return None
    names = [str(place) for place in range(len(header.names))]
    chosen = [names[place] for place in places]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block), column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(chosen, pa.string()),
                include_columns=chosen,
                strings_can_be_null=True,
                null_values=[""],
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(ends):
        return None
    [batch] = table.combine_chunks().to_batches()
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        trimmed = pa.compute.ascii_trim_whitespace(column)
        blank &= np.asarray(pa.compute.equal(trimmed, "").fill_null(True))
        if not blank.any():
            return batch
    return None


def _line_by_line(
    block: bytes, header: Header, places: list[int], used: Sequence[str], origin: int
) -> Rows | None:
    """A block with some blank or ragged lines, unless a quote is open at the end of a line."""
    data, width = np.frombuffer(block, np.uint8), len(header.names)
    ends, quotes, marks = (np.flatnonzero(data == ord(c)) for c in ("\n", '"', header.delimiter))
    if (np.searchsorted(quotes, ends) % 2).any():
        return None
    marks = marks[np.searchsorted(quotes, marks) % 2 == 0]
    sizes = np.diff(ends, prepend=-1)
    fields = np.diff(np.searchsorted(marks, ends), prepend=0) + 1
    filled = sizes > fields  # with more than delimiters
    whole, odd = filled & (fields == width), filled & (fields != width)
    rows = _RowByRow(header, places, 0)
    rows.read(data[odd.repeat(sizes)].tobytes(), final=True)
    more, numbers, faults = rows.result(used)
    odd_origins = origin + np.flatnonzero(odd)
    origins = np.append(origin + np.flatnonzero(whole), odd_origins[numbers])
    text = data[whole.repeat(sizes)].tobytes()
    if (batch := _whole_lines(text, header, places) if text else more[:0]) is None:
        return None
    batch = batch.rename_columns(used)
    if len(more):
        order = np.argsort(origins)
        batch, origins = pa.concat_batches([batch, more]).take(order), origins[order]
    return batch, origins, [Fault(int(odd_origins[at]), reason) for at, reason in faults]


class _RowByRow:
    def __init__(self, header: Header, places: list[int], origin: int) -> None:
        self._header, self._places, self.origin = header, places, origin
        self._rows: list[list[bytes | None]] = []
        self._origins: list[int] = []
        self._faults: list[Fault] = []

    def read(self, block: bytes, final: bool) -> bytes:
        """Returns the lines at the end that need the next block."""
        lines = block.decode(errors="surrogateescape").split("\n")[:-1]
        delimiter, at, searched = self._header.delimiter, 0, 0
        while at < len(lines):
            cells: list[str] | None
            if '"' not in lines[at]:
                cells, height = lines[at].split(delimiter), 1
            else:
                # Lines already searched for a closing quote are not searched again.
                alone = at < searched
                cells, height = _quoted(*(([lines[at]], 0) if alone else (lines, at)), delimiter)
                if cells is None and at + height == len(lines) and not (final or alone):
                    return "\n".join([*lines[at:], ""]).encode(errors="surrogateescape")
                if cells is None or (height > 1 and not self._is_one_row(cells)):
                    searched, height = max(searched, at + height - 1), 1
                    # Tab-separated files are often written with no quoting at all.
                    cells = lines[at].split("\t") if delimiter == "\t" else None
            if reason := self._add(cells, lines[at]):
                self._faults.append(Fault(self.origin, reason))
            at, self.origin = at + height, self.origin + height
        return b""

    def _is_one_row(self, cells: list[str]) -> bool:
        """Not if most of a cell's further lines have as many fields as the table."""
        width, delimiter = len(self._header.names), self._header.delimiter
        further = [line for cell in cells for line in cell.split("\n")[1:] if line.strip()]
        alike = sum(line.count(delimiter) + 1 == width for line in further)
        return len(cells) == width and (width <= 2 or 2 * alike <= len(further))

    def _add(self, cells: list[str] | None, line: str) -> str | None:
        names = self._header.names
        if 4 * len(line) > MAX_RECORD_BYTES < len(line.encode(errors="surrogateescape")):
            return TOO_LONG
        if cells is None:
            return OPEN_QUOTE
        if not "".join(cells).strip():
            return None
        if len(cells) != len(names) and (any(names[len(cells) :]) or any(cells[len(names) :])):
            return _ragged(cells, names)
        if names[-1] in cells[-1] and [cell.strip(" \ufeff") for cell in cells] == names:
            return None  # files that were joined repeat their header
        try:
            self._rows.append([cells[at].encode() or None for at in self._places])
        except UnicodeError:
            return NOT_UTF8
        except IndexError:
            return _ragged(cells, names)
        self._origins.append(self.origin)
        return None

    def result(self, used: Sequence[str]) -> Rows:
        columns = list(zip(*self._rows, strict=True)) or [()] * len(used)
        batch = pa.record_batch([pa.array(cells, pa.string()) for cells in columns], list(used))
        return batch, np.array(self._origins, np.int64), self._faults


def _ragged(cells: list[str], names: list[str]) -> str:
    return f"the header has {len(names)} fields, and the row {len(cells)}"


def _cut(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _quoted(lines: list[str], at: int, delimiter: str) -> tuple[list[str] | None, int]:
    """The row that starts at a line, or None if a quote stays open, and the lines looked at."""
    taken, ran_out = 0, False

    def following() -> Iterator[str]:
        nonlocal taken, ran_out
        size = 0
        while at + taken < len(lines) and taken < MAX_ROW_LINES and size <= MAX_RECORD_BYTES:
            size += len(lines[at + taken])
            taken += 1
            yield lines[at + taken - 1] + "\n"
        ran_out = True

    cells = next(csv.reader(following(), delimiter=delimiter, skipinitialspace=True))
    if ran_out:
        return None, taken
    if taken > 1:
        try:  # a stray quote seems to be closed by the one that opens a later cell
            row = [line + "\n" for line in lines[at : at + taken]]
            next(csv.reader(row, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            return None, taken - 1
    return cells, taken
