"""Pairs from all the pages of a query: those whose debiased relevance differs with confidence."""

import numpy as np
from scipy.special import ndtri

from clicktide_core.arrays.kernels import Floats
from clicktide_core.clickmodels.model import ClickModel
from clicktide_core.ranker.clicks import Clicks
from clicktide_core.ranker.preferences import Preferences, graded_pairs
from clicktide_core.ranker.settings import RankerSettings


def aggregate_pairs(clicks: Clicks, model: ClickModel, settings: RankerSettings) -> Preferences:
    """`model` has been fitted to the clicks' pages."""
    queries, items = clicks.pages.pairs["query"], clicks.pages.pairs["item"]
    relevance, deviation = model.relevance(queries, items), model.uncertainty(queries, items)
    if deviation is None:
        deviation = relevance * _relative_error(model.attraction(queries, items), clicks.looks)
    doubt = (ndtri(settings.confidence) * deviation) ** 2
    shown = np.where(clicks.looks > 0, relevance, np.nan)
    return graded_pairs(queries, shown, doubt, settings.partners)


def _relative_error(attraction: Floats, looks: Floats) -> Floats:
    """Of a click rate seen over `looks`, from a flat prior. Relevance is a share of that rate."""
    rate = (attraction * looks + 1) / (looks + 2)
    return np.sqrt(rate * (1 - rate) / (looks + 3)) / np.maximum(attraction, 1e-9)
