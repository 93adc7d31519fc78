"""What must hold of every click model. A new one is found by its class."""

import importlib
import pkgutil
from dataclasses import replace

import numpy as np
import pytest

from clicktide_core import clickmodels
from clicktide_core.arrays.keys import key_of
from clicktide_core.clickmodels.model import ClickModel
from clicktide_core.clickmodels.models import MODELS
from clicktide_core.clickmodels.one_pass import OnePassUbm
from clicktide_core.clickmodels.settings import MODEL_NAMES, ClickModelSettings
from tests.core.clickmodels.rig import (
    every_click_set,
    pages_of,
    set_chances,
    shuffled_pages,
    with_restless_clicks,
)


def every_model(base=ClickModel):
    for module in pkgutil.iter_modules(clickmodels.__path__):
        importlib.import_module(f"{clickmodels.__name__}.{module.name}")
    for kind in base.__subclasses__():
        yield from [kind] * ("name" in vars(kind))
        yield from every_model(kind)


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    return with_restless_clicks(shuffled_pages(3000, rng, lengths=(1, 8)), rng)


@pytest.fixture(scope="module", params=list(every_model()), ids=lambda kind: kind.__name__)
def model(request, log):
    return request.param().fit(log)


def test_every_model_can_be_asked_for():
    assert tuple(MODELS) == MODEL_NAMES
    assert set(every_model()) == {*MODELS.values(), OnePassUbm}


@pytest.mark.parametrize("query", ["0", "unseen", ""])
def test_click_sets_sum_to_one_and_to_the_plain_chances(model, query):
    """Each model works its plain chances out apart from its conditional ones."""
    pages, clicks = every_click_set([3, 1, "unseen", 0, 5], query)
    chances = set_chances(model, pages, clicks)
    assert chances.sum() == pytest.approx(1, abs=1e-9)
    assert chances @ clicks == pytest.approx(model.predict(pages).plain[:5], abs=1e-9)


@pytest.mark.parametrize("priors", ["learned", "pyclick"])
@pytest.mark.parametrize("name", MODELS)
def test_fitting_never_lowers_the_objective(name, priors, log):
    settings = ClickModelSettings(passes=25, tolerance=0, priors=priors)
    objectives = MODELS[name](settings).fit(log).objectives
    assert np.diff(objectives).min() > -1e-7
    assert objectives[-1] > objectives[0]


def test_no_prediction_sees_its_own_click_or_a_later_one(model):
    pages, clicks = every_click_set([3, 1, 0, 5, 2, 7], "0")
    found = model.predict(pages)
    plain, conditional = (each.reshape(clicks.shape) for each in (found.plain, found.conditional))
    assert (plain == plain[0]).all()
    for rank in range(6):
        with_nothing_later = np.arange(len(clicks)) % 2**rank
        assert (conditional[:, rank] == conditional[with_nothing_later, rank]).all()
    alone = model.predict(pages[21:22])  # nor do other pages' clicks tell it anything
    assert (alone.conditional == conditional[21]).all()
    # The order of clicks would give later ones away.
    backwards = clicks * clicks[:, ::-1].cumsum(axis=1)[:, ::-1]
    reordered = model.predict(replace(pages, order=backwards.ravel().astype(np.int16)))
    assert (reordered.conditional == found.conditional).all()


def test_samples_follow_the_predictions(model):
    pages, clicks = every_click_set([3, 1, 0, 5], "0")
    drawn = model.sample(pages[np.zeros(40_000, int)], np.random.default_rng(1))
    order = drawn.order.reshape(-1, 4)
    shares = np.bincount((order > 0) @ 2 ** np.arange(4), minlength=16) / len(order)
    assert shares == pytest.approx(set_chances(model, pages, clicks), abs=0.008)
    assert (order.max(axis=1) == (order > 0).sum(axis=1)).all()


def test_recovers_what_it_sampled_from(model):
    rng = np.random.default_rng(2)
    pages = model.sample(shuffled_pages(20_000, rng), rng)
    again = type(model)().fit(pages)
    pairs = pages.pairs["query"], pages.pairs["item"].copy()
    errors = np.abs(again.relevance(*pairs) - model.relevance(*pairs))
    assert errors.mean() < min(0.02, np.ptp(model.relevance(*pairs)) / 8)
    truth, found = model.predict(pages[:500]), again.predict(pages[:500])
    assert np.abs(found.plain - truth.plain).mean() < 0.01
    assert np.abs(found.conditional - truth.conditional).mean() < 0.012


def test_takes_pages_of_1_to_100_items_with_any_clicks(model):
    rng = np.random.default_rng(3)
    some = with_restless_clicks(shuffled_pages(12, rng, items=100, lengths=(1, 100)), rng)
    extremes = pages_of([range(100), range(100), [0]], "0", [*range(100, 0, -1), *[0] * 100, 1])
    for pages in (some, extremes):
        for each in (model, type(model)().fit(pages)):
            found = each.predict(pages)
            for chances in (found.plain, found.conditional):
                assert ((chances >= 0) & (chances <= 1 + 1e-9)).all()


def test_a_log_without_clicks_gives_low_chances(model):
    pages = pages_of(["abc"] * 200)
    assert type(model)().fit(pages).predict(pages).plain.max() < 0.02


def test_an_unseen_pair_gets_an_ordinary_relevance(model, log):
    known = model.relevance(log.pairs["query"], log.pairs["item"].copy())
    queries = np.array([key_of("0"), key_of("unseen")])
    unseen = model.relevance(queries, np.array([key_of("unseen")] * 2))
    assert np.quantile(known, 0.15) < unseen.min() <= unseen.max() < np.quantile(known, 0.85)


def test_a_second_listing_does_not_count_against_its_item(model):
    clicked = [[1, 0, 0], [0, 0, 0]] * 200
    twice, once = (
        type(model)().fit(pages_of([page] * 400, "q", clicked)) for page in ("aab", "axb")
    )
    pair = np.array([key_of("q")]), np.array([key_of("a")])
    assert twice.attraction(*pair) == pytest.approx(once.attraction(*pair), abs=0.02)
