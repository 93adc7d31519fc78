"""Clicks drawn as positives for a binary classifier, and skipped items as its negatives."""

from dataclasses import dataclass

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.ranker.clicks import Clicks
from clicktide_core.ranker.settings import RankerSettings


@dataclass(frozen=True)
class Labels:
    """How often each entry of a log, or row of documents, is a positive and a negative."""

    positive: Floats
    negative: Floats

    def renumbered(self, rows: Ints, size: int) -> "Labels":
        """In other numbers, without those whose new number is -1."""
        kept = rows >= 0
        sides = self.positive, self.negative
        return Labels(*(np.bincount(rows[kept], side[kept], size).astype(float) for side in sides))


def sample_labels(clicks: Clicks, settings: RankerSettings) -> Labels:
    """Draws are with replacement, so that a click's worth sets its share at any size."""
    rng = np.random.default_rng(settings.seed)
    draws = settings.samples or len(clicks.entry)

    def draw(odds: Array) -> Floats:
        counts = np.zeros(len(odds))
        if odds.any():
            counts[odds > 0] = rng.multinomial(draws, odds[odds > 0] / odds.sum())
        return counts

    worth = clicks.worth if settings.sampling == "position" else None
    skips = np.bincount(clicks.skipped_entries + 1, minlength=clicks.entries + 1)[1:]
    return Labels(draw(np.bincount(clicks.entry, worth, clicks.entries)), draw(skips))
