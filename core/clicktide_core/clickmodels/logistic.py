"""Top-down models whose chances are logistic: `gcm` and `sum`.

A model is a list of terms, each a table of weights with a Gaussian prior. There is no closed M
step, so the E step's slope goes to L-BFGS, whose line search never lowers the objective either.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import logit

from clicktide_core.arrays.kernels import Floats, Ints, Records
from clicktide_core.arrays.table import Table
from clicktide_core.clickmodels import logistic_chain
from clicktide_core.clickmodels.attributes import Attributes, Inputs, no_inputs
from clicktide_core.clickmodels.chain import AFTER_CLICK, AFTER_SKIP, ATTRACT
from clicktide_core.clickmodels.logistic_chain import HISTORIES, RECENT, Factors
from clicktide_core.clickmodels.model import ClickModel, Predictions
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.slots import RANKS, Slots, layouts

_REPEAT = -8.0  # added to the log-odds that an item's second listing attracts
UTILITY = 3  # beside the three chances


@dataclass(frozen=True)
class Term:
    """Weights that add to the log-odds of one chance, one for each group of what `by` names."""

    by: str
    kind: int
    deviation: float  # of the prior
    after_click: bool = False  # only where there is a click above


class _Logistic(ClickModel):
    _uses_attributes = False

    @abstractmethod
    def _terms(self) -> list[Term]: ...

    def _fit(self, pages: Pages, slots: Slots) -> None:
        self._attributes = Attributes(pages if self._uses_attributes else pages[:0])
        self._tables = {by: Table() for by in ("query", "item")}
        for by, table in self._tables.items():
            table.intern(pages.pairs[by])
        groups, inputs, terms = self._groups(pages.pairs), self._inputs(pages), self._terms()
        sizes = [int(groups[term.by][1].max(initial=-1)) + 1 for term in terms]
        cuts = np.cumsum(sizes)[:-1]
        precision = np.repeat([term.deviation**-2 for term in terms], sizes)
        self._offset = float(logit((np.count_nonzero(slots.order) + 1) / (len(slots.order) + 2)))

        def expect(weights: Floats, bends: bool) -> tuple[float, Floats]:
            self._weights = np.split(weights, cuts)
            odds = self._odds(groups)
            sums = Factors(*(np.zeros(each.shape) for each in odds))
            log_likelihood = logistic_chain.gradient(slots, inputs, odds, sums, bends)
            parts = []
            for term, size in zip(terms, sizes, strict=True):
                target, rows = groups[term.by]
                cells = _cells(sums, target, term)
                parts.append(np.bincount(rows + 1, sum(cells), size + 1)[1:])
            return log_likelihood, np.concatenate(parts)

        # Weights are scaled by their curvature, so that rare and common ones move alike.
        scale = (expect(np.zeros(len(precision)), True)[1] + precision) ** -0.5

        def loss(scaled: Floats) -> tuple[float, Floats]:
            weights = scaled * scale
            log_likelihood, slope = expect(weights, False)
            pull = precision * weights
            return float(pull @ weights / 2 - log_likelihood), (pull - slope) * scale

        def record(intermediate_result: OptimizeResult) -> None:
            self.objectives.append(-intermediate_result.fun)
            enough = 5 * self.settings.tolerance * len(pages)
            if len(self.objectives) > 5 and self.objectives[-1] - self.objectives[-6] < enough:
                raise StopIteration

        options = {"maxiter": self.settings.passes, "maxcor": 6, "ftol": 0}
        start = np.zeros(len(scale))
        best = minimize(loss, start, jac=True, method="L-BFGS-B", callback=record, options=options)
        self._weights = np.split(best.x * scale, cuts)

    def _inputs(self, pages: Pages) -> Inputs:
        return self._attributes.inputs(pages) if len(self._attributes) else no_inputs(pages)

    def _groups(self, pairs: Records | dict[str, Ints]) -> dict[str, tuple[str, Ints]]:
        """For each `Term.by`: the factors that it adds to, and the group of each, or -1."""
        queries, items = pairs["query"], pairs["item"]
        layout, history = np.divmod(np.arange(2 * HISTORIES), HISTORIES)
        recent = history % (1 << RECENT)
        distance = np.frexp(recent & -recent)[1]  # to the nearest click above; 0 if it is far
        ranks = np.arange(2 * RANKS)
        of_pairs = {
            "layout": layouts(queries).astype(np.int64),
            "query": self._tables["query"].find(queries),
            "item": self._tables["item"].find(items),
            "pair": self._rows(queries, items),
        }
        return {
            **{by: ("pair", np.append(rows, -1)) for by, rows in of_pairs.items()},
            "rank": ("rank", ranks),
            "clicks": ("history", (history >> RECENT) * 2 + layout),
            "distance": ("history", np.where(history > 0, distance * 2 + layout, -1)),
            "history": ("history", np.where(history > 0, history * 2 + layout, -1)),
            "attribute": ("attribute", np.arange(len(self._attributes))),
        }

    def _odds(self, groups: dict[str, tuple[str, Ints]]) -> Factors:
        pairs = len(groups["pair"][1])
        shapes = (pairs, 2, 3), (2, RANKS, 3), (2, HISTORIES, 3), (len(self._attributes), 3), pairs
        logs = Factors(*(np.zeros(shape) for shape in shapes))
        logs.pair[:, :, ATTRACT] = self._offset
        logs.pair[-1, :, ATTRACT] += _REPEAT
        logs.pair[:, :, AFTER_SKIP] = 2.0
        for term, weights in zip(self._terms(), self._weights, strict=True):
            target, rows = groups[term.by]
            added = np.append(weights, 0.0)[np.minimum(rows, len(weights))]
            for cells in _cells(logs, target, term):
                cells += added
        return Factors(*(np.exp(np.clip(each, -30, 30, out=each), out=each) for each in logs))

    def _predict(self, pages: Pages, slots: Slots, luck: Floats) -> Predictions:
        odds = self._odds(self._groups(pages.pairs))
        return Predictions(*logistic_chain.predict(slots, self._inputs(pages), odds, luck))

    def _odds_of(self, queries: Ints, items: Ints) -> tuple[Factors, Ints]:
        queries, items = np.broadcast_arrays(queries, items)
        groups = self._groups({"query": queries, "item": items})
        return self._odds(groups), groups["layout"][1][:-1]

    def attraction(self, queries: Ints, items: Ints) -> Floats:
        odds, layout = self._odds_of(queries, items)
        at_top = (odds.rank[:, 0, ATTRACT] * odds.history[:, 0, ATTRACT])[layout]
        at_top *= odds.pair[:-1, 0, ATTRACT]
        attraction: Floats = at_top / (1 + at_top)
        return attraction


def _cells(factors: Factors, target: str, term: Term) -> list[Floats]:
    """Views of the entries that a term adds to, in the order of its groups' rows."""
    if term.kind == UTILITY:
        return [factors.utility]
    if target == "pair":
        return [factors.pair[:, above, term.kind] for above in range(term.after_click, 2)]
    return [getattr(factors, target).reshape(-1, 3)[:, term.kind]]


class Gcm(_Logistic):
    """The general click model (Zhu et al., 2010), with logistic links.

    Clicking and going on depend on the query, the item, the rank, the clicks above, and every
    `context` field and feature of the view. Relevance is the chance of a click in the top slot.
    """

    name = "gcm"
    _uses_attributes = True

    def _terms(self) -> list[Term]:
        shared = {"layout": 3.0, "rank": 0.5, "clicks": 0.5, "attribute": 0.3, "query": 0.3}
        return [
            *(Term(by, kind, deviation) for by, deviation in shared.items() for kind in range(3)),
            Term("item", ATTRACT, 0.5),
            Term("pair", ATTRACT, 0.5),
            Term("pair", AFTER_SKIP, 0.4),
            Term("pair", AFTER_CLICK, 0.7),
            Term("distance", ATTRACT, 0.5),
            Term("history", ATTRACT, 0.2),
            Term("layout", ATTRACT, 1.0, after_click=True),
            Term("query", ATTRACT, 0.3, after_click=True),
            Term("pair", ATTRACT, 0.4, after_click=True),
        ]


class Sum(_Logistic):
    """The session utility model (Dupret and Liao, 2010): leave as the clicks' utilities add up.

    The original leaves the choice of clicks open, so here a look attracts and a skip tires as in
    `dbn`. Relevance is attraction times the chance that this click alone ends the search.
    """

    name = "sum"

    def _terms(self) -> list[Term]:
        return [
            *(Term("layout", kind, 3.0) for kind in (ATTRACT, AFTER_SKIP, AFTER_CLICK, UTILITY)),
            Term("query", ATTRACT, 0.3),
            Term("item", ATTRACT, 0.5),
            Term("pair", ATTRACT, 0.5),
            Term("pair", UTILITY, 0.5),
        ]

    def relevance(self, queries: Ints, items: Ints) -> Floats:
        odds, _ = self._odds_of(queries, items)
        going_on = odds.pair[:-1, 0, AFTER_CLICK] / odds.utility[:-1]
        relevance: Floats = self.attraction(queries, items) / (1 + going_on)
        return relevance
