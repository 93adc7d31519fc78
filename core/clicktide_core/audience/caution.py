"""On its first clicks, a pooled scheme ranks as `emp` does unless it has predicted clearly better.

With so few clicks the items are nearly tied, and any order other than `emp`'s is a gamble of
several percent either way. The scheme learns all the same.
"""

import numpy as np

from clicktide_core.arrays.kernels import Bools, Floats

_ENOUGH_CLICKS = 500
# In log likelihood. Chance can give 3, and finding the overall CTR a little sooner 3 more.
_CLEAR_LEAD = 6.0


def is_unproven(clicks: Floats | float, loss: Floats | float, emp_loss: Floats | float) -> Bools:
    """From the totals of a scheme and of `emp`, at one time or at many."""
    return np.less(clicks, _ENOUGH_CLICKS) & (emp_loss - loss < _CLEAR_LEAD)
