"""Online EM with forgetting for the user browsing model.

Each parameter is its clicks over its chances: an item's attraction is its clicks over the times
that it was examined, and a cell's examination is its clicks over the times that it held something
attractive. These have the fixed points of the textbook M step, but one pass gets near them even in
slots that are seldom seen. Evidence fades with time, and the table's early evidence also fades with
the count of pages, since it came from poor estimates (stepwise EM: Liang and Klein, 2009).

Clicks tell only the product of the two, so the top slot counts as always examined: relevance is
the click rate that an item would have there. The top slot's cell instead compares its clicks with
those that the items' estimates predicted, and all attractions are scaled by that ratio. Otherwise
an error that they share, such as lagging behind ageing stories, would pass for position bias.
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
from clicktide_core.clickmodels.slots import FRONT, SEARCH
from clicktide_core.clickmodels.ubm import HIGHEST, LOWEST, NO_CLICK, cell_of, posteriors
from clicktide_core.events import PAGE

EVIDENCE = np.dtype([("clicks", "f8"), ("chances", "f8"), ("faded_at", "i8")])
CELL = np.dtype([("evidence", EVIDENCE), ("pages", "f8")])
PAIR = np.dtype([("evidence", EVIDENCE), ("item", "i8"), ("query", "i8"), ("last_page", "i8")])

# Beside its cells, a table's rank has a last column that pools them all.
ANY_CLICKS = -1

_Z = 1.96
_PRIOR, _CALIBRATION_PRIOR = 0.5, 10  # their weights, in clicks
# A cell weighs its nth page as (n + _WARM_UP) ** _RECENCY.
_WARM_UP, _RECENCY = 100, 3


@inlined
def _estimate(evidence: Record, prior: float) -> float:
    estimate = (evidence["clicks"] + _PRIOR) / (evidence["chances"] + _PRIOR / prior)
    return float(min(max(estimate, LOWEST), HIGHEST))


@inlined
def _estimate_to_learn_from(evidence: Record, prior: float) -> float:
    """With a prior that fades as evidence comes. Poor items stand low, so a lasting pull towards
    the mean would overrate them, and their slots would seem less examined than they are."""
    weight = _PRIOR / (1 + evidence["chances"] * prior / 2)
    estimate = (evidence["clicks"] + weight) / (evidence["chances"] + weight / prior)
    return float(min(max(estimate, LOWEST), HIGHEST))


@inlined
def _mean_attraction(all_items: Record) -> float:
    return _estimate(all_items, 0.2)


@inlined
def _rank_examination(table: Records, rank: int) -> float:
    """Over all that happens above the rank."""
    prior = 1 / np.sqrt(1.0 + rank)
    return 1.0 if rank == 0 else _estimate(table[rank, ANY_CLICKS]["evidence"], prior)


@inlined
def _examination(table: Records, rank: int, distance: int) -> float:
    prior = _rank_examination(table, rank)
    if distance:  # a click just above shows that the user has come this far
        prior += (1 - prior) * 0.7**distance
    return 1.0 if rank == 0 else _estimate(table[rank, distance]["evidence"], prior)


@inlined
def _calibrated(attraction: float, table: Records) -> float:
    top = table[0, 0]["evidence"]
    ratio = (top["clicks"] + _CALIBRATION_PRIOR) / (top["chances"] + _CALIBRATION_PRIOR)
    return float(min(attraction * ratio, HIGHEST))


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


@inlined
def _add_to_cell(cell: Record, weight: float, clicked: bool, chance: float) -> None:
    evidence = cell["evidence"]
    if weight > 0:
        cell["pages"] += 1
        factor = 1 - _RECENCY / (cell["pages"] + _WARM_UP)
        evidence["clicks"] *= factor
        evidence["chances"] *= factor
    _add(evidence, weight, clicked, chance)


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
            _fade(pair["evidence"], ts, pair_half_life)
            _fade(cell["evidence"], ts, half_life)
            _fade(whole_rank["evidence"], ts, half_life)
            clicked = links[row["links_at"] + slot]["mark"] > 0
            estimate = _estimate_to_learn_from(pair["evidence"], prior)
            attractive, seen = posteriors(
                _calibrated(estimate, table), _examination(table, rank, distance), clicked
            )
            _add(pair["evidence"], pair_weight, clicked, seen)
            _add(overall, weight, clicked, seen)
            _add_to_cell(cell, weight, clicked, attractive if rank else estimate)
            _add_to_cell(whole_rank, weight, clicked, attractive)
            if clicked:
                last_click = first + slot
        done += row["n_links"]


@kernel
def attractions(
    pairs: Records, wanted: Ints, layouts: Array, tables: Records, all_items: Records
) -> Floats:
    """Of the wanted rows of `pairs`, with Wilson intervals. For row -1, the mean of all items."""
    found = np.empty((3, len(wanted)))
    for i, row in enumerate(wanted):
        estimate = prior = _mean_attraction(all_items[layouts[i]])
        trials = _PRIOR / prior
        if row >= 0:
            estimate = _estimate(pairs[row]["evidence"], prior)
            trials += pairs[row]["evidence"]["chances"]
        found[0, i] = mean = _calibrated(estimate, tables[layouts[i]])
        pull = _Z**2 / trials
        centre, reach = mean + pull / 2, np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
        found[1, i], found[2, i] = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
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
