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
    entries = clicks.pages.pairs
    relevance = model.relevance(entries["query"], entries["item"])
    deviation = model.uncertainty(entries["query"], entries["item"])
    variance = _beta_variance(relevance, clicks.looks) if deviation is None else deviation**2
    doubt = ndtri(settings.confidence) ** 2 * variance
    shown = np.where(clicks.looks > 0, relevance, np.nan)
    return graded_pairs(entries["query"], shown, doubt, settings.partners)


def _beta_variance(relevance: Floats, looks: Floats) -> Floats:
    """For a model with no uncertainty of its own: a rate seen over `looks`, from a flat prior."""
    rate = (relevance * looks + 1) / (looks + 2)
    return rate * (1 - rate) / (looks + 3)
