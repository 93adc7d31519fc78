"""Each family against independent sums and planted truths."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest

from clicktide_core.arrays.keys import key_of
from clicktide_core.clickmodels import walks
from clicktide_core.clickmodels.models import MODELS
from clicktide_core.clickmodels.scores import click_order
from clicktide_core.clickmodels.settings import ClickModelSettings
from clicktide_core.clickmodels.slots import FRONT, SEARCH, slots_of
from clicktide_core.events import CONTEXT, FEATURE, NUMBER
from clicktide_core.simulation.pages import browse, search_examination
from tests.core.clickmodels.rig import (
    pages_of,
    set_chances,
    shuffled_pages,
    with_restless_clicks,
)


def clicked(pages, clicks):
    return replace(pages, order=(clicks * clicks.cumsum(axis=1)).ravel().astype(np.int16))


def keys(pages):
    return pages.pairs["query"], pages.pairs["item"]


def test_ubm_finds_the_planted_table_and_bbm_covers_the_truth():
    rng = np.random.default_rng(0)
    pages = shuffled_pages(30_000, rng, queries=100)
    truth = rng.beta(1.5, 3, len(pages.pairs))
    attraction = truth[pages.pair].reshape(-1, 6)
    pages = clicked(pages, browse(attraction, rng.random(attraction.shape), search=True))
    model = MODELS["bbm"]().fit(pages)
    for rank in range(1, 6):
        errors = model.examination[SEARCH, rank, :2] - search_examination(rank, np.arange(2))
        assert (np.abs(errors) < [0.02, 0.05]).all()  # the second rests on a few hundred clicks
    errors = (model.relevance(*keys(pages)) - truth) / model.uncertainty(*keys(pages))
    assert 0.9 < np.mean(np.abs(errors) < 1.96) < 0.98


def test_pbm_finds_the_bias_where_items_seldom_change_rank():
    """The poor item is nearly always on top, so raw click rates show no bias at all."""
    rng = np.random.default_rng(0)
    swapped = rng.random(40_000) < 0.03
    pages = pages_of(np.where(swapped, "ba", "ab").tolist())
    chances = np.where(swapped[:, None], [0.4, 0.2], [0.2, 0.4]) * [1, 0.5]
    model = MODELS["pbm"]().fit(clicked(pages, rng.random(chances.shape) < chances))
    assert model.examination[SEARCH, 1, 0] == pytest.approx(0.5, abs=0.05)


def test_bbm_has_the_beta_posterior_where_every_slot_is_examined():
    pages = pages_of(["a"] * 2008, ["many"] * 2000 + ["few"] * 8, [1, 0] * 1000 + [1] + [0] * 7)
    model = MODELS["bbm"]().fit(pages)
    many, few, unseen = model.uncertainty(
        np.array([key_of(query) for query in ("many", "few", "unseen")]), np.full(3, key_of("a"))
    )
    assert many == pytest.approx((0.25 / 2000) ** 0.5, rel=0.02)
    assert few == pytest.approx((0.2 * 0.8 / 11) ** 0.5, rel=0.1)
    assert unseen > 2 * few


def test_dbn_tells_a_satisfying_item_from_one_that_only_attracts():
    rng = np.random.default_rng(1)
    pages = shuffled_pages(20_000, rng, queries=1)
    attraction, satisfaction = rng.uniform(0.2, 0.8, (2, len(pages.pairs)))
    looking, clicks = np.ones(len(pages), bool), np.zeros((len(pages), 6), bool)
    for rank, pair in enumerate(pages.pair.reshape(-1, 6).T):
        luck = rng.random((3, len(pages)))
        clicks[:, rank] = looking & (luck[0] < attraction[pair])
        looking &= ~(clicks[:, rank] & (luck[1] < satisfaction[pair])) & (luck[2] < 0.85)
    model = MODELS["dbn"]().fit(clicked(pages, clicks))
    assert model.relevance(*keys(pages)) == pytest.approx(attraction * satisfaction, abs=0.025)
    assert model.perseverance.values[SEARCH] == pytest.approx(0.85, abs=0.01)


def test_gcm_uses_context_of_any_scale():
    rng = np.random.default_rng(2)
    pages, prices = pages_of(["ab"] * 4000), rng.uniform(1e8, 2e8, 4000)
    features = np.zeros(4000, FEATURE)
    features["field"], features["value"] = key_of("price"), prices.view(np.int64)
    features["form"], features["scope"] = NUMBER, np.tile([CONTEXT, 1], 2000)
    pages = replace(pages, features=features, feature_starts=np.arange(4001))
    chances = np.where((prices > 1.5e8)[:, None], [0.1, 0.1], [0.6, 0.6])
    chances[1::2, 0] = 0.35  # there the price is of the second item alone
    model = MODELS["gcm"]().fit(clicked(pages, rng.random((4000, 2)) < chances))
    assert np.abs(model.predict(pages).plain - chances.ravel()).mean() < 0.04


def test_positions_and_layouts_have_their_own_examination():
    rng = np.random.default_rng(3)
    position, query = rng.integers(1, 3, 20_000), rng.choice(["", "q"], 20_000)
    chances = 0.5 * np.where(position == 1, 1, np.where(query == "", 0.2, 0.8))
    pages = pages_of(["a"] * 20_000, query, rng.random(20_000) < chances, position)
    found = MODELS["pbm"]().fit(pages).examination
    assert found[[FRONT, SEARCH], 1, 0] == pytest.approx([0.2, 0.8], abs=0.04)


@pytest.mark.parametrize("name", ["ubm", "gcm"])
def test_an_item_that_does_well_elsewhere_starts_higher_on_a_new_query(name):
    rng = np.random.default_rng(4)
    items = rng.integers(20, size=4000)
    pages = pages_of(items[:, None], range(4000), rng.random(4000) < np.where(items, 0.1, 0.6))
    model = MODELS[name]().fit(pages)
    good, usual = model.relevance(np.full(2, key_of("new")), np.array([key_of("0"), key_of("1")]))
    assert good > 0.3 > 0.15 > usual


@pytest.fixture(scope="module")
def nonlinear():
    rng = np.random.default_rng(5)
    return MODELS["nonlinear"]().fit(with_restless_clicks(shuffled_pages(3000, rng), rng))


def chance_in_order(model, items, sequence):
    order = np.zeros(len(items), int)
    order[list(sequence)] = 1 + np.arange(len(sequence))
    pages = pages_of([items], "0", order)
    walk = model._walk_on(pages)
    counts = walks.Walk(*(np.zeros((2, *each.shape)) for each in walk))
    return np.exp(walks.expect(slots_of(pages, repeats_apart=True), walk, counts))


def test_nonlinear_sums_a_set_of_clicks_over_its_orders(nonlinear):
    items, total = [3, 1, 0, 5], 0
    for size in range(5):
        for chosen in combinations(range(4), size):
            clicks = np.isin(np.arange(4), chosen)[None]
            summed = sum(chance_in_order(nonlinear, items, each) for each in permutations(chosen))
            pages = clicked(pages_of([items], "0"), clicks)
            assert set_chances(nonlinear, pages, clicks)[0] == pytest.approx(summed, rel=1e-9)
            total += summed
    assert total == pytest.approx(1)


def test_nonlinear_learns_the_order_of_clicks():
    order = [[2, 0, 1]] * 300 + [[1, 0, 0]] * 100
    pages = pages_of(["abc"] * 400, "q", order)
    model = MODELS["nonlinear"](ClickModelSettings(passes=100)).fit(pages)
    drawn = click_order(model.sample(pages, np.random.default_rng(6)))
    assert drawn.out_of_order_share > 0.9
    assert drawn.jumps["2"] > 250


def test_nonlinear_learns_that_one_click_changes_another_item():
    # c is clicked after a and never after b, while d is as welcome after either.
    outcomes = {"a": [1, 2, 3], "b": [1, 0, 2]}
    firsts = "ab" * 300
    pages = pages_of([first + "cd" for first in firsts], "q", [outcomes[each] for each in firsts])
    found = MODELS["nonlinear"]().fit(pages).predict(pages[:2]).conditional
    assert found[1] > found[4] + 0.3


def test_jumps_are_the_earlier_rank_minus_the_later():
    order = click_order(pages_of(["abc"] * 4, "q", [[1, 2, 0], [2, 3, 1], [0, 1, 0], [0, 0, 0]]))
    assert (order.multi_click_pages, order.out_of_order_pages) == (2, 1)
    assert order.jumps == {"-1": 2, "2": 1}
