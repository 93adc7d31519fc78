"""The non-linear click model, after Prasad's report: clicks in any order, with externalities."""

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats
from clicktide_core.clickmodels import walk_sets, walks
from clicktide_core.clickmodels.cascades import last_click_share
from clicktide_core.clickmodels.model import EmModel, Predictions
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.priors import Chances
from clicktide_core.clickmodels.slots import RANKS, Slots
from clicktide_core.clickmodels.walks import LEAVE, START, Walk


class _Jumps(Chances):
    """For each origin, the chances of all targets, with a Dirichlet prior."""

    def update(self, successes: Floats, trials: Floats) -> None:
        counts = successes + self.yes
        self.values = counts / counts.sum(axis=-1, keepdims=True)

    def leap(self, before: Floats, share: float) -> None:
        weights = self.values * (self.values / before) ** share
        self.values = weights / weights.sum(axis=-1, keepdims=True)

    @property
    def log_prior(self) -> float:
        return float((self.yes * np.log(self.values)).sum())


class Nonlinear(EmModel):
    """A click satisfies, or sends the user to any rank, to read down from there (see `walks`).

    The item last clicked changes how the others look: one that would have attracted keeps its pull
    with one chance, and one that would not is lent some with another. Relevance is attraction
    before any click.
    """

    name = "nonlinear"
    longest_page = RANKS

    @property
    def jumps(self) -> Floats:
        """By layout, the slot clicked (or START), and the slot looked at next (or LEAVE)."""
        return self._jumps.values

    def _start(self, slots: Slots) -> None:
        shape = len(self._attraction.values), 3
        self._effect = Chances([last_click_share(slots) / 2.5, 0.85, 0.12], [8, 8, 20], shape)
        self._go_on = self._chances(0.85, 8, (2, 2, RANKS))
        self._jumps = _Jumps(_usual_jumps(), 20, (2, RANKS + 1, RANKS + 1))

    def _pass(self, slots: Slots) -> float:
        parameters = self._attraction, self._effect, self._jumps, self._go_on
        walk = Walk(*(each.values for each in parameters))
        counts = Walk(*(np.zeros((2, *each.shape)) for each in walk))
        log_likelihood = walks.expect(slots, walk, counts)
        counts.jump[0] += np.cumsum(counts.jump[1], axis=-1) * walk.jump  # those past a page's end
        for chances, sums in zip(parameters, counts, strict=True):
            chances.update(*sums)
        return log_likelihood

    def _walk_on(self, pages: Pages) -> Walk:
        effect = self._on(self._effect, pages)
        return Walk(self._attraction_on(pages), effect, self._jumps.values, self._go_on.values)

    def _predict(self, pages: Pages, slots: Slots, luck: Floats) -> Predictions:
        return Predictions(*walk_sets.predict(slots, self._walk_on(pages)))

    def _sample(self, pages: Pages, slots: Slots, rng: np.random.Generator) -> Array:
        walks.sample(slots, self._walk_on(pages), rng)
        return slots.order


def _usual_jumps() -> Floats:
    """The prior: mostly to the next slot down, and otherwise near, or back to the top."""
    origin, target = np.arange(RANKS + 1)[:, None], np.arange(RANKS + 1)
    distance = target - np.where(origin == START, -1, origin)
    weights = np.where(distance == 1, 1.0, 0.1 / (1.0 + np.abs(distance)) ** 2)
    weights[:, 0] += 0.1
    weights[:, LEAVE] = 0.1
    usual: Floats = weights / weights.sum(axis=1, keepdims=True)
    return usual
