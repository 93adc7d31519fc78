"""`clicktide preferences` and `clicktide ranker`, for Python.

`log` is a polars or pandas frame, a file, or a list of them. `settings` are by dotted name, such as
`{"ranker.max_age": "30d"}`.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from clicktide.logs import Log
from clicktide.outputs.messages import warn_of_rejected
from clicktide.ranker.compare import Comparison, compare_methods
from clicktide.ranker.export import Export, schema_of
from clicktide.ranker.inputs import Inputs, read_inputs
from clicktide.ranker.summary import warning_lines
from clicktide.settings import Settings, load_settings

File = Path | str


def preferences(
    log: Any,
    method: str = "order",
    *,
    config: File | None = None,
    settings: Mapping[str, Any] | None = None,
) -> pl.DataFrame:
    """The pairs of `order` or `aggregate`, or the labels of `sampling`."""
    blank = pl.DataFrame(schema=schema_of(method))
    inputs, chosen = _read(log, config, settings, None, None)
    return pl.concat([blank, *Export(inputs.pages, None, method, chosen).frames()])


def train_ranker(
    log: Any,
    features: File,
    test: File | None = None,
    *,
    by: str | Sequence[str] = (),
    config: File | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Comparison:
    """Train by every method on an SVMlight file and the log, and compare them on `test`."""
    inputs, chosen = _read(log, config, settings, features, test)
    fields = [by] if isinstance(by, str) else by
    return compare_methods(inputs, chosen, fields, lambda stage, share: None)


def _read(
    log: Any,
    config: File | None,
    changes: Mapping[str, Any] | None,
    features: File | None,
    test: File | None,
) -> tuple[Inputs, Settings]:
    config, features, test = (Path(file) if file else None for file in (config, features, test))
    settings = load_settings(config, None, changes or {})
    opened = Log(log, settings.input)
    inputs = read_inputs(opened, settings, features, test)
    warn_of_rejected(opened, stacklevel=3)
    for line in warning_lines(inputs.report):
        warnings.warn(line, stacklevel=3)
    return inputs, settings
