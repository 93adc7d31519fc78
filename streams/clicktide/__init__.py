"""Clicktide: streaming CTR estimates, audience segments and click models.

model = clicktide.replay(frame)
model.rank(user="u1")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clicktide.api.model import Model, load, replay
    from clicktide.api.river import TensorClassifier
    from clicktide.clickmodels.api import compare_click_models, fit_click_model, read_pages
    from clicktide.errors import UserError
    from clicktide.ranker.api import preferences, train_ranker
    from clicktide.ranker.model import Ranker

__all__ = [
    "Model",
    "Ranker",
    "TensorClassifier",
    "UserError",
    "compare_click_models",
    "fit_click_model",
    "load",
    "preferences",
    "read_pages",
    "replay",
    "train_ranker",
]

# Loaded on first use, so that the command line starts at once.
_HOMES = {
    "compare_click_models": "clicktide.clickmodels.api",
    "fit_click_model": "clicktide.clickmodels.api",
    "read_pages": "clicktide.clickmodels.api",
    "Ranker": "clicktide.ranker.model",
    "preferences": "clicktide.ranker.api",
    "train_ranker": "clicktide.ranker.api",
    "Model": "clicktide.api.model",
    "TensorClassifier": "clicktide.api.river",
    "UserError": "clicktide.errors",
    "load": "clicktide.api.model",
    "replay": "clicktide.api.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'clicktide' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
