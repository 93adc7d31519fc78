"""Settled triplets as a table, for the triplets topic and for `replay --triplets`."""

import polars as pl

from clicktide.outputs.names import name_column
from clicktide_core.arrays.kernels import Records
from clicktide_core.arrays.names import Names


def triplet_frame(triplets: Records, names: Names) -> pl.DataFrame:
    """`ts` is the time of the first view, and `user` is null for a visitor with no id."""
    return pl.DataFrame(
        {
            "user": name_column(triplets["user"], names),
            "item": name_column(triplets["item"], names),
            "clicked": triplets["clicked"].astype("i1"),
            "ts": triplets["ts"].copy(),
        }
    )
