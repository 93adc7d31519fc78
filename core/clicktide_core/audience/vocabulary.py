"""The features that have been seen (terms), and the columns of those that are admitted.

A term is a field with one of its values, or a numeric field. It gets a column once enough owners
(users, or items) have had it. Column 0 is the constant. A number is replaced by its rank among a
sample of its field's values, so neither its scale nor its outliers matter.
"""

import math
from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Bools, Ints, Record, Records, inlined, kernel, loop
from clicktide_core.arrays.keys import NONE, key_of, mix
from clicktide_core.arrays.names import NameBook
from clicktide_core.arrays.state import State
from clicktide_core.arrays.table import Table
from clicktide_core.audience.demographics import AGE_CODES, AGE_EDGES, AGE_NAMES, SPELLINGS
from clicktide_core.events import EMPTY, NUMBER, OWN, Events

AGE_CLASS = 3  # a form beside those of `events`: `value` is the number of the class
BEHAVIOUR, DEMOGRAPHIC = range(2)  # the groups that are scaled to unit length
MAX_TERMS = 1_000_000
WIDTH, STAMP = range(2)  # counters

_RUNGS = 128
ENTRY = np.dtype([("term", "i8"), ("field", "i8"), ("value", "i8"), ("form", "u1")], align=True)
_TERM = np.dtype(
    [
        ("field", "i8"),
        ("value", "i8"),
        ("form", "u1"),
        ("group", "u1"),
        ("person", "u1"),  # what it says of age or gender (see `demographics`)
        ("column", "i4"),  # 0 until it is admitted
        ("uses", "f4"),  # recent views
        ("support", "i4"),
        ("owners", "i8"),  # a bit for the hash of each owner that had it on a view
        ("stamp", "i8"),  # scratch for `profiles.merge`
    ],
    align=True,
)


class Terms(NamedTuple):
    """A vocabulary as kernels take it."""

    rows: Records
    ladders: Ints  # for each numeric column, a sorted sample of its values
    observed: Ints  # how many values each ladder has been offered
    counters: Ints
    min_support: int


class Carried(NamedTuple):
    """The features of a batch: those of row i are `entries[starts[i]:starts[i + 1]]`."""

    entries: Records
    starts: Ints


class Vocabulary:
    def __init__(self, min_support: int, max_columns: int, *, of_users: bool) -> None:
        self.table = Table(_TERM)
        self.evicted = 0
        self._min_support = min_support
        self._ladders = np.zeros((max_columns + 1, _RUNGS), np.int64)
        self._observed = np.zeros(max_columns + 1, np.int64)
        self._counters = np.array([1, 0], np.int64)
        self.demographics = np.array(
            [key_of(name) if of_users else NONE for name in ("age", "gender", "geo")]
        )
        self._spellings = np.array([(key_of(word), code) for word, code in SPELLINGS.items()])

    @property
    def width(self) -> int:
        """The columns in use, with the constant."""
        return int(self._counters[WIDTH])

    @property
    def arrays(self) -> Terms:
        rows = self.table.rows
        return Terms(rows, self._ladders, self._observed, self._counters, self._min_support)

    def read(self, events: Events, chosen: Bools, learned: Bools) -> Carried:
        """The own features of the chosen rows. Only `learned` rows bring in new terms."""
        entries, starts = _entries(events.rows, events.features, chosen, self.demographics[0])
        keys = entries["term"].copy()
        if learned[chosen].all():
            entries["term"] = self.table.intern(keys)
        else:
            self.table.intern(keys[np.repeat(learned, np.diff(starts))])
            entries["term"] = self.table.find(keys)
        _define(self.table.rows, entries, self.demographics, self._spellings)
        return Carried(entries, starts)

    def name_keys(self, first: int = 0) -> Ints:
        terms = self.table.rows[first:]
        return np.concatenate([terms["field"], terms["value"]])

    @property
    def admitted(self) -> Records:
        terms: Records = self.table.rows[self.table.rows["column"] > 0]
        return terms

    def column_names(self, names: NameBook) -> list[str]:
        """Such as "gender=female", or "income" for a number. The constant is ""."""
        terms, labels = self.admitted, [""] * self.width
        texts = zip(names.strings(terms["field"]), names.strings(terms["value"]), strict=True)
        for term, (field, value) in zip(terms, texts, strict=True):
            value = AGE_NAMES[term["value"]] if term["form"] == AGE_CLASS else value
            labels[term["column"]] = field if term["form"] == NUMBER else f"{field}={value}"
        return labels

    def turn_over(self) -> Ints:
        """Hand the least used columns to waiting terms that are used far more. Returns them."""
        terms = self.table.rows
        uses, columns = terms["uses"], terms["column"]
        uses *= 0.75
        waiting = np.flatnonzero((columns == 0) & (terms["support"] >= self._min_support))
        admitted = np.flatnonzero(columns)
        rising = waiting[np.argsort(-uses[waiting], kind="stable")][: len(admitted)]
        fading = admitted[np.argsort(uses[admitted], kind="stable")][: len(rising)]
        swapped = uses[rising] > 3 * uses[fading] + 10
        recycled: Ints = columns[fading[swapped]].astype(np.int64)
        columns[rising[swapped]], columns[fading[swapped]] = recycled, 0
        self._observed[recycled] = 0
        self.evicted += len(recycled)
        return recycled

    def rare_terms(self) -> Bools:
        """The terms to drop if there are too many: the least met, and of those the oldest."""
        terms = self.table.rows
        worth = np.where(terms["column"] > 0, np.inf, terms["support"] + terms["uses"])
        rare = np.zeros(len(terms), np.bool_)
        rare[np.argsort(worth, kind="stable")[: len(terms) - MAX_TERMS // 2]] = True
        return rare

    def drop(self, rare: Bools) -> None:
        self.table.keep(~rare)
        self.evicted += int(rare.sum())

    def snapshot(self) -> State:
        return {
            "table": self.table.snapshot(),
            "ladders": self._ladders[: self.width].copy(),
            "observed": self._observed.copy(),
            "counters": self._counters.copy(),
            "evicted": self.evicted,
        }

    def restore(self, state: State) -> None:
        self.table.restore(state["table"])
        self._observed[:], self._counters[:] = state["observed"], state["counters"]
        self._ladders[: self.width] = state["ladders"]
        self.evicted = state["evicted"]


@kernel
def _entries(rows: Records, features: Records, chosen: Bools, age: int) -> tuple[Records, Ints]:
    most = 0
    for i in range(len(rows)):
        most += rows[i]["n_features"] if chosen[i] else 0
    entries, starts = np.empty(most, ENTRY), np.empty(len(rows) + 1, np.int64)
    n = 0
    for i in range(len(rows)):
        starts[i] = n
        for j in range(rows[i]["n_features"] if chosen[i] else 0):
            feature = features[rows[i]["features_at"] + j]
            if feature["scope"] != OWN:
                break
            enter(entries[n], feature, age)
            n += 1
    starts[-1] = n
    return entries[:n], starts


@inlined
def enter(entry: Record, feature: Record, age_field: int) -> None:
    """Write a feature as an entry, with the key of its term in `term`."""
    field, value, form = feature["field"], feature["value"], int(np.int64(feature["form"]))
    if form == NUMBER and field == age_field:
        age = np.int64(value).view(np.float64)
        form, value = AGE_CLASS if 0 < age <= 125 else EMPTY, 0
        for edge in AGE_EDGES:
            value += age >= edge
    elif form == NUMBER:
        value ^= (value >> 63) & 0x7FFFFFFFFFFFFFFF  # now ordered as the floats are
    entry["field"], entry["value"], entry["form"] = field, value, form
    entry["term"] = NONE if form == EMPTY else mix(field, -1 if form == NUMBER else value)


@loop
def _define(terms: Records, entries: Records, demographics: Ints, spellings: Ints) -> None:
    for entry in entries:
        if entry["term"] >= 0 and terms[entry["term"]]["field"] == NONE:
            term = terms[entry["term"]]
            term["field"], term["form"] = entry["field"], entry["form"]
            term["value"] = NONE if entry["form"] == NUMBER else entry["value"]
            for field in demographics:
                if field == entry["field"]:
                    term["group"] = DEMOGRAPHIC
            if entry["form"] == AGE_CLASS:
                term["person"] = AGE_CODES[entry["value"]]
            for at in range(len(spellings) if entry["field"] == demographics[1] else 0):
                if spellings[at, 0] == term["value"]:
                    term["person"] = spellings[at, 1]


@inlined
def add_support(terms: Terms, term: Record) -> None:
    term["support"] = min(term["support"] + 1, terms.min_support)
    room = terms.counters[WIDTH] < len(terms.observed)
    if term["column"] == 0 and term["support"] >= terms.min_support and room:
        term["column"] = terms.counters[WIDTH]
        terms.counters[WIDTH] += 1


@inlined
def observe_number(terms: Terms, column: int, value: int) -> None:
    """Reservoir sampling into the column's ladder, which stays sorted."""
    ladder, at = terms.ladders[column], terms.observed[column]
    terms.observed[column] += 1
    size = min(at + 1, _RUNGS)
    if at >= _RUNGS:
        at = mix(column, at) % (at + 1)
    if at < _RUNGS:
        while at > 0 and ladder[at - 1] > value:
            ladder[at] = ladder[at - 1]
            at -= 1
        while at + 1 < size and ladder[at + 1] < value:
            ladder[at] = ladder[at + 1]
            at += 1
        ladder[at] = value


@inlined
def _count_up_to(ladder: Ints, size: int, value: int) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) >> 1
        if ladder[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def standard_rank(terms: Terms, column: int, value: int) -> float:
    """A number's rank in its field, scaled to mean 0 and variance 1."""
    ladder, size = terms.ladders[column], min(terms.observed[column], _RUNGS)
    twice = _count_up_to(ladder, size, value - 1) + _count_up_to(ladder, size, value)
    return float(math.sqrt(3) * (twice - size) / max(size, 1))
