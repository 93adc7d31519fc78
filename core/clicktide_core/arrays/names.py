"""The text behind keys: `Names` travels with a batch, and a `NameBook` stores each name once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from clicktide_core.arrays.growable import Growable
from clicktide_core.arrays.kernels import Bytes, Ints, kernel
from clicktide_core.arrays.keys import hash_spans
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table

_ENTRY = np.dtype([("start", "i8"), ("stop", "i8"), ("used", "i8")])


@kernel
def _gather(text: Bytes, starts: Ints, stops: Ints) -> tuple[Ints, Bytes]:
    offsets = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        offsets[i + 1] = offsets[i] + stops[i] - starts[i]
    gathered = np.empty(offsets[-1], np.uint8)
    for i in range(len(starts)):
        for at in range(stops[i] - starts[i]):
            gathered[offsets[i] + at] = text[starts[i] + at]
    return offsets, gathered


@kernel
def _first_uses(rows: Ints, known: int) -> Ints:
    """Where each row past the `known` ones first appears in the result of `Table.intern`."""
    firsts = np.empty(len(rows), np.int64)
    found = 0
    for i in range(len(rows)):
        if rows[i] == known + found:
            firsts[found] = i
            found += 1
    return firsts[:found]


@dataclass(frozen=True, slots=True)
class Names:
    """Keys with their UTF-8 text, in Arrow's layout: name i is `text[offsets[i]:offsets[i+1]]`."""

    keys: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    offsets: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    text: Bytes = field(default_factory=lambda: np.zeros(0, np.uint8))

    @classmethod
    def from_spans(cls, text: Bytes, starts: Ints, stops: Ints) -> tuple[Ints, Self]:
        """The key of every span of `text`, and the distinct names among them."""
        keys = hash_spans(text, starts, stops)
        firsts = _first_uses(Table().intern(keys), 0)
        return keys, cls(keys[firsts], *_gather(text, starts[firsts], stops[firsts]))

    @classmethod
    def from_strings(cls, strings: Sequence[str]) -> tuple[Ints, Self]:
        """The key of every string (NONE for ""), and the distinct names among them."""
        return cls.from_spans(*spans_of(strings))

    @classmethod
    def concat(cls, parts: Sequence["Names"]) -> "Names":
        parts = [part for part in parts if len(part)]
        if len(parts) == 1:
            return parts[0]
        book = NameBook()
        for part in parts:
            book.add(part)
        return book.select(book.keys)

    def __len__(self) -> int:
        return len(self.keys)

    def select(self, keys: Ints) -> "Names":
        """The names of those of `keys` that are here."""
        wanted = Table()
        wanted.intern(keys)
        rows = np.flatnonzero(wanted.find(self.keys) >= 0)
        return Names(
            self.keys[rows], *_gather(self.text, self.offsets[rows], self.offsets[rows + 1])
        )

    def to_dict(self) -> dict[int, str]:
        text, offsets = self.text.tobytes(), self.offsets.tolist()
        return {
            key: text[start:stop].decode()
            for key, start, stop in zip(self.keys.tolist(), offsets, offsets[1:], strict=False)
        }


def spans_of(strings: Sequence[str]) -> tuple[Bytes, Ints, Ints]:
    """Strings as one buffer of UTF-8, with where each starts and stops."""
    text = np.frombuffer(bytearray("\0".join([*strings, ""]), "utf-8"), np.uint8)
    stops = np.flatnonzero(text == 0)
    if len(stops) != len(strings):  # a string holds the separator
        stops = np.cumsum([len(string.encode()) + 1 for string in strings]) - 1
    starts = np.zeros_like(stops)
    starts[1:] = stops[:-1] + 1
    return text, starts, stops


class NameBook:
    """Names by key, each with the time of its last use so that old ones can be forgotten."""

    def __init__(self) -> None:
        self._table = Table(_ENTRY)
        self._text = Growable(np.uint8)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def keys(self) -> Ints:
        return self._table.keys

    def add(self, names: Names, used: int = 0) -> None:
        known = len(self)
        rows = self._table.intern(names.keys)
        new = _first_uses(rows, known)
        self._append_text(known, *_gather(names.text, names.offsets[new], names.offsets[new + 1]))
        times = self._table.rows["used"]
        times[rows] = np.maximum(times[rows], used)

    def _append_text(self, first_row: int, offsets: Ints, text: Bytes) -> None:
        entries = self._table.rows[first_row:]
        entries["start"] = offsets[:-1] + len(self._text)
        entries["stop"] = offsets[1:] + len(self._text)
        self._text.extend(text)

    def _text_of(self, rows: Ints) -> tuple[Ints, Bytes]:
        entries = self._table.rows
        return _gather(self._text.rows, entries["start"][rows], entries["stop"][rows])

    def select(self, keys: Ints) -> Names:
        """The distinct names of those of `keys` that are here."""
        distinct = Table()
        distinct.intern(keys)
        rows = self._table.find(distinct.keys)
        rows = rows[rows >= 0]
        return Names(self.keys[rows], *self._text_of(rows))

    def strings(self, keys: Ints) -> list[str]:
        """The name of each key, or "" if it is not here."""
        known = self.select(keys).to_dict()
        return [known.get(key, "") for key in keys.tolist()]

    def forget(self, *, used_before: int, spare: Ints | None = None) -> None:
        """Drop the names that were last used before a time, except the `spare` ones."""
        kept = self._table.rows["used"] >= used_before
        if spare is not None:
            rows = self._table.find(spare)
            kept[rows[rows >= 0]] = True
        offsets, text = self._text_of(np.flatnonzero(kept))
        self._table.keep(kept)
        self._text = Growable(np.uint8)
        self._append_text(0, offsets, text)

    def snapshot(self) -> State:
        return {"table": self._table.snapshot(), "text": self._text.snapshot()}

    def restore(self, state: State) -> None:
        self._table.restore(state["table"])
        self._text.restore(state["text"])
