"""The tensor model against a batch fit, and its parts against what they were planted with."""

from datetime import timedelta

import numpy as np
import pytest
from scipy import optimize, sparse, special

from benchmarks import quality
from clicktide_core.audience.lanes import APPEAL
from clicktide_core.audience.settings import FeatureSettings, SegmentSettings, TensorSettings
from clicktide_core.audience.shrinkage import belief
from clicktide_core.stream.settings import PipelineSettings
from tests.core.audience.rig import HOUR, audience_after, event, learn, rank, rows_of, traffic


def crossed(audience, x, z):
    """xᵀWz for each pair, less its means for the user and for the item."""
    weights = audience.tastes.fit.weights
    users, items = weights.users[: x.shape[1]].copy(), weights.items[: z.shape[1]]
    users[:, APPEAL] = 0
    return interaction(x @ users @ items.T @ z.T)


def interaction(table):
    table = table - table.mean(axis=0)
    return table - table.mean(axis=1, keepdims=True)


def tagged(random, **settings):
    events = [
        event(
            kind, features={"tag": [f"{kind}{t}" for t in random.choice(8, 2, False)]}, **{kind: i}
        )
        for kind, count in (("user", 2000), ("item", 120))
        for i in range(count)
    ]
    audience = audience_after(events, **settings)
    return audience, audience.users.vectors(np.arange(2000)), audience.items.vectors(np.arange(120))


def teach(audience, random, log_odds, n):
    users, items = (random.integers(size, size=n) for size in log_odds.shape)
    clicked = random.random(n) < special.expit(log_odds[users, items])
    learn(audience, rows_of(traffic(users, items, clicked)))
    return users, items, clicked


def test_the_stream_does_as_well_as_the_batch_fit():
    random, n = np.random.default_rng(0), 50_000
    audience, x, z = tagged(random)
    truth = x @ random.normal(0, 0.4, (9, 9)) @ z.T
    users, items, clicked = teach(audience, random, truth - 2, n)
    design = sparse.csr_matrix((x[users, :, None] * z[items, None, :]).reshape(n, -1))

    def objective(weights):
        odds = design @ weights - 2
        loss = np.logaddexp(0, odds).sum() - odds @ clicked + weights @ weights / 2
        return loss, design.T @ (special.expit(odds) - clicked) + weights

    batch = optimize.minimize(objective, np.zeros(81), jac=True, method="L-BFGS-B").x
    wanted = interaction(truth)
    batch_error = np.mean((interaction(x @ batch.reshape(9, 9) @ z.T) - wanted) ** 2)
    error = np.mean((crossed(audience, x, z) - wanted) ** 2)
    assert error < 2 * batch_error < 0.2 * wanted.var()


def test_a_small_prior_variance_holds_w_down():
    sizes = []
    for prior_variance in 1e-4, 1:
        random = np.random.default_rng(0)
        audience, x, z = tagged(random, tensor=TensorSettings(prior_variance))
        teach(audience, random, x @ random.normal(0, 0.4, (9, 9)) @ z.T - 2, 8000)
        sizes.append(crossed(audience, x, z).std())
    assert sizes[0] < 0.1 * sizes[1]


def test_no_tastes_are_found_where_there_are_none_and_changed_ones_are_followed():
    random = np.random.default_rng(0)
    audience, x, z = tagged(random)
    teach(audience, random, np.full((2000, 120), -2.0), 15_000)
    assert crossed(audience, x, z).std() < 0.03
    assert not audience.segments_report()["tastes_confirmed"]
    tastes = interaction(x @ random.normal(0, 0.8, (9, 9)) @ z.T)
    teach(audience, random, tastes - 2, 25_000)
    assert audience.segments_report()["tastes_confirmed"]
    teach(audience, random, -tastes - 2, 35_000)
    assert np.corrcoef(crossed(audience, x, z).ravel(), tastes.ravel())[0, 1] < -0.85


def test_tastes_are_learned_from_traffic_that_is_mostly_targeted():
    """A site that ranks by segments makes such traffic. Here W once kept being thrown away."""
    rates = quality.measure("targeted", 3, PipelineSettings(), with_vw=False)
    assert rates["tensor"] > 1.2 * rates["emp"]


def test_shrinkage_tells_a_telling_field_from_an_idle_one():
    random, families = np.random.default_rng(0), np.repeat([0, 1], 200)
    signal = random.normal(size=(400, 10)) * families[:, None]
    signal[0] = 5
    scores = signal + random.normal(size=signal.shape)
    shares = belief(scores, np.ones(400), families, np.full(10, 100.0))
    assert shares[1:200].mean() < 0.05
    assert shares[200:].mean() == pytest.approx(0.5, abs=0.07)
    assert shares[0].mean() > 0.85


@pytest.mark.parametrize("item_features", [True, False])
def test_users_without_profiles_are_segmented_by_what_they_clicked(item_features):
    random = np.random.default_rng(0)
    topics = [event("item", item=i, features={"topic": f"t{i % 3}"}) for i in range(30)]
    audience = audience_after(topics * item_features, segments=SegmentSettings(count=3))
    likes = np.arange(300)[:, None] % 3 == np.arange(30) % 3
    teach(audience, random, np.where(likes, -1.0, -3.0), 25_000)
    right = [rank(audience, "tensor", user)[0] % 3 == user % 3 for user in range(300)]
    assert np.mean(right) > 0.9
    assert audience.explain(audience.users.table.keys[0])["reasons"][0]["feature"].startswith(
        "clicked topic=" if item_features else "clicked item="
    )


def test_behaviour_fades_and_reaches_only_later_views():
    features = FeatureSettings(min_items=1, half_life=timedelta(hours=10))
    events = [event("item", item=topic, features={"topic": topic}) for topic in "ab"]
    events += [event("view", user="u", items=["a", "b"])]
    events += [event("click", user="u", item=item) for item in "ab"]
    audience = audience_after(events, features=features)
    names, weights = audience.column_names()[0], audience.tastes.fit.weights
    column = names.index("clicked topic=a")
    assert not weights.gradient[:, column].any()  # the second click's view had no history

    def value_after(hours):
        weights.moments[:] = 0
        learn(audience, rows_of([event("view", hours * HOUR, user="u", item="a")]))
        return weights.moments[column, 0] / weights.moments[0, 0]

    assert value_after(0) == pytest.approx(4 / (2 + 8))
    assert value_after(20) == pytest.approx(4 * 0.25 / (2 * 0.25 + 8))
