"""Trials: what a scheme is told and asked, one visitor and one item at a time."""

import numpy as np

# Kinds of trial.
SEEN = 0  # a view that opened a triplet
CLICKED = 1  # a triplet's first click
CANDIDATE = 2  # a question, which changes nothing

TRIAL = np.dtype(
    [
        ("ts", "i8"),
        ("key", "i8"),  # of the item
        ("item", "i4"),  # its row, or -1 for a candidate that is not known
        ("row", "i4"),  # of the event, in its batch
        ("weight", "f4"),  # of a view, how many looks it stands for
        # The tensor model's log-odds:
        ("appeal", "f4"),  # for everyone, from the item's features alone
        ("taste", "f4"),  # for the group, less those for everyone
        ("second_taste", "f4"),
        ("quirk", "f4"),  # for the visitor, less those for the group
        ("keenness", "f4"),  # for the visitor and any item
        ("second_share", "f4"),  # how far the visitor is in the second group instead
        ("group", "u1"),  # in this scheme
        ("second", "u1"),
        ("segment", "u1"),  # the visitor's, whatever the scheme
        ("kind", "u1"),
        ("withheld", "?"),  # it is predicted and scored, but not learned
    ],
    align=True,
)
