"""How well a model predicts pages, and how often people click out of order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clicktide_core.clickmodels.model import Predictions
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.ubm import HIGHEST, LOWEST


class Scores:
    """Running totals over the pages that are added, by rank on the page."""

    def __init__(self) -> None:
        self._pages = 0
        self._sums = np.zeros((3, 0))  # slots, then the logs of plain and conditional chances

    def add(self, pages: Pages, predictions: Predictions) -> None:
        ranks, clicked = pages.ranks, pages.order > 0
        self._pages += len(pages)
        slots = np.bincount(ranks, minlength=self._sums.shape[1])
        self._sums = np.pad(self._sums, ((0, 0), (0, len(slots) - self._sums.shape[1])))
        self._sums[0] += slots
        for row, chances in enumerate((predictions.plain, predictions.conditional), 1):
            happened = np.clip(np.where(clicked, chances, 1 - chances), LOWEST, HIGHEST)
            self._sums[row] += np.bincount(ranks, np.log(happened), len(slots))

    def summary(self) -> dict[str, Any]:
        plain, conditional = np.exp(-self._sums[1:] / self._sums[0])
        return {
            "log_likelihood": float(self._sums[2].sum() / self._pages),
            "perplexity": float(plain.mean()),
            "conditional_perplexity": float(conditional.mean()),
            "perplexity_by_rank": plain.tolist(),
            "conditional_perplexity_by_rank": conditional.tolist(),
        }


@dataclass(frozen=True, slots=True)
class ClickOrder:
    multi_click_pages: int
    out_of_order_pages: int  # with a click above an earlier one
    out_of_order_share: float  # of those with several clicks
    jumps: dict[str, int]  # by earlier rank minus later rank, so 1 then 2 is -1


def click_order(pages: Pages) -> ClickOrder:
    slots = np.flatnonzero(pages.order)
    page_of = np.searchsorted(pages.starts, slots, side="right")
    slots = slots[np.lexsort((pages.order[slots], page_of))]
    same_page = page_of[1:] == page_of[:-1]
    jumps, page_of = (slots[:-1] - slots[1:])[same_page], page_of[1:][same_page]
    several, out_of_order = len(np.unique(page_of)), len(np.unique(page_of[jumps > 0]))
    sizes, counts = np.unique(jumps, return_counts=True)
    return ClickOrder(
        several,
        out_of_order,
        out_of_order / max(several, 1),
        dict(zip(map(str, sizes.tolist()), counts.tolist(), strict=True)),
    )
