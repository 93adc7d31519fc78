"""Top-down models whose parameters are plain chances: `cascade`, `dcm`, `dbn` and `ccm`.

They are one chain. A click satisfies with a chance of its pair's, and the user goes on with one
chance after a skip, another after a click that did not satisfy, and a third after one that did.
Each model fixes some of these, and ties others together.
"""

from abc import abstractmethod

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints, kernel
from clicktide_core.clickmodels.chain import (
    AFTER_CLICK,
    AFTER_SKIP,
    ATTRACT,
    LONGEST,
    infer_looks,
    next_look,
)
from clicktide_core.clickmodels.model import EmModel, Predictions
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.priors import Chances
from clicktide_core.clickmodels.slots import RANKS, Slots, is_clicked, rank_of

SKIPPED, UNSATISFIED, SATISFIED = range(3)
_SATISFACTION_WEIGHT = 8.0


class _Chain(EmModel):
    """Counts are successes, then trials. Those of moves are by outcome, layout and rank."""

    @abstractmethod
    def _going_on(self) -> tuple[Floats | float, ...]:
        """After each outcome: a number, or an array by layout and rank."""

    def _satisfaction(self, pages: Pages | None) -> Floats:
        """By `Slots.pair`, of the training pages unless others are given."""
        return np.zeros(len(pages.pairs) + 1 if pages is not None else len(self._attraction.values))

    @abstractmethod
    def _maximise(self, attraction: Floats, satisfaction: Floats, moves: Floats) -> None: ...

    def _moves(self) -> Floats:
        return np.array([each + np.zeros((2, RANKS)) for each in self._going_on()])

    def _pass(self, slots: Slots) -> float:
        pairs, moves = np.zeros((len(self._attraction.values), 4)), np.zeros((2, 3, 2, RANKS))
        chances = self._attraction.values, self._satisfaction(None), self._moves()
        log_likelihood = _expect(slots, *chances, pairs, moves)
        self._maximise(pairs.T[:2], pairs.T[2:], moves)
        return log_likelihood

    def _predict(self, pages: Pages, slots: Slots, luck: Floats) -> Predictions:
        chances = self._attraction_on(pages), self._satisfaction(pages), self._moves()
        return Predictions(*_predict(slots, *chances, luck))


class Cascade(_Chain):
    """The cascade model (Craswell et al., 2008): top down, until the first click."""

    name = "cascade"

    def _fit(self, pages: Pages, slots: Slots) -> None:
        # Clicks below the first cannot happen in this model, so they are left out.
        clicks = np.flatnonzero(slots.order)
        page_of = np.searchsorted(slots.starts, clicks, side="right")
        order = slots.order.copy()
        order[clicks[1:][page_of[1:] == page_of[:-1]]] = 0
        super()._fit(pages, slots._replace(order=order))

    def _start(self, slots: Slots) -> None:
        """It has no others."""

    def _going_on(self) -> tuple[Floats | float, ...]:
        return 1.0, 0.0, 0.0

    def _maximise(self, attraction: Floats, satisfaction: Floats, moves: Floats) -> None:
        self._attraction.update(*attraction)


class Dcm(_Chain):
    """The dependent click model (Guo et al., 2009): after a click, go on with a chance per rank."""

    name = "dcm"

    def _start(self, slots: Slots) -> None:
        self.after_click = self._chances(0.5, 2, (2, RANKS))

    def _going_on(self) -> tuple[Floats | float, ...]:
        return 1.0, self.after_click.values, 0.0

    def _maximise(self, attraction: Floats, satisfaction: Floats, moves: Floats) -> None:
        self._attraction.update(*attraction)
        self.after_click.update(*moves[:, UNSATISFIED])


class Dbn(_Chain):
    """The dynamic Bayesian network (Chapelle and Zhang, 2009): go on unless satisfied or tired.

    Relevance is attraction times satisfaction.
    """

    name = "dbn"

    def relevance(self, queries: Ints, items: Ints) -> Floats:
        return self.attraction(queries, items) * self._of_pairs(self._satisfies, queries, items)

    def _start(self, slots: Slots) -> None:
        self._usual = last_click_share(slots) / 2  # the rest is put down to tiring
        self._satisfies = self._satisfaction_prior()
        self.perseverance = self._chances(0.8, 2, (2, 1))

    def _satisfaction_prior(self) -> Chances:
        return self._chances(self._usual, _SATISFACTION_WEIGHT, self._attraction.values.shape)

    def _centre_priors(self) -> None:
        super()._centre_priors()
        self._satisfies = self._satisfaction_prior()

    def _going_on(self) -> tuple[Floats | float, ...]:
        return self.perseverance.values, self.perseverance.values, 0.0

    def _satisfaction(self, pages: Pages | None) -> Floats:
        return self._satisfies.values if pages is None else self._on(self._satisfies, pages)

    def _maximise(self, attraction: Floats, satisfaction: Floats, moves: Floats) -> None:
        self._attraction.update(*attraction)
        self._satisfies.update(*satisfaction)
        self._usual = (satisfaction[0].sum() + 1) / (satisfaction[1].sum() + 2)
        self.perseverance.update(*moves[:, :SATISFIED].sum(axis=(1, 3))[..., None])


class Ccm(_Chain):
    """The click chain model (Guo et al., 2009): a click satisfies as often as its item attracts."""

    name = "ccm"

    def _start(self, slots: Slots) -> None:
        self.alphas = self._chances(np.array([0.8, 0.6, 0.4]).reshape(3, 1, 1), 2, (3, 2, 1))

    def _going_on(self) -> tuple[Floats | float, ...]:
        return tuple(self.alphas.values)

    def _satisfaction(self, pages: Pages | None) -> Floats:
        return self._attraction.values if pages is None else self._attraction_on(pages)

    def _maximise(self, attraction: Floats, satisfaction: Floats, moves: Floats) -> None:
        self._attraction.update(*(attraction + satisfaction))
        self.alphas.update(*moves.sum(axis=3, keepdims=True))


def last_click_share(slots: Slots) -> float:
    """The share of clicks that no other click follows."""
    return (np.count_nonzero(slots.order == 1) + 1) / (np.count_nonzero(slots.order) + 2)


@kernel
def _expect(
    slots: Slots, attraction: Floats, satisfaction: Floats, go: Floats, pairs: Floats, moves: Floats
) -> float:
    chances, looks, log_likelihood = np.empty((LONGEST, 3)), np.empty(LONGEST), 0.0
    for page in range(len(slots.top)):
        start, stop, layout = slots.starts[page], slots.starts[page + 1], slots.layout[page]
        for slot in range(start, stop):
            pair, rank = slots.pair[slot], rank_of(slots, page, slot)
            chances[slot - start, ATTRACT] = attraction[pair]
            chances[slot - start, AFTER_SKIP] = go[SKIPPED, layout, rank]
            if slots.order[slot]:
                chances[slot - start, AFTER_CLICK] = (
                    satisfaction[pair] * go[SATISFIED, layout, rank]
                    + (1 - satisfaction[pair]) * go[UNSATISFIED, layout, rank]
                )
        log_likelihood += infer_looks(chances, slots.order[start:stop], looks)
        for slot in range(start, stop):
            pair, rank, at = slots.pair[slot], rank_of(slots, page, slot), slot - start
            pairs[pair, 0] += slots.order[slot] > 0
            pairs[pair, 1] += looks[at]
            if slot == stop - 1:  # nothing shows whether the user would have gone on
                break
            went_on = looks[at + 1]
            if slots.order[slot] == 0:
                moves[0, SKIPPED, layout, rank] += went_on
                moves[1, SKIPPED, layout, rank] += looks[at]
                continue
            either = chances[at, AFTER_CLICK]
            for outcome in (UNSATISFIED, SATISFIED):
                prior = satisfaction[pair] if outcome == SATISFIED else 1 - satisfaction[pair]
                on = went_on * prior * go[outcome, layout, rank] / max(either, 1e-300)
                off = (1 - went_on) * prior * (1 - go[outcome, layout, rank]) / (1 - either)
                moves[0, outcome, layout, rank] += on
                moves[1, outcome, layout, rank] += on + off
                pairs[pair, 2] += (on + off) * (outcome == SATISFIED)
            pairs[pair, 3] += 1
    return log_likelihood


@kernel
def _predict(
    slots: Slots, attraction: Floats, satisfaction: Floats, go: Floats, luck: Floats
) -> tuple[Floats, Floats]:
    plain, conditional = np.empty(len(slots.pair)), np.empty(len(slots.pair))
    for page in range(len(slots.top)):
        layout, reach, look = slots.layout[page], 1.0, 1.0
        for slot in range(slots.starts[page], slots.starts[page + 1]):
            pair, rank = slots.pair[slot], rank_of(slots, page, slot)
            attract, skip = attraction[pair], go[SKIPPED, layout, rank]
            click = satisfaction[pair] * go[SATISFIED, layout, rank]
            click += (1 - satisfaction[pair]) * go[UNSATISFIED, layout, rank]
            plain[slot], conditional[slot] = reach * attract, look * attract
            reach *= attract * click + (1 - attract) * skip
            clicked = is_clicked(slots, slot, conditional[slot], luck)
            look = next_look(look, clicked, attract, skip, click)
    return plain, conditional
