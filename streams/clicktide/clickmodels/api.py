"""`clicktide clickmodel`, for Python.

A `log` is a polars or pandas frame, a file, a list of them, or pages from `read_pages`. `settings`
are by dotted name, such as `{"clickmodel.passes": 100}`.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clicktide.clickmodels.compare import Comparison, Loaded, Study, make_model
from clicktide.clickmodels.fitted import FittedClickModel
from clicktide.clickmodels.loading import load_pages
from clicktide.errors import UserError
from clicktide.logs import Log
from clicktide.settings import Settings, load_settings
from clicktide_core.clickmodels.pages import Pages

Changes = Mapping[str, Any] | None


def read_pages(log: Any, *, config: Path | str | None = None, settings: Changes = None) -> Pages:
    """A log's pages in order of time, with their clicks. Slice them to hold some out."""
    return _load(log, _settings(config, settings))[0]


def fit_click_model(
    log: Any,
    model: str = "ubm",
    *,
    online: bool = False,
    config: Path | str | None = None,
    settings: Changes = None,
) -> FittedClickModel:
    """One model, fitted to every page."""
    chosen = _settings(config, settings)
    made, (pages, _) = make_model(model, chosen, online), _load(log, chosen)
    if reason := made.refusal(pages):
        raise UserError(reason)
    return FittedClickModel(made, pages)


def compare_click_models(
    log: Any,
    test: Any = None,
    *,
    models: str | Sequence[str] | None = None,
    online: bool = False,
    labels: Any = None,
    config: Path | str | None = None,
    settings: Changes = None,
) -> Comparison:
    """Score models on `test`, or else on the log's last quarter.

    The result's models are fitted to all of `log`.
    """
    chosen = _settings(config, settings)
    study = Study(chosen, models, online=online, labels=labels)
    loaded = _load(log, chosen), None if test is None else _load(test, chosen)
    return study.run(*loaded, keep_models=True)


def _settings(config: Path | str | None, changes: Changes) -> Settings:
    return load_settings(Path(config) if config else None, None, changes or {})


def _load(log: Any, settings: Settings) -> Loaded:
    if isinstance(log, Pages):
        if not len(log):
            raise UserError("there are no pages")
        return log, {"pages": len(log), "clicks": int((log.order > 0).sum())}
    opened = Log(log, settings.input, id_names=True)
    loaded = load_pages(opened, settings)
    for fault in opened.faults[:1]:
        first = f"{opened.where(fault.origin)}: {fault.reason}"
        warnings.warn(f"Rejected {opened.rejected:,} in all, first {first}", stacklevel=3)
    return loaded
