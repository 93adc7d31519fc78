"""What the evaluation adds up, for each scheme and each group of users.

A user's views are not independent, so users are hashed into groups and errors are judged by how
much the groups differ. An unclicked view that is in the sample stands for those that are not.
"""

import math

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints, Record, Records, inlined, loop

RANKS = 4
GROUPS = 1024
_EVEN = 1.4  # leeway, since the number of items on offer may be a guess

SUMS = np.dtype(
    [
        # Triplets' first clicks at each rank and then in all: on all traffic, and on the random.
        ("at_rank", "f8", (2, RANKS + 1)),
        ("even", "f8"),  # of all those clicks, the ones whose propensity was one in the candidates
        # On randomised views. A weight is 1 / propensity where the scheme's choice was shown.
        ("views", "f8"),
        ("clicks", "f8"),
        ("weights", "f8"),
        ("squared_weights", "f8"),
        ("weighted_clicks", "f8"),
        ("direct", "f8"),  # the predicted CTR of the scheme's choice, times (1 - weight)
        ("choices", "f8"),  # clicks, weighted as if every candidate had been as likely
        ("choice_gain", "f8"),  # the log of the clicked item's predicted CTR over the mean one
        # On the first items of all views.
        ("loss_views", "f8"),
        ("loss", "f8"),
    ]
)


@loop
def add_views(sums: Records, shown: Records, placings: Records, slots: Ints) -> None:
    """Count the views of the sample as unclicked. Their clicks put that right."""
    for slot in slots:
        item = shown[slot]
        if item["stands_for"] > 0:
            for scheme, placing in enumerate(placings[slot]):
                views = item["stands_for"] * item["stride"]
                _count(sums[scheme, item["group"]], item, placing, views, False)


@loop
def add_clicks(
    sums: Records, shown: Records, placings: Records, slots: Ints, opens_triplet: Floats
) -> None:
    """Count the first clicks on the items of ranked views."""
    for i, slot in enumerate(slots):
        item = shown[slot]
        stride = item["stride"]
        for scheme, placing in enumerate(placings[slot]):
            total = sums[scheme, item["group"]]
            if item["is_first"]:
                _count(total, item, placing, -item["stands_for"] * stride, False)
                _count(total, item, placing, stride, True)
            if 1 / _EVEN < item["propensity"] * item["offered"] < _EVEN:
                total["even"] += opens_triplet[i] * stride
            above, tied = placing["above"], placing["tied"]
            for traffic in range(2 if item["is_random"] else 1):
                total["at_rank"][traffic, RANKS] += opens_triplet[i] * stride
                # Tied items share their ranks, so that no order of the candidates can help.
                for rank in range(above, min(above + tied, RANKS)):
                    total["at_rank"][traffic, rank] += opens_triplet[i] * stride / tied


@inlined
def _count(total: Record, item: Record, placing: Record, views: float, clicked: bool) -> None:
    chance, is_candidate = np.float64(placing["chance"]), placing["tied"] > 0
    if is_candidate:
        total["loss_views"] += views
        total["loss"] -= views * math.log(chance if clicked else 1 - chance)
    if item["propensity"] == 0:
        return
    weight = placing["chosen"] / item["propensity"]
    total["views"] += views
    total["weights"] += views * weight
    total["squared_weights"] += views * weight**2
    total["direct"] += views * placing["best_chance"] * (1 - weight)
    if clicked:
        total["clicks"] += views
        total["weighted_clicks"] += views * weight
    if clicked and placing["advantage"] > 0:
        evened = views / (item["propensity"] * item["offered"])
        total["choices"] += evened
        total["choice_gain"] += evened * math.log(placing["advantage"])
