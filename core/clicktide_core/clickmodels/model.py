"""What every click model does: fit, predict, tell relevance, and sample."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.table import Table
from clicktide_core.clickmodels.pages import Pages, pair_keys
from clicktide_core.clickmodels.priors import AttractionPrior, Chances
from clicktide_core.clickmodels.settings import ClickModelSettings
from clicktide_core.clickmodels.slots import NO_LUCK, Slots, slots_of

_WARM_UP = 6  # passes, after which the priors are set for good

AnyPages = TypeVar("AnyPages", bound=Pages)


@dataclass(frozen=True, slots=True)
class Predictions:
    """The chance of a click on each slot. Over a page, the conditional ones multiply out to the
    chance of its set of clicks."""

    plain: Floats  # knowing no click of the page
    conditional: Floats  # knowing which slots above were clicked


class ClickModel(ABC):
    """`queries` and `items` are arrays of keys, of one length. An unseen pair gets its prior."""

    name: ClassVar[str]
    longest_page: ClassVar[int | None] = None

    def __init__(self, settings: ClickModelSettings | None = None) -> None:
        self.settings = settings or ClickModelSettings()
        self.objectives: list[float] = []  # the log posterior, by pass after the warm-up
        self._pyclick = self.settings.priors == "pyclick"
        self._pairs = Table()

    @classmethod
    def refusal(cls, pages: Pages) -> str | None:
        """Why the model cannot take these pages, if it cannot."""
        if cls.longest_page and (longest := pages.lengths.max(initial=0)) > cls.longest_page:
            return f"{cls.name} takes pages of up to {cls.longest_page} items, not {longest}"
        return None

    def fit(self, pages: Pages) -> Self:
        if not len(pages):
            raise ValueError("there are no pages to fit")
        self._pairs, self.objectives = pages.pair_table, []
        self._fit(pages, self._slots(pages))
        return self

    def predict(self, pages: Pages) -> Predictions:
        return self._predict(pages, self._slots(pages), NO_LUCK)

    def sample(self, pages: AnyPages, rng: np.random.Generator) -> AnyPages:
        """The same pages, with clicks drawn from the model."""
        slots = self._slots(pages)._replace(order=np.zeros_like(pages.order))
        return replace(pages, order=self._sample(pages, slots, rng))

    @abstractmethod
    def attraction(self, queries: Ints, items: Ints) -> Floats:
        """The chance of a click once the item is looked at, before any other click."""

    def relevance(self, queries: Ints, items: Ints) -> Floats:
        return self.attraction(queries, items)

    def uncertainty(self, queries: Ints, items: Ints) -> Floats | None:
        """The standard deviation of relevance, from a model that has one."""
        return None

    @abstractmethod
    def _fit(self, pages: Pages, slots: Slots) -> None: ...

    @abstractmethod
    def _predict(self, pages: Pages, slots: Slots, luck: Floats) -> Predictions: ...

    def _sample(self, pages: Pages, slots: Slots, rng: np.random.Generator) -> Array:
        """Top down, each click drawn with its conditional chance."""
        self._predict(pages, slots, rng.random(len(slots.pair)))
        so_far = np.append(0, np.cumsum(slots.order))
        order: Array = so_far[1:] - np.repeat(so_far[pages.starts[:-1]], pages.lengths)
        return np.where(slots.order > 0, order, 0).astype(np.int16)

    def _slots(self, pages: Pages) -> Slots:
        if reason := self.refusal(pages):
            raise ValueError(reason)
        return slots_of(pages, repeats_apart=not self._pyclick)

    def _rows(self, queries: Ints, items: Ints) -> Ints:
        """Where each pair's parameters are, or -1."""
        keys = (np.array(each, np.int64) for each in np.broadcast_arrays(queries, items))
        return self._pairs.find(pair_keys(*keys))


class EmModel(ClickModel):
    """A model whose parameters are chances, fitted by expectation maximisation."""

    def _fit(self, pages: Pages, slots: Slots) -> None:
        self._prior = AttractionPrior(slots, pages.pairs)
        self._attraction = self._prior.chances()
        if self._pyclick:
            self._attraction = Chances(0.5, 2, (len(pages.pairs) + 1,))
        self._start(slots)
        passes = self.settings.passes
        if not self._pyclick and passes > 2 * _WARM_UP:
            self._run(slots, _WARM_UP)
            self._centre_priors()
            passes -= _WARM_UP
        self._run(slots, passes)

    def _run(self, slots: Slots, passes: int) -> None:
        """Items seldom change rank, so plain EM creeps along a ridge, and would stop with the
        position bias far from its best. Every second pass therefore ends with Nesterov's leap."""
        objectives: list[float] = []
        self.objectives = objectives
        parameters = [each for each in vars(self).values() if isinstance(each, Chances)]
        enough = 2 * self.settings.tolerance * len(slots.top)
        settled, streak, leapt = [each.values for each in parameters], 0, False
        for left in reversed(range(passes)):
            objective = sum(each.log_prior for each in parameters) + self._pass(slots)
            overshot, leapt = leapt and objective < objectives[-1], False
            if overshot:
                for each, values in zip(parameters, settled, strict=True):
                    each.values = values
                streak = 0
                continue
            objectives.append(objective)
            if self._pyclick or len(objectives) % 2:
                continue
            gains = np.diff(objectives[-5::2])
            if len(objectives) > 4 and gains[1] < min(gains[0], enough):  # not while gaining speed
                break
            before, settled = settled, [each.values for each in parameters]
            if leapt := streak > 0 and left > 0:
                for each, values in zip(parameters, before, strict=True):
                    each.leap(values, streak / (streak + 3))
            streak += 1

    def _centre_priors(self) -> None:
        """Move the priors to what this model makes of a typical pair."""
        values = self._attraction.values
        self._prior.centre_on(values)
        self._attraction = self._prior.chances()
        self._attraction.values = values

    @abstractmethod
    def _start(self, slots: Slots) -> None:
        """Make the parameters other than attraction: attributes that are `Chances`."""

    @abstractmethod
    def _pass(self, slots: Slots) -> float:
        """An E step and an M step. Returns the log-likelihood from before them."""

    def _chances(self, mean: ArrayLike, weight: ArrayLike, shape: tuple[int, ...] = ()) -> Chances:
        shape = shape or np.shape(mean)
        return Chances(0.5, 2, shape) if self._pyclick else Chances(mean, weight, shape)

    def attraction(self, queries: Ints, items: Ints) -> Floats:
        return self._attraction_of(queries, items)

    def _attraction_of(self, queries: Ints, items: Ints) -> Floats:
        rows = self._rows(queries, items)
        found: Floats = self._attraction.values[rows]
        unseen = [each[rows < 0] for each in np.broadcast_arrays(queries, items)]
        found[rows < 0] = 0.5 if self._pyclick else self._prior.of_unseen(*unseen)
        return found

    def _attraction_on(self, pages: Pages) -> Floats:
        """By `Slots.pair`."""
        known = self._attraction_of(pages.pairs["query"], pages.pairs["item"])
        return np.append(known, self._attraction.values[-1])

    def _of_pairs(self, chances: Chances, queries: Ints, items: Ints) -> Floats:
        """Of parameters by pair, whose last entry is not a pair's and so stands for the unseen."""
        found: Floats = chances.values[self._rows(queries, items)]
        return found

    def _on(self, chances: Chances, pages: Pages) -> Floats:
        """By `Slots.pair`."""
        known = self._of_pairs(chances, pages.pairs["query"], pages.pairs["item"])
        return np.concatenate([known, chances.values[-1:]])
