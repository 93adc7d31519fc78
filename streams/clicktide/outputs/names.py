"""From keys back to text, a column at a time."""

import polars as pl
import pyarrow as pa

from clicktide_core.arrays.kernels import Ints
from clicktide_core.arrays.names import Names
from clicktide_core.arrays.table import Table


def name_column(keys: Ints, names: Names) -> pl.Series:
    """The name of each key, or null where there is none."""
    text = pa.LargeStringArray.from_buffers(
        len(names), pa.py_buffer(names.offsets), pa.py_buffer(names.text)
    )
    known = Table()
    known.intern(names.keys)
    return pl.Series(text).gather(pl.Series(known.find(keys)).replace(-1, None))
