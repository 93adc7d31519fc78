"""A hash table from keys to dense rows, which answers a whole batch of keys at a time."""

import numpy as np
from numpy.typing import DTypeLike

from clicktide_core.arrays.growable import Growable
from clicktide_core.arrays.kernels import Array, Bools, Ints, inlined, kernel, loop
from clicktide_core.arrays.keys import NONE
from clicktide_core.arrays.prefetch import prefetch
from clicktide_core.arrays.state import State

# A slot of the index is 0, or a key's high half beside its row number plus one.
_ROW_BITS = 0xFFFFFFFF
_LOOK_AHEAD = 24


@inlined
def _slot_of(index: Ints, keys: Ints, key: int) -> int:
    """The slot that holds `key`, or the free one where it belongs."""
    mask = len(index) - 1
    slot = key & mask
    while index[slot] != 0:
        if (index[slot] ^ key) >> 32 == 0 and keys[(index[slot] & _ROW_BITS) - 1] == key:
            break
        slot = (slot + 1) & mask
    return slot


@inlined
def row_of(index: Ints, keys: Ints, key: int) -> int:
    """`Table.find` for one key inside a kernel, given the table's `index` and `keys`."""
    return int(index[_slot_of(index, keys, key)] & _ROW_BITS) - 1


@kernel
def _find(index: Ints, keys: Ints, wanted: Ints) -> Ints:
    rows = np.empty(len(wanted), np.int64)
    for i in range(len(wanted)):
        if i + _LOOK_AHEAD < len(wanted):
            prefetch(index, wanted[i + _LOOK_AHEAD] & (len(index) - 1))
        rows[i] = row_of(index, keys, wanted[i])
    return rows


@loop
def _intern(index: Ints, keys: Ints, size: int, wanted: Ints, rows: Ints) -> tuple[int, int]:
    """Fill `rows` until the table is full. Returns its new size and the number of keys done."""
    room = min(len(keys), len(index) * 2 // 3)
    for i in range(len(wanted)):
        if i + _LOOK_AHEAD < len(wanted):
            prefetch(index, wanted[i + _LOOK_AHEAD] & (len(index) - 1))
        key = wanted[i]
        slot = _slot_of(index, keys, key)
        if index[slot] == 0 and key != NONE:
            if size >= room:
                return size, i
            keys[size] = key
            size += 1
            index[slot] = (key & ~_ROW_BITS) | size
        rows[i] = (index[slot] & _ROW_BITS) - 1
    return size, len(wanted)


@loop
def _fill(index: Ints, keys: Ints) -> None:
    for row in range(len(keys)):
        if row + _LOOK_AHEAD < len(keys):
            prefetch(index, keys[row + _LOOK_AHEAD] & (len(index) - 1))
        slot = keys[row] & (len(index) - 1)
        while index[slot] != 0:
            slot = (slot + 1) & (len(index) - 1)
        index[slot] = (keys[row] & ~_ROW_BITS) | (row + 1)


class Table:
    """Rows are numbered in the order that their keys first came, and start as zeros."""

    def __init__(self, dtype: DTypeLike = np.bool_) -> None:
        self._keys = Growable(np.int64)
        self._rows = Growable(dtype)
        self.index: Ints = np.zeros(1024, np.int64)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def keys(self) -> Ints:
        return self._keys.rows

    @property
    def rows(self) -> Array:
        return self._rows.rows

    def find(self, keys: Ints) -> Ints:
        """The row of each key, or -1."""
        return _find(self.index, self.keys, np.ascontiguousarray(keys))

    def intern(self, keys: Ints) -> Ints:
        """The row of each key, added if it is new. NONE gets -1."""
        keys = np.ascontiguousarray(keys)
        rows = np.empty(len(keys), np.int64)
        self._keys.reserve(len(keys))
        done = 0
        while True:
            self._keys.size, more = _intern(
                self.index, self._keys.buffer, len(self), keys[done:], rows[done:]
            )
            done += more
            if done == len(keys):
                break
            # Small tables take large strides, since each stride places every key again.
            self._reindex(at_least=min(4 * len(self.index), 1 << 21))
        self._rows.grow(len(self) - len(self._rows))
        return rows

    def keep(self, kept: Bools) -> None:
        """Drop the other rows. `renumbering(kept)` says where the kept ones went."""
        self._keys.keep(kept)
        self._rows.keep(kept)
        self._reindex()

    def clear(self) -> None:
        """Drop every row, but keep the room: a table that is rebuilt fills up again."""
        self._keys.size = self._rows.size = 0
        self.index.fill(0)

    def _reindex(self, at_least: int = 0) -> None:
        slots = max(1024, at_least, 1 << (2 * len(self)).bit_length())
        if slots <= len(self.index) <= 4 * slots:
            self.index.fill(0)
        else:
            self.index = np.zeros(slots, np.int64)
        _fill(self.index, self.keys)

    def snapshot(self) -> State:
        return {"keys": self._keys.snapshot(), "rows": self._rows.snapshot()}

    def restore(self, state: State) -> None:
        self._keys.restore(state["keys"])
        self._rows.restore(state["rows"])
        self._reindex()
