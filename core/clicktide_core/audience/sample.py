"""A sample of the visitors that has each once, however active, with their latest vectors."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints, Records, inlined, loop
from clicktide_core.arrays.keys import mix
from clicktide_core.arrays.state import State
from clicktide_core.audience.lanes import LANES, combine
from clicktide_core.audience.units import HOUR

_ENTRIES = 192  # of a vector
_STALE = 14 * 24 * HOUR  # after which a visitor gives way to anyone
_SLOT = np.dtype([("ticket", "i8"), ("seen", "i8"), ("size", "i4"), ("person", "i4")])


class Visitors(NamedTuple):
    """A slot goes to the lowest ticket that hashes to it."""

    slots: Records
    columns: Array
    values: Array


class Sample:
    def __init__(self, size: int) -> None:
        shape = size, _ENTRIES
        self.arrays = Visitors(np.zeros(size, _SLOT), np.zeros(shape, "u2"), np.zeros(shape, "f4"))

    def matrix(self) -> "Matrix":
        slots = self.arrays.slots[self.arrays.slots["size"] > 0]
        starts = np.append(0, np.cumsum(slots["size"]))
        columns, values = np.empty(starts[-1], np.uint16), np.empty(starts[-1], np.float32)
        _pack(self.arrays, columns, values)
        return Matrix(starts, columns, values, slots["person"])

    def forget_columns(self, columns: Ints) -> None:
        if len(columns):
            gone = np.zeros(1 << 16, np.bool_)
            gone[columns] = True
            self.arrays.values[:, : self._widest][gone[self.arrays.columns[:, : self._widest]]] = 0

    @property
    def _widest(self) -> int:
        return int(self.arrays.slots["size"].max())

    def snapshot(self) -> State:
        slots, *entries = self.arrays
        return {"slots": slots.copy(), "entries": [e[:, : self._widest].copy() for e in entries]}

    def restore(self, state: State) -> None:
        self.arrays.slots[:] = state["slots"]
        for entries, stored in zip(self.arrays[1:], state["entries"], strict=True):
            entries[:, : self._widest] = stored


class Matrix(NamedTuple):
    """The sample as a sparse matrix X, with a row for each visitor."""

    starts: Ints
    columns: Array
    values: Array
    people: Array

    def times(self, table: Array) -> Array:
        """X @ table, for a table of lanes."""
        product = np.empty((len(self.people), LANES), np.float32)
        _multiply(*self[:3], np.ascontiguousarray(table, np.float32), product)
        return product

    def mean_signs(self, labels: Ints, count: int, width: int) -> Array:
        """By label and column: how often it is positive, less how often negative."""
        sums = np.zeros((count, width), np.float32)
        _add_up(*self[:3], labels, sums)
        return sums / np.maximum(np.bincount(labels, minlength=count), 1)[:, None]

    def transposed(self, width: int) -> tuple["Matrix", Floats]:
        """Xᵀ, and the mean of each column of X and of its square."""
        starts, sums = np.zeros(width + 2, np.int64), np.zeros((2, width))
        rows, values = np.empty_like(self.columns), np.empty_like(self.values)
        _transpose(*self[:3], starts, rows, values, sums)
        return Matrix(starts[:-1], rows, values, np.zeros(width)), sums / len(self.people)


@inlined
def offer(
    sample: Visitors, visitor: int, person: int, now: int, columns: Array, values: Array
) -> None:
    ticket = mix(visitor, 1)
    at = ((ticket & 0xFFFFFFFF) * len(sample.slots)) >> 32
    slot = sample.slots[at]
    if slot["size"] == 0 or ticket <= slot["ticket"] or now - slot["seen"] > _STALE:
        slot["ticket"], slot["seen"], slot["person"] = ticket, now, person
        slot["size"] = min(len(columns), _ENTRIES)
        for i in range(slot["size"]):
            sample.columns[at, i], sample.values[at, i] = columns[i], values[i]


@loop
def _pack(sample: Visitors, columns: Array, values: Array) -> None:
    n = 0
    for at in range(len(sample.slots)):
        for i in range(sample.slots[at]["size"]):
            columns[n], values[n] = sample.columns[at, i], sample.values[at, i]
            n += 1


@loop
def _multiply(starts: Ints, columns: Array, values: Array, table: Array, product: Array) -> None:
    for row in range(len(product)):
        entries = slice(starts[row], starts[row + 1])
        combine(table, columns[entries], values[entries], product[row])


@loop
def _add_up(starts: Ints, columns: Array, values: Array, labels: Ints, sums: Array) -> None:
    for row in range(len(labels)):
        for at in range(starts[row], starts[row + 1]):
            sums[labels[row], columns[at]] += np.sign(values[at])


@loop
def _transpose(
    starts: Ints, columns: Array, values: Array, ends: Ints, rows: Array, moved: Array, sums: Floats
) -> None:
    for column in columns:
        ends[column + 2] += 1
    for at in range(1, len(ends)):
        ends[at] += ends[at - 1]
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            column, value = columns[at], values[at]
            to = np.uint64(ends[column + 1])
            rows[to], moved[to] = row, value
            ends[column + 1] += 1
            sums[0, column] += value
            sums[1, column] += value * value
