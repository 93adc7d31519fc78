"""Each model against an independent reference."""

import numpy as np
import pytest
from scipy import special

from clicktide_core.audience import kmeans
from clicktide_core.audience.schemes import Scheme, with_interval
from clicktide_core.audience.settings import CtrSettings, SegmentSettings
from clicktide_core.audience.trials import CLICKED, SEEN, TRIAL
from tests.core.audience.rig import HOUR, audience_after, event, learn, rows_of, traffic


def track(scheme, ts, items, segments, rates, random):
    """The estimate from before each view. A click follows its view at once."""
    views, groups = np.zeros(len(ts), TRIAL), segments % scheme.groups
    views["ts"], views["item"], views["group"], views["weight"] = ts, items, groups, 1
    source = np.repeat(np.arange(len(ts)), 1 + (random.random(len(ts)) < rates))
    trials = views[source]
    trials["kind"][1:][np.diff(source) == 0] = CLICKED
    return with_interval(scheme.run(trials, items.max() + 1)[:, trials["kind"] == SEEN])


@pytest.mark.parametrize(
    ("base", "noise", "decay", "residual"),
    [(0.04, 0.003, 0, 0), (0.004, 0.02, -0.05, 0), (0.2, 0.0003, -0.02, 0), (0.04, 0.01, 0, 0.3)],
)
def test_intervals_cover_drifting_rates(base, noise, decay, residual):
    """Twenty items live at a time, each for ten hours."""
    random, n = np.random.default_rng(1), 1_000_000
    hours, place = np.linspace(0, 150, n, endpoint=False), random.integers(20, size=n)
    generation, age = np.divmod(hours + place / 2, 10)
    items, segments = generation.astype(int) * 20 + place, random.integers(3, size=n)
    walks = random.normal(0, (noise / 60) ** 0.5, (340, 600)).cumsum(axis=1)
    starts = random.normal(0, 0.4, (340, 1)) + random.normal(0, residual, (340, 3))
    log_odds = starts[items, segments] + walks[items, (age * 60).astype(int)] + decay * age
    rates = special.expit(special.logit(base) + log_odds)

    scheme = Scheme(3, pooled=True) if residual else Scheme(1, pooled=False)
    ctr, low, high = track(scheme, hours * HOUR, items, segments, rates, random)
    assert 0.92 < np.mean(((low <= rates) & (rates <= high))[n // 3 :]) < 0.985
    assert ctr[n // 3 :].mean() == pytest.approx(rates[n // 3 :].mean(), rel=0.05)
    learned = scheme.parameters
    assert 8 * learned["decay"] + np.log(9) * learned["novelty"] == pytest.approx(
        8 * decay, abs=0.2
    )
    if residual:
        assert learned["residual_spread"] == pytest.approx(residual**2, rel=0.5)
    else:  # pooled, the residuals take up part of the drift
        assert learned["level_noise"] == pytest.approx(noise, rel=0.5)


def test_items_that_last_for_months_on_little_traffic_are_tracked():
    random, n = np.random.default_rng(1), 20_000
    ts, items = np.linspace(0, 300 * 24 * HOUR, n), random.integers(30, size=n)
    log_odds = random.normal(-2.75, 0.3, 30)[items]
    ctr, *_ = track(Scheme(1, pooled=False), ts, items, items, special.expit(log_odds), random)
    assert (special.logit(ctr) - log_odds)[n // 2 :].std() < 0.3


def test_estimates_stay_sound_with_more_clicks_than_views_or_none():
    trials = np.zeros(40_000, TRIAL)
    trials["weight"], trials["kind"][:20_000], trials["item"][20_000:] = 100, CLICKED, 1
    ctr, low, high = with_interval(Scheme(2, pooled=True).run(trials, 2))
    assert np.all((low > 0) & (low <= ctr) & (ctr <= high) & (high < 1))
    assert ctr[19_999] > 0.9 > 0.001 > ctr[-1]


def test_kmeans_finds_planted_clusters_and_keeps_their_ids():
    random = np.random.default_rng(0)
    planted = random.integers(5, size=3000)
    points = (random.normal(size=(5, 12))[planted] + random.normal(0, 0.3, (3000, 12))).astype("f4")
    # Segments 3 and 4 start as one, which Lloyd's steps alone could never split.
    found = kmeans.nearest(points, *kmeans.recluster(points, np.minimum(planted, 3), 5, seed=0))
    assert np.array_equal(found[planted < 3], planted[planted < 3])
    assert np.count_nonzero(kmeans.overlap(planted, found, 5)) == 5


@pytest.mark.parametrize("pooling", [True, False])
def test_planted_segments_emerge_with_their_own_best_items(pooling):
    random, n = np.random.default_rng(0), 40_000
    events = [event("item", item=i, features={"topic": f"t{i % 3}"}) for i in range(12)]
    events += [
        event("user", user=i, features={"club": f"c{i % 6}", "noise": f"n{random.integers(4)}"})
        for i in range(900)
    ]
    users, items = random.integers(900, size=n), random.integers(12, size=n)
    clicked = random.random(n) < np.where(users % 3 == items % 3, 0.2, 0.05)
    first, second = (traffic(users[at], items[at], clicked[at]) for at in np.split(np.arange(n), 2))
    audience = audience_after(
        events + first, segments=SegmentSettings(count=3), ctr=CtrSettings(pooling)
    )
    earlier = audience.segments_report()
    report = learn(audience, rows_of(second)).segments_report()

    assert report["version"] > earlier["version"]
    assert report["tastes_confirmed"] == pooling
    assert [s["likes"] for s in report["segments"]] == [s["likes"] for s in earlier["segments"]]
    for segment in report["segments"]:
        (topic,) = (int(like[-1]) for like in segment["likes"])
        assert set(segment["traits"]) == {f"club=c{topic}", f"club=c{topic + 3}"}
        assert segment["share"] == pytest.approx(1 / 3, abs=0.03)
        best = audience.ctr_report()[f"tensor/{segment['id']}"]["items"][:4]
        assert {int(each["item"]) % 3 for each in best} == {topic}
        assert [each["ctr"] for each in best] == pytest.approx([0.2] * 4, abs=0.04)


def test_a_low_slot_does_not_make_an_item_look_bad():
    random, events = np.random.default_rng(0), []
    for _ in range(5000):
        events.append(event("view", items=["top", "low"]))
        chances = {"top": 0.1, "low": 0.1 * 0.25}
        events += [
            event("click", user="u", item=i) for i in chances if random.random() < chances[i]
        ]
    audience = audience_after([])
    audience.learn(rows_of(events), np.tile(np.float32([1, 0.25]), 5000))
    rates = [each["ctr"] for each in audience.ctr_report()["emp/0"]["items"]]
    assert rates == pytest.approx([0.1, 0.1], abs=0.02)
