"""Online EM with forgetting for the user browsing model.

Each parameter is its clicks over its chances: an item's attraction is its clicks over the times
that it was examined, and a cell's examination is its clicks over the times that it held something
attractive. These have the fixed points of the textbook M step, but one pass gets near them even in
slots that are seldom seen, and a correction takes its clicks back exactly.

Clicks tell only the product of the two, so the top slot counts as always examined: relevance is
the click rate that an item would have there.
"""

import numpy as np

from clicktide_core.arrays.kernels import (
    Array,
    Floats,
    Ints,
    Record,
    Records,
    inlined,
    kernel,
    loop,
)
from clicktide_core.arrays.keys import NONE
from clicktide_core.clickmodels.ubm import NO_CLICK, cell_of, posteriors
from clicktide_core.events import PAGE

EVIDENCE_FIELDS = [("clicks", "f8"), ("chances", "f8"), ("faded_at", "i8")]
EVIDENCE = np.dtype(EVIDENCE_FIELDS)
PAIR = np.dtype([*EVIDENCE_FIELDS, ("item", "i8"), ("query", "i8"), ("last_page", "i8")])

# Pages without a query and pages with one are read differently, so each has a table.
FRONT, SEARCH = range(2)
# Beside its cells, a table's rank has a last column that pools them all.
ANY_CLICKS = -1

_LOWEST, _HIGHEST = 1e-6, 1 - 1e-6


@inlined
def _estimate(evidence: Record, prior: float) -> float:
    """The prior counts as much as one click."""
    estimate = (evidence["clicks"] + 1) / (evidence["chances"] + 1 / prior)
    return float(min(max(estimate, _LOWEST), _HIGHEST))


@inlined
def _mean_attraction(all_items: Record) -> float:
    return _estimate(all_items, 0.2)


@inlined
def _rank_examination(table: Records, rank: int) -> float:
    """Over all that happens above the rank."""
    return 1.0 if rank == 0 else _estimate(table[rank, ANY_CLICKS], (1.0 + rank) ** -0.5)


@inlined
def _examination(table: Records, rank: int, distance: int) -> float:
    return 1.0 if rank == 0 else _estimate(table[rank, distance], _rank_examination(table, rank))


@inlined
def _fade(evidence: Record, ts: int, half_life: float) -> None:
    age = ts - evidence["faded_at"]
    if age * 1000 > half_life:
        factor = 0.5 ** (age / half_life)
        evidence["clicks"] *= factor
        evidence["chances"] *= factor
        evidence["faded_at"] = ts


@inlined
def _add(evidence: Record, weight: float, clicked: bool, chance: float) -> None:
    # A correction may take back more than is there, if its pair was evicted in between.
    evidence["clicks"] = max(evidence["clicks"] + weight * clicked, 0.0)
    evidence["chances"] = max(evidence["chances"] + weight * chance, 0.0)


@loop
def learn(
    rows: Records,
    links: Records,
    pair_of_link: Ints,
    pairs: Records,
    tables: Records,
    all_items: Records,
    half_lives: tuple[float, float],
    pages: int,
    examined: Array,
) -> None:
    """Learn from the PAGE rows, numbered after `pages`, and fill `examined` for the other rows.

    `pair_of_link` has the pages' links end to end. The `half_lives` are of everything, and of the
    attraction of stories.
    """
    done, ranks = 0, tables.shape[1]
    for row in rows:
        layout = FRONT if row["query"] == NONE else SEARCH
        table, overall, first = tables[layout], all_items[layout], row["position"] - 1
        if row["kind"] != PAGE:
            for slot in range(row["n_links"]):
                rank = min(first + slot, ranks - 1)
                examined[row["links_at"] + slot] = _rank_examination(table, rank)
            continue

        pages += 1
        ts, half_life = row["ts"], half_lives[0]
        pair_half_life = half_lives[1] if layout == FRONT else half_life
        # A page weighs what it would by now, so that a correction matches what it takes back.
        weight = row["weight"] * 0.5 ** (row["delay"] / half_life)
        pair_weight = row["weight"] * 0.5 ** (row["delay"] / pair_half_life)
        _fade(overall, ts, half_life)
        prior, last_click = _mean_attraction(overall), NO_CLICK
        for slot in range(row["n_links"]):
            pair = pairs[pair_of_link[done + slot]]
            if pair["last_page"] == pages:  # listed higher up, where its click counts
                continue
            pair["last_page"] = pages
            rank, distance = cell_of(first + slot, last_click, ranks)
            cell, whole_rank = table[rank, distance], table[rank, ANY_CLICKS]
            _fade(pair, ts, pair_half_life)
            _fade(cell, ts, half_life)
            _fade(whole_rank, ts, half_life)
            clicked = links[row["links_at"] + slot]["mark"] > 0
            attractive, seen = posteriors(
                _estimate(pair, prior), _examination(table, rank, distance), clicked
            )
            _add(pair, pair_weight, clicked, seen)
            _add(overall, weight, clicked, seen)
            _add(cell, weight, clicked, attractive)
            _add(whole_rank, weight, clicked, attractive)
            if clicked:
                last_click = first + slot
        done += row["n_links"]


@kernel
def attractions(pairs: Records, wanted: Ints, all_items: Record) -> Floats:
    """Of the wanted rows of `pairs`. For row -1, the mean of all items."""
    prior, found = _mean_attraction(all_items), np.empty(len(wanted))
    for i, row in enumerate(wanted):
        found[i] = _estimate(pairs[row], prior) if row >= 0 else prior
    return found


@kernel
def examinations(table: Records) -> Floats:
    """The estimate for each entry of a table."""
    found = np.empty(table.shape)
    for rank in range(len(table)):
        for distance in range(len(table)):
            found[rank, distance] = _examination(table, rank, distance)
        found[rank, ANY_CLICKS] = _rank_examination(table, rank)
    return found
