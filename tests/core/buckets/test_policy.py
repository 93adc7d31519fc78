import numpy as np
import pytest

from clicktide_core.arrays.names import Names
from clicktide_core.buckets.policy import Policy
from clicktide_core.buckets.settings import BucketSettings

# The best, a well-known poor one, a new one, and a close rival.
RATES = np.array(
    [[0.06, 0.02, 0.04, 0.055], [0.055, 0.018, 0.01, 0.05], [0.065, 0.022, 0.13, 0.061]]
)
USERS = Names.from_strings([f"u{n}" for n in range(40_000)])[0]


def test_users_keep_their_buckets_whatever_the_process():
    first, second = (Policy(BucketSettings(), 0, seed) for seed in (1, 2))
    buckets = first.buckets_of(USERS)
    assert np.bincount(buckets) / len(USERS) == pytest.approx([0.05, 0.15, 0.8], abs=0.006)
    assert [second.bucket_of(user) for user in USERS[:500].tolist()] == buckets[:500].tolist()
    # Running tests depend on this never changing.
    assert "".join(map(str, buckets[:30])) == "222222222222122222222221201222"


def test_a_salt_deals_users_anew_and_strangers_are_drawn():
    halves = "a:emp=1", "b:emp=1"
    first, second = (Policy(BucketSettings(halves, salt=salt), 0, 0) for salt in "xy")
    assert np.mean(first.buckets_of(USERS) == second.buckets_of(USERS)) == pytest.approx(0.5, 0.03)
    assert first.buckets_of(np.zeros_like(USERS)).mean() == pytest.approx(0.5, 0.03)


@pytest.mark.parametrize("at_random", [False, True])
def test_the_propensity_is_how_often_that_item_comes_first(at_random):
    draws = 200_000
    rates = tuple(np.tile(row, (draws, 1)) for row in RATES)
    places, propensities = Policy(BucketSettings(), 0.2, 3).orders(rates, at_random, 4)
    stated = np.array([np.unique(propensities[places[:, 0] == n]).item() for n in range(4)])
    assert stated.sum() == pytest.approx(1, abs=1e-12)
    seen = np.bincount(places[:, 0])
    assert (np.abs(seen - draws * stated) < 4 * np.sqrt(draws * stated)).all()
    assert (np.sort(places) == np.arange(4)).all()
    if at_random:
        assert len(np.unique(places[:2000], axis=0)) == 24
    else:
        assert stated[0] > 0.8 > stated[2] > stated[3] > stated[1] > 0
        assert (np.diff(RATES[0][places[:, 1:]]) < 0).all()


def test_without_exploration_the_best_come_first():
    places, propensity = Policy(BucketSettings(), 0, 0).order(tuple(RATES), False, 2)
    assert (places.tolist(), propensity) == ([0, 3], 1)
