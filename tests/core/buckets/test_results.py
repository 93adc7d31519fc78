"""Bucket results, from rows made by hand."""

import numpy as np
import pytest

from clicktide_core.arrays.keys import key_of, mix_all
from clicktide_core.arrays.names import Names
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.buckets.results import BucketResults
from clicktide_core.buckets.settings import BucketSettings
from clicktide_core.events import CLICK, FIRST_OF_VIEW, VIEW, Events, blank_rows

DAY = 86_400_000
HALVES = BucketSettings(("a:emp=1", "b:tensor=1"))


def traffic(users, buckets, clicked, names=("a", "b"), start=DAY):
    """A view for each entry, with its click after it. User 0 is a stranger."""
    keys, text = Names.from_strings(names)
    rows = blank_rows(len(users))
    rows["kind"], rows["ts"], rows["bucket"] = VIEW, start + np.arange(len(rows)), keys[buckets]
    rows["user"] = mix_all(np.asarray(users), np.ones(len(rows), np.int64))
    clicks = rows[clicked]
    clicks["kind"], clicks["flags"] = CLICK, FIRST_OF_VIEW
    return Events(np.concatenate([rows, clicks], dtype=rows.dtype), names=text).sorted()


def repeat_users(rng, lift=0.0, views=12_000, users=600):
    """Users differ widely in how often they come and click, so views are far from independent."""
    visits, keenness = rng.lognormal(0, 0.8, users), rng.beta(1, 5, users)
    user = rng.choice(users, views, p=visits / visits.sum())
    bucket = rng.integers(2, size=users)[user]
    return traffic(user + 1, bucket, rng.random(views) < keenness[user] * (1 + lift * bucket))


def report_of(events, settings=HALVES):
    results = BucketResults(settings)
    results.learn(events)
    return results.report()


def test_every_view_counts_with_its_weight_and_a_repeated_click_once():
    events = traffic([1, 1, 1, 2, 0, 0], [0, 0, 0, 1, 1, 2], [0, 0, 1], names=("a", "b", "theirs"))
    rows = events.rows
    rows["flags"][np.flatnonzero(rows["kind"] == CLICK)[1]] = 0
    rows["weight"][(rows["kind"] == VIEW) & (rows["bucket"] == key_of("a"))] = 4
    counts = {
        each["bucket"]: (each["users"], each["views"], each["clicks"], each["share"], each["lift"])
        for each in report_of(events)["results"]
    }
    assert counts == {
        "a": (1, 12, 2, 0.5, None),
        "b": (2, 2, 0, 0.5, None),
        "theirs": (1, 1, 0, None, None),
    }


def test_a_a_runs_with_repeat_users_seldom_show_a_winner():
    rng, winners = np.random.default_rng(0), 0
    for _ in range(100):
        events, results, verdicts = repeat_users(rng), BucketResults(HALVES), set()
        for start in range(0, len(events), 500):
            results.learn(events[start : start + 500])
            verdicts.add(results.report()["results"][1]["verdict"])
        winners += verdicts != {"undecided"}
    assert winners <= 5


@pytest.mark.parametrize(("lift", "verdict"), [(0.2, "better"), (-0.2, "worse")])
def test_a_real_lift_is_found(lift, verdict):
    events = repeat_users(np.random.default_rng(1), lift, views=200_000, users=50_000)
    control, other = report_of(events)["results"]
    assert (control["verdict"], other["verdict"]) == ("control", verdict)
    assert other["lift"]["low"] < lift < other["lift"]["high"]
    assert control["low"] < 1 / 6 < control["high"]


def test_users_are_counted_in_fixed_memory():
    results, users = BucketResults(HALVES), np.tile(np.arange(1, 400_001), 2)
    empty = len(pack(results.snapshot()))
    results.learn(traffic(users, users % 2, []))
    assert [each["users"] for each in results.report()["results"]] == pytest.approx(
        [200_000] * 2, rel=0.02
    )
    assert len(pack(results.snapshot())) == empty


def test_the_split_is_of_users_and_not_of_views():
    users = np.concatenate([np.arange(1, 4001), np.full(50_000, 7)])
    assert report_of(traffic(users, users % 2, []))["split"]["ok"]


def test_a_split_that_goes_off_shows_at_once_and_clears_after_a_good_day():
    results, users, verdicts = BucketResults(HALVES), np.arange(1, 5001), []
    for day, share in enumerate([50, 50, 50, 44, 50, 50]):
        looks = results.learn(traffic(users, 1 * (users % 100 < share), [], start=day * DAY))
        verdicts.append(looks[-1][1]["ok"])
    assert verdicts == [True, True, True, False, False, True]


def test_a_log_served_at_random_is_no_test():
    events = traffic(np.arange(1, 3000), np.zeros(2999, int), [], names=("random",))
    assert report_of(events, BucketSettings())["split"]["ok"]


def test_endless_bucket_names_take_bounded_room():
    numbers = np.arange(500)
    report = report_of(traffic(numbers, numbers, [], names=[f"n{n}" for n in numbers]))
    assert len(report["results"]) == 64


def test_a_new_split_starts_a_new_test():
    results = BucketResults(HALVES)
    results.learn(repeat_users(np.random.default_rng(2)))
    same, other = BucketResults(HALVES), BucketResults(BucketSettings(("a:emp=1", "b:tensor=3")))
    for each in same, other:
        each.restore(unpack(pack(results.snapshot())))
    assert same.report() == results.report()
    assert [each["views"] for each in other.report()["results"]] == [0, 0]


@pytest.mark.parametrize(
    "split", [(), ("emp",), ("emp=0",), ("emp=1", "emp=2"), ("mine=1",), ("a:nothing=1",)]
)
def test_a_bad_split_is_refused(split):
    with pytest.raises(ValueError, match=r"split|bucket"):
        BucketSettings(split)
