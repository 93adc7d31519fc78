"""Models in which a table gives the chance of a look: `pbm`, `ubm` and `bbm`.

A slot's outcome depends only on its pair and its cell of the table, so EM runs over the counts of
those two together, which are far fewer than the slots.
"""

from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from clicktide_core.arrays.kernels import Array, Floats, Ints, Records, kernel, loop
from clicktide_core.clickmodels.model import EmModel, Predictions
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.priors import PRIOR_CLICKS
from clicktide_core.clickmodels.slots import RANKS, Slots, is_clicked, layouts
from clicktide_core.clickmodels.ubm import NO_CLICK, cell_of, posteriors

_COUNT = np.dtype([("pair", "i4"), ("cell", "i4"), ("clicks", "i4"), ("skips", "i4")])
_CELL_CLICKS = 2.0  # the weight of a cell's prior
_DISTANCES = 3  # from a click that have a prior of their own
_HIGHEST_PRIOR = 0.99
_NODES = np.linspace(-7, 5, 25)  # in standard deviations of the log-odds


class Ubm(EmModel):
    """The user browsing model (Dupret and Piwowarski, 2008).

    A look depends on the rank and on the distance to the nearest click above. Clicks tell only
    the product of the two, so looks are relative to the top slot, and relevance is the click rate
    that an item would have there.
    """

    name = "ubm"
    _columns: ClassVar[int] = RANKS

    @property
    def examination(self) -> Floats:
        """Relative to the top slot: by layout, by rank from 0, and by `cell_of`'s column."""
        table = self._table
        return table / table[:, :1, :1]

    @property
    def _table(self) -> Floats:
        return self._examination.values.reshape(2, RANKS, self._columns)

    def attraction(self, queries: Ints, items: Ints) -> Floats:
        return self._attraction_of(queries, items) * self._top(queries)

    def _top(self, queries: Ints) -> Floats:
        top: Floats = self._table[layouts(queries), 0, 0]
        return top

    def _fit(self, pages: Pages, slots: Slots) -> None:
        self._counts = _count(slots, self._columns)
        super()._fit(pages, slots)
        self._finish()
        del self._counts, self._totals

    def _finish(self) -> None:
        """Use the counts for the last time."""

    def _start(self, slots: Slots) -> None:
        """A cell's prior is its rank's click rate, times a factor for its distance from a click.

        A click shows that the user has come far, so below one only the root of that rate counts.
        """
        counts, shape = self._counts, (2, RANKS, self._columns)
        bias = self._prior.rank_bias[:, :, None] ** np.where(np.arange(self._columns), 0.5, 1)
        expected = (counts["clicks"] + counts["skips"]) * self._attraction.values[counts["pair"]]
        clicks, expected = (
            np.bincount(counts["cell"], each, np.prod(shape)).reshape(shape)
            for each in (counts["clicks"], expected)
        )
        distance = np.minimum(np.arange(self._columns), _DISTANCES)
        pooled = distance[:, None] == distance
        mean = (
            bias * ((clicks.sum(1) @ pooled + 2) / ((expected * bias).sum(1) @ pooled + 2))[:, None]
        )
        mean[:, 0] = 1
        # Some slots may be likelier to be clicked than the top one, so the scale leaves them room.
        most = np.where(expected > _CELL_CLICKS, mean, 1).max(axis=(1, 2))
        top = np.clip(_HIGHEST_PRIOR / most, self._prior.top_rates / _HIGHEST_PRIOR, _HIGHEST_PRIOR)
        mean = np.minimum(mean * top[:, None, None], _HIGHEST_PRIOR).ravel()
        self._examination = self._chances(mean, _CELL_CLICKS / mean)
        if not self._pyclick:
            self._prior.top_rates = np.minimum(self._prior.top_rates / top, 0.99)
            self._attraction = self._prior.chances()
        self._totals: list[list[Array]] = [
            [np.bincount(counts[by], counts[each], len(of.values)) for each in ("clicks", "skips")]
            for by, of in (("pair", self._attraction), ("cell", self._examination))
        ]

    def _pass(self, slots: Slots) -> float:
        attraction, examination = self._attraction.values, self._examination.values
        sums = np.zeros((len(attraction), 2)), np.zeros((len(examination), 2))
        log_likelihood = _expect(self._counts, attraction, examination, *sums)
        # The textbook M step is slow where looks are rare. Treating one factor as drawn only where
        # the other came up is EM too, and far faster for that factor, so the two take turns.
        turn = None if self._pyclick else len(self.objectives) % 2
        for number, chances in enumerate((self._attraction, self._examination)):
            (clicks, skips), (own, other) = self._totals[number], sums[number].T
            log_likelihood += float((clicks * np.log(chances.values)).sum())
            if turn == number:
                chances.update(clicks, clicks + other)
            else:
                chances.update(clicks + own, clicks + skips)
        return log_likelihood

    def _predict(self, pages: Pages, slots: Slots, luck: Floats) -> Predictions:
        return Predictions(*predict(slots, self._attraction_on(pages), self._table, luck))


class Pbm(Ubm):
    """The position-based model (Richardson et al., 2007): a look depends on the rank alone."""

    name = "pbm"
    _columns = 1


class Bbm(Ubm):
    """The Bayesian browsing model (Liu et al., 2009): `ubm` with a posterior over each relevance.

    Given the table, a pair's posterior is its prior times R^clicks times (1 - examination * R) for
    each skip. It is integrated on a grid around its peak, and its mean is the relevance.
    """

    name = "bbm"

    def _finish(self) -> None:
        prior, table = self._attraction, self._examination.values
        peak, counts = prior.values, self._counts
        yes = prior.yes + self._totals[0][0]
        no = prior.no
        looks = table[counts["cell"]]
        slopes = counts["skips"] * (looks / (1 - looks * peak[counts["pair"]])) ** 2
        bend = yes / peak**2 + no / (1 - peak) ** 2 + np.bincount(counts["pair"], slopes, len(peak))
        centre, width = logit(peak), 1 / (np.sqrt(bend) * peak * (1 - peak))

        # A node at a time, with weights relative to the peak's, keeps the memory small.
        def log_density(values: Floats) -> Floats:
            density: Floats = yes * np.log(values) + no * np.log1p(-values)
            _add_skips(counts, values, table, density)
            return density

        at_peak, moments = log_density(peak), np.zeros((3, len(peak)))
        for node in _NODES:
            values = expit(np.clip(centre + node * width, -30, 30))
            weight = np.exp(np.minimum(log_density(values) - at_peak, 600))
            moments += weight, weight * values, weight * values**2
        prior.values = moments[1] / moments[0]
        self._deviation = np.sqrt(np.maximum(moments[2] / moments[0] - prior.values**2, 1e-12))

    def uncertainty(self, queries: Ints, items: Ints) -> Floats:
        rows, mean = self._rows(queries, items), self._attraction_of(queries, items)
        weight = 2 if self._pyclick else PRIOR_CLICKS / mean
        of_prior = np.sqrt(mean * (1 - mean) / (weight + 1))
        return np.where(rows >= 0, self._deviation[rows], of_prior) * self._top(queries)


def _count(slots: Slots, columns: int) -> Records:
    """Sorted by pair, so that a pass reads and writes the pairs' parameters in order."""
    sizes = np.bincount(slots.pair)
    outcomes, ends = np.empty(len(slots.pair), np.uint16), np.cumsum(sizes) - sizes
    _sort_outcomes(slots, columns, ends, outcomes)
    counts = np.zeros(len(outcomes), _COUNT)  # room that is never written costs nothing
    return counts[: _tally(outcomes, ends, np.full(2 * RANKS * columns, -1), counts)]


@loop
def _sort_outcomes(slots: Slots, columns: int, ends: Ints, outcomes: Array) -> None:
    """Put each slot's cell, doubled and plus 1 for a click, at the end of its pair's list."""
    for page in range(len(slots.top)):
        last_click = NO_CLICK
        for slot in range(slots.starts[page], slots.starts[page + 1]):
            place, pair = slots.top[page] + slot - slots.starts[page], slots.pair[slot]
            rank, distance = cell_of(place, last_click, RANKS)
            cell = (slots.layout[page] * RANKS + rank) * columns + min(distance, columns - 1)
            outcomes[ends[pair]] = 2 * cell + (slots.order[slot] > 0)
            ends[pair] += 1
            if slots.order[slot]:
                last_click = place


@loop
def _tally(outcomes: Array, ends: Ints, row_of_cell: Ints, counts: Records) -> int:
    """Returns the number of `counts` that it filled."""
    size = 0
    for pair in range(len(ends)):
        first_row = size
        for at in range(ends[pair - 1] if pair else 0, ends[pair]):
            cell, clicked = outcomes[at] // 2, outcomes[at] % 2
            if row_of_cell[cell] < first_row:
                row_of_cell[cell], size = size, size + 1
            count = counts[row_of_cell[cell]]
            count["pair"], count["cell"] = pair, cell
            count["clicks"] += clicked
            count["skips"] += 1 - clicked
    return size


@loop
def _expect(
    counts: Records, attraction: Floats, examination: Floats, pairs: Floats, cells: Floats
) -> float:
    """Sum the skips in which each factor came up, and those in which the other one did.

    Returns the log-likelihood of the skips.
    """
    log_likelihood, product = 0.0, 1.0
    for count in counts:
        pair, cell, skips = count["pair"], count["cell"], count["skips"]
        attractive, seen = posteriors(attraction[pair], examination[cell], False)
        pairs[pair, 0] += skips * attractive
        pairs[pair, 1] += skips * seen
        cells[cell, 0] += skips * seen
        cells[cell, 1] += skips * attractive
        missed = 1 - attraction[pair] * examination[cell]
        if skips == 1 and product > 1e-200:  # most are, and a product is far cheaper than a log
            product *= missed
        else:
            log_likelihood += skips * np.log(missed)
            if product <= 1e-200:
                log_likelihood, product = log_likelihood + np.log(product), 1.0
    return float(log_likelihood + np.log(product))


@loop
def _add_skips(counts: Records, attraction: Floats, examination: Floats, logs: Floats) -> None:
    for count in counts:
        chance = attraction[count["pair"]] * examination[count["cell"]]
        logs[count["pair"]] += count["skips"] * np.log(1 - chance)


@kernel
def predict(slots: Slots, attraction: Floats, table: Floats, luck: Floats) -> tuple[Floats, Floats]:
    plain, conditional = np.empty(len(slots.pair)), np.empty(len(slots.pair))
    last_at = np.empty(1 << 16)  # the chance that the last click so far is at each slot, from 1
    ranks, columns = table.shape[1:]
    for page in range(len(slots.top)):
        start, top, layout = slots.starts[page], slots.top[page], slots.layout[page]
        last_click, last_at[0] = NO_CLICK, 1.0
        for at in range(slots.starts[page + 1] - start):
            slot, total = start + at, 0.0
            attractive = attraction[slots.pair[slot]]
            for above in range(at + 1):
                rank, distance = cell_of(top + at, top + above - 1 if above else NO_CLICK, ranks)
                click = (
                    last_at[above] * attractive * table[layout, rank, min(distance, columns - 1)]
                )
                last_at[above] -= click
                total += click
            plain[slot] = last_at[at + 1] = total
            rank, distance = cell_of(top + at, last_click, ranks)
            conditional[slot] = attractive * table[layout, rank, min(distance, columns - 1)]
            if is_clicked(slots, slot, conditional[slot], luck):
                last_click = top + at
    return plain, conditional
