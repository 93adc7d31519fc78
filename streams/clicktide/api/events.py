"""Python values as events, read by the same rules as any log."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from clicktide.errors import UserError
from clicktide.logs.decode import Decoder
from clicktide.logs.settings import InputSettings
from clicktide_core.events import Events

_YEAR_2200 = 7_258_118_400_000  # stands in for the wall clock


def events_of(values: Sequence[Mapping[str, Any]], settings: InputSettings) -> Events:
    """From events as dicts. NaN is a missing value, and numpy's values count as Python's."""
    try:
        records = [msgspec.json.encode(each, enc_hook=_plain) for each in values]
    except TypeError as error:
        raise UserError(str(error)) from None
    decoded = Decoder(settings).decode(records, np.arange(len(records)), _YEAR_2200)
    if decoded.faults:
        raise UserError(decoded.faults[0].reason)
    return decoded.events


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if hasattr(value, "isoformat"):  # such as a pandas Timestamp
        return value.isoformat()
    raise TypeError(f"an event cannot hold a {type(value).__name__}")
