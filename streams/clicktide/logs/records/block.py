"""Records that lie in one piece of text, so that good ones never become objects of their own."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, Self

import msgspec
import numpy as np

from clicktide.logs.faults import TOO_LONG
from clicktide.logs.settings import MAX_DEPTH, MAX_RECORD_BYTES
from clicktide_core.arrays.kernels import Ints

_FEW = 16  # records, which are quicker to check one by one
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_checker = msgspec.json.Decoder(msgspec.defstruct("AnyObject", [], gc=False))
_BAD_JSON = ValueError, msgspec.DecodeError, RecursionError


class Block(Sequence[bytes]):
    """Record i is `text[starts[i]:stops[i]]`, and only white space lies between them."""

    def __init__(self, text: bytes, starts: Ints, stops: Ints) -> None:
        self.text, self.starts, self.stops = text, starts, stops

    @classmethod
    def of(cls, records: Sequence[Any]) -> Self:
        """None is an empty record."""
        records = records if all(records) else [record or b"" for record in records]
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        stops = (sizes + 1).cumsum() - 1
        return cls(b"\n".join(records), stops - sizes, stops)

    @classmethod
    def of_lines(cls, text: bytes) -> tuple[Self, Ints]:
        """The lines that are not blank, and their numbers from 0. Each ends in LF."""
        data = np.frombuffer(text, np.uint8)
        stops = np.flatnonzero(data == ord("\n"))
        starts = np.append(0, stops[:-1] + 1)
        filled = stops > starts
        for line in np.flatnonzero(filled & (data[starts] <= ord(" "))).tolist():
            filled[line] = not text[starts[line] : stops[line]].isspace()
        return cls(text, starts[filled], stops[filled]), np.flatnonzero(filled)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Any:
        return self.text[self.starts[index] : self.stops[index]]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.text.__getitem__, map(slice, self.starts.tolist(), self.stops.tolist()))

    def past_limits(self) -> dict[int, str]:
        reasons: dict[int, str] = {}
        if len(self.text) > 2 * MAX_DEPTH:
            for i in np.flatnonzero(self.stops - self.starts > 2 * MAX_DEPTH).tolist():
                if len(record := self[i]) > MAX_RECORD_BYTES:
                    reasons[i] = TOO_LONG
                elif _too_deep(record):
                    reasons[i] = f"the record is nested over {MAX_DEPTH} levels deep"
        return reasons

    def invalid(self) -> list[int]:
        """The records that are not each one JSON object in UTF-8."""
        if len(self) > _FEW and self._all_valid():
            return []
        return [i for i, record in enumerate(self) if not _is_valid(record)]

    def _all_valid(self) -> bool:
        """No JSON value has a } and then a {, so the objects can only be the records."""
        data = np.frombuffer(self.text, np.uint8)
        firsts, lasts = data.take(self.starts, mode="clip"), data[self.stops - 1]
        if (firsts != ord("{")).any() or (lasts != ord("}")).any():
            return False
        try:
            _check_text(self.text)
            return len(_checker.decode_lines(self.text)) == len(self)
        except _BAD_JSON:
            return False


def _check_text(text: bytes) -> None:
    if not text.isascii():
        text.decode()  # msgspec does not look into the strings that it skips


def _is_valid(record: bytes) -> bool:
    try:
        _checker.decode(record)
        _check_text(record)
    except _BAD_JSON:
        return False
    return True


def _too_deep(record: bytes) -> bool:
    if record.count(b"[") + record.count(b"{") <= MAX_DEPTH:
        return False
    brackets = re.findall(rb"[][{}]", _STRING.sub(b"", record))
    return any(d > MAX_DEPTH for d in accumulate(1 if b in b"[{" else -1 for b in brackets))
