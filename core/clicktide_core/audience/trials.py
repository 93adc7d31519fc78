"""Trials: what a scheme is told and asked, one visitor and one item at a time."""

import numpy as np

# Kinds of trial.
SEEN = 0  # a view that opened a triplet
CLICKED = 1  # a triplet's first click
CANDIDATE = 2  # a question, which changes nothing

TRIAL = np.dtype(
    [
        ("ts", "i8"),  # never goes back
        ("key", "i8"),  # of the item
        ("bucket", "i8"),
        ("item", "i4"),  # its row, or -1 for a candidate that is not known
        ("row", "i4"),  # of the event, in its batch
        ("weight", "f4"),  # of a view, how many looks it stands for
        ("taste", "f4"),  # the tensor model's log-odds for this segment, less those for everyone
        ("appeal", "f4"),  # its log-odds for everyone, from the item's features alone
        ("segment", "u1"),
        ("kind", "u1"),
    ],
    align=True,
)
