"""Where each scheme placed the items that a view showed, among its candidates."""

import numpy as np

from clicktide_core.arrays.kernels import Bools, Floats, Ints, Records, kernel, loop
from clicktide_core.arrays.keys import NONE
from clicktide_core.audience.units import sigmoid
from clicktide_core.evaluation.offers import UNIFORM
from clicktide_core.evaluation.sampling import DRAWS, weights

# An item of a ranked view, kept until no more clicks can come.
SHOWN = np.dtype(
    [
        ("ts", "i8"),
        *DRAWS,
        ("stands_for", "f8"),  # how many views, if it is not clicked; 0 outside the sample
        ("stride", "f8"),  # of views with very many candidates, one in this many is ranked
        ("propensity", "f8"),  # 0 unless it is the first item of a randomised view
        ("offered", "i4"),  # how many candidates were on offer
        ("group", "i4"),
        ("is_first", "?"),
        ("is_random", "?"),
    ],
    align=True,
)

# What one scheme made of it.
PLACING = np.dtype(
    [
        ("above", "i4"),  # how many candidates were ranked higher
        ("tied", "i4"),  # and how many the same, with itself; 0 if it was no candidate
        ("chance", "f4"),  # of a click on it
        # Among the candidates that were on offer:
        ("chosen", "f4"),  # 1 if it came first, shared with any that tied
        ("best_chance", "f4"),
        ("advantage", "f4"),  # its chance over the mean one; 0 if it was not on offer
    ]
)


@loop
def place(
    links: Records,
    firsts: Ints,
    slots: Ints,
    candidates: Records,
    offered: Bools,
    log_odds: Floats,
    shown: Records,
    placings: Records,
) -> None:
    """Fill in each link's slot, given the slot of its view's first item and its candidates."""
    for i, link in enumerate(links):
        item, first, start, stop = shown[slots[i]], shown[firsts[i]], link["start"], link["stop"]
        item["ts"], item["group"] = first["ts"], first["group"]
        item["is_random"] = first["is_random"]
        item["stride"], stands_for = weights(first, stop - start)
        item["stands_for"] = stands_for if item["is_first"] else 0.0
        own, listings, on_offer = -1, 0, 0
        for at in range(start, stop):
            on_offer += offered[at]
            if candidates[at]["key"] == link["item"]:
                own, listings = at, listings + 1
        item["offered"] = on_offer
        if item["propensity"] == UNIFORM:
            item["propensity"] = 1 / max(on_offer, 1)
        for scheme, placing in enumerate(placings[slots[i]]):
            scores = log_odds[scheme]
            best, total, above, tied, tied_on_offer = -np.inf, 0.0, 0, 0, 0
            for at in range(start, stop):
                above += scores[at] > scores[own]
                tied += scores[at] == scores[own]
                if offered[at]:
                    best, total = max(best, scores[at]), total + sigmoid(scores[at])
                    tied_on_offer += scores[at] == scores[own]
            placing["best_chance"] = sigmoid(best)
            if own >= 0:
                placing["above"], placing["tied"] = above, tied - listings + 1
                placing["chance"] = sigmoid(scores[own])
            if own >= 0 and offered[own]:
                placing["chosen"] = (scores[own] == best) / (tied_on_offer - listings + 1)
                placing["advantage"] = sigmoid(scores[own]) * on_offer / total


@kernel
def first_choices(rows: int, candidates: Records, log_odds: Floats) -> Ints:
    """Ties go by key, since the order of a page would give away what the site chose."""
    keys = np.zeros((len(log_odds), rows), np.int64)
    for scheme, scores in enumerate(log_odds):
        best = 0.0
        for at, candidate in enumerate(candidates):
            row, key = candidate["row"], candidate["key"]
            leader = keys[scheme, row]
            if leader == NONE or scores[at] > best or (scores[at] == best and key < leader):
                keys[scheme, row], best = key, scores[at]
    return keys
