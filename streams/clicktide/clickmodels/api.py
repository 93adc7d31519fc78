"""`clicktide clickmodel`, for Python.

A `log` is a polars or pandas frame, a file, a list of them, or pages from `read_pages`. `settings`
are by dotted name, such as `{"clickmodel.passes": 100}`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clicktide.clickmodels.compare import Comparison, Study, make_model
from clicktide.clickmodels.fitted import FittedClickModel
from clicktide.clickmodels.loading import NamedPages, load_given
from clicktide.settings import Settings, load_settings

Changes = Mapping[str, Any] | None


def read_pages(
    log: Any, *, config: Path | str | None = None, settings: Changes = None
) -> NamedPages:
    """A log's pages in order of time, with their clicks. Slice them to hold some out."""
    return load_given(log, _settings(config, settings))[0]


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
    made = make_model(model, chosen, online)
    return FittedClickModel(made, load_given(log, chosen)[0], chosen)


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
    loaded = load_given(log, chosen), None if test is None else load_given(test, chosen)
    return study.run(*loaded, keep_models=True)


def _settings(config: Path | str | None, changes: Changes) -> Settings:
    return load_settings(Path(config) if config else None, None, changes or {})
