"""The features of every user, or of every item, and the vectors that they make.

A profile is a run of 32-bit words in one shared arena: a term's row, and after a numeric term the
two halves of its value. Terms without a column are stored too, and count once they are admitted.
"""

import math
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.growable import Growable, renumbering
from clicktide_core.arrays.kernels import Array, Bools, Ints, Record, Records, inlined, loop
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table
from clicktide_core.audience import vocabulary
from clicktide_core.audience.history import SLOTS
from clicktide_core.audience.vocabulary import (
    DEMOGRAPHIC,
    STAMP,
    Terms,
    Vocabulary,
    add_support,
    observe_number,
    standard_rank,
)
from clicktide_core.events import NUMBER

MAX_WORDS = 16_384  # of one profile; past this, its oldest fields go

# What `merge` counts towards admission.
LOOK, ON_VIEW, ON_PROFILE = range(3)

_OWNER = np.dtype(
    [
        ("touched", "i8"),
        ("at", "u4"),
        ("size", "u2"),
        ("room", "u2"),
        ("bias", "f4"),  # in the tensor model
        ("evidence", "f4"),  # the precision that data has added to the bias's prior
        ("history", "u4"),  # of a user who has clicked, the number of theirs
    ],
    align=True,
)


class Store(NamedTuple):
    """Profiles as kernels take them, with room for one merged profile and one vector."""

    owners: Records
    arena: Array
    used: Ints  # of the arena: up to where, and how much of that has an owner
    terms: Terms
    merged: Array
    columns: Array
    values: Array
    groups: Array


class Profiles:
    def __init__(self, min_support: int, max_columns: int, cap: int, *, of_users: bool) -> None:
        self.vocabulary = Vocabulary(min_support, max_columns, of_users=of_users)
        self.table = Table(_OWNER)
        self.evicted = 0
        self._cap = cap
        self._arena = Growable(np.int32)
        self._used = np.zeros(2, np.int64)
        self._scratch = (
            np.zeros(MAX_WORDS, np.int32),
            *(
                np.zeros(max_columns + 1 + SLOTS, dtype)
                for dtype in (np.uint16, np.float32, np.uint8)
            ),
        )

    def __len__(self) -> int:
        return len(self.table)

    @property
    def arrays(self) -> Store:
        """With room in the arena for at least one more profile."""
        self._arena.size = int(self._used[0])
        self._arena.reserve(MAX_WORDS)
        terms = self.vocabulary.arrays
        return Store(self.table.rows, self._arena.buffer, self._used, terms, *self._scratch)

    def vectors(self, rows: Ints) -> Array:
        """The vectors of some owners, as the rows of a dense matrix."""
        dense = np.zeros((len(rows), self.vocabulary.width), np.float32)
        _fill_vectors(self.arrays, rows, dense)
        return dense

    def census(self, rows: Ints) -> tuple[Ints, Ints]:
        """How many features each of some owners has, and how many of them have each column."""
        sizes, counts = np.zeros(len(rows), np.int64), np.zeros(self.vocabulary.width, np.int64)
        _count(self.arrays, rows, sizes, counts)
        return sizes, counts

    def tidy(self) -> Bools | None:
        """Enforce the caps and free unused words. Returns the owners kept, if any were evicted."""
        kept = None
        if len(self) > self._cap:
            leaving = len(self) - self._cap * 9 // 10
            kept = np.ones(len(self), np.bool_)
            kept[np.argsort(self.table.rows["touched"], kind="stable")[:leaving]] = False
            self.table.keep(kept)
            self.evicted += leaving
            self._used[1] = self.table.rows["room"].sum()
        terms = self.vocabulary.table
        if len(terms) > vocabulary.MAX_TERMS:
            rare = self.vocabulary.rare_terms()
            self._compact(renumbering(~rare))
            self.vocabulary.drop(rare)
        elif self._used[0] > 1.5 * self._used[1] + MAX_WORDS:
            self._compact(np.arange(len(terms)))
        return kept

    def _compact(self, numbers: Ints) -> None:
        _compact(self.arrays, np.argsort(self.table.rows["at"]), numbers)

    def snapshot(self) -> State:
        return {
            "vocabulary": self.vocabulary.snapshot(),
            "table": self.table.snapshot(),
            "arena": self._arena.buffer[: self._used[0]].copy(),
            "evicted": self.evicted,
        }

    def restore(self, state: State) -> None:
        self.vocabulary.restore(state["vocabulary"])
        self.table.restore(state["table"])
        self._arena.restore(state["arena"])
        self._used[:] = len(self._arena), self.table.rows["room"].sum()
        self.evicted = state["evicted"]


@inlined
def span(store: Store, owner: int) -> slice:
    """Where a profile is in the arena. That of owner -1 is empty."""
    if owner < 0:
        return slice(0, 0)
    at = np.int64(store.owners[owner]["at"])
    return slice(at, at + np.int64(store.owners[owner]["size"]))


@inlined
def _length(term: Record) -> int:
    return 3 if term["form"] == NUMBER else 1


@loop
def merge(store: Store, old: Array, entries: Records, counting: int, owner_key: int) -> int:
    """Write `entries` to `merged`, then the other fields of `old`. Returns how many words."""
    terms, merged = store.terms, store.merged
    terms.counters[STAMP] += 2
    had, has = terms.counters[STAMP], terms.counters[STAMP] + 1
    at = 0
    while at < len(old):
        terms.rows[old[at]]["stamp"] = had
        at += _length(terms.rows[old[at]])

    n = 0
    for entry in entries:
        if entry["term"] < 0 or terms.rows[entry["term"]]["stamp"] == has:
            continue
        term = terms.rows[entry["term"]]
        if counting == ON_PROFILE and term["stamp"] != had:
            add_support(terms, term)
        elif counting == ON_VIEW and term["column"] == 0:
            # Views are not remembered, so owners are told apart by a bit each until bits run out.
            owners = term["owners"] | 1 << (owner_key & 63)
            if owners != term["owners"] or owners == -1:
                add_support(terms, term)
            term["owners"] = owners
        term["stamp"] = has
        if n + _length(term) <= MAX_WORDS:
            merged[n] = entry["term"]
            if entry["form"] == NUMBER:
                merged[n + 1], merged[n + 2] = entry["value"] >> 32, entry["value"]
                if counting != LOOK and term["column"] > 0:
                    observe_number(terms, term["column"], entry["value"])
            n += _length(term)

    at, field, carried = 0, 0, False
    while at < len(old):
        term = terms.rows[old[at]]
        if term["field"] != field:
            field, carried = term["field"], False
            for entry in entries:
                carried |= entry["field"] == field
        if not carried and n + _length(term) <= MAX_WORDS:
            for word in range(_length(term)):
                merged[n + word] = old[at + word]
            n += _length(term)
        at += _length(term)
    return n


@inlined
def has_room(store: Store) -> bool:
    return bool(store.used[0] + MAX_WORDS <= len(store.arena))


@loop
def update(store: Store, owner: int, entries: Records) -> None:
    """Change the fields that `entries` carry, and keep the others."""
    words = store.merged[: merge(store, store.arena[span(store, owner)], entries, ON_PROFILE, 0)]
    record = store.owners[owner]
    if len(words) > record["room"]:
        store.used[1] += len(words) - record["room"]
        record["at"], record["room"] = store.used[0], len(words)
        store.used[0] += len(words)
    record["size"] = len(words)
    for i in range(len(words)):
        store.arena[record["at"] + i] = words[i]


@inlined
def encode(store: Store, words: Array, uses: float) -> tuple[int, int]:
    """Write the vector to the store's `columns` and `values`. Returns its size, and the person."""
    columns, values, groups = store.columns, store.values, store.groups
    columns[0], values[0] = 0, 1
    n, demographic, person, next_term = 1, 0, 0, 0
    # Stepping by `_length` would make each word wait for the term before it to be loaded.
    for at in range(len(words)):
        if at < next_term:
            continue
        term, to = store.terms.rows[np.uint32(words[at])], np.uint32(n)
        term["uses"] += np.float32(uses)
        person |= term["person"]
        next_term = at + _length(term)
        if term["column"] > 0:
            columns[to], values[to], groups[to] = term["column"], 1, term["group"]
            if term["form"] == NUMBER:
                number = np.int64(words[at + 1]) << 32 | np.int64(words[at + 2]) & 0xFFFFFFFF
                values[to] = standard_rank(store.terms, term["column"], int(number))
            demographic += term["group"] == DEMOGRAPHIC
            n += 1
    # A number counts by its mean square, 1: scaling by its own size would leave only its sign.
    scale_demographic = np.float32(1 / math.sqrt(max(demographic, 1)))
    scale_behaviour = np.float32(1 / math.sqrt(max(n - 1 - demographic, 1)))
    for i in range(1, n):
        values[i] *= scale_demographic if groups[i] == DEMOGRAPHIC else scale_behaviour
    return n, person


@loop
def _fill_vectors(store: Store, rows: Ints, dense: Array) -> None:
    for i in range(len(rows)):
        for j in range(encode(store, store.arena[span(store, rows[i])], 0.0)[0]):
            dense[i, store.columns[j]] = store.values[j]


@loop
def _count(store: Store, rows: Ints, sizes: Ints, counts: Ints) -> None:
    for i in range(len(rows)):
        for j in range(1, encode(store, store.arena[span(store, rows[i])], 0.0)[0]):
            sizes[i] += 1
            counts[store.columns[j]] += store.values[j] > 0


@loop
def _compact(store: Store, order: Ints, numbers: Ints) -> None:
    """Slide the profiles down in place, renumbering their terms and leaving out those at -1."""
    n = 0
    for owner in order:
        words, first, at = store.arena[span(store, owner)], n, 0
        while at < len(words):
            number, length = numbers[words[at]], _length(store.terms.rows[words[at]])
            if number >= 0:
                store.arena[n] = number
                for word in range(1, length):
                    store.arena[n + word] = words[at + word]
                n += length
            at += length
        record = store.owners[owner]
        record["at"], record["size"], record["room"] = first, n - first, n - first
    store.used[0] = store.used[1] = n
