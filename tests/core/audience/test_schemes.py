"""All the schemes through one interface: ranking, reports, and who learns from which bucket."""

from dataclasses import replace

import numpy as np
import pytest

from clicktide_core.arrays.keys import key_of
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.audience.audience import Audience
from clicktide_core.audience.schemes import CLICKS
from clicktide_core.audience.settings import SCHEMES, CtrSettings, SegmentSettings
from clicktide_core.events import CLICK, ON_REPEAT, VIEW
from tests.core.audience.rig import (
    HOUR,
    START,
    audience_after,
    event,
    learn,
    rank,
    rows_of,
    traffic,
)

TOPICS = "music", "golf", "cars"
PEOPLE = {"gender": "female", "age": 22}, {"gender": "M", "age": 64}, {"gender": "M", "age": 28}


@pytest.fixture(scope="module", params=[True, False], ids=["pooled", "unpooled"])
def audience(request):
    """User n is of the kind n % 3, and likes the items of that kind."""
    random, n = np.random.default_rng(0), 30_000
    events = [event("item", item=i, features={"topic": TOPICS[i % 3]}) for i in range(12)]
    events += [event("user", user=i, features=PEOPLE[i % 3]) for i in range(3000)]
    users, items = random.integers(3000, size=n), random.integers(12, size=n)
    events += traffic(users, items, random.random(n) < np.where(users % 3 == items % 3, 0.2, 0.05))
    events += [event("item", item=11, active=False)]
    return audience_after(
        events, schemes=("all",), ctr=CtrSettings(request.param), segments=SegmentSettings(count=3)
    )


@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_each_scheme_finds_the_tastes_that_it_can_see(audience, scheme):
    for user in range(1 if scheme == "gender" else 3):
        assert {item % 3 for item in rank(audience, scheme, user)[:3]} == {user}
        assert audience.rank(scheme, key_of(str(user))).ctr[1] == pytest.approx(0.2, abs=0.05)
    losses = audience.stats_report()["log_loss"]
    assert losses[scheme] < losses["emp"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_rank_agrees_with_what_a_judge_is_shown(audience, scheme):
    class Judge:
        def asks(self, rows):
            return np.full(len(rows), np.inf)

        def observe(self, _events, candidates, scores):
            shown.update(zip(candidates["key"], 1 / (1 + np.exp(-scores[scheme])), strict=True))

    shown, copy = {}, Audience(audience.settings)
    copy.restore(audience.snapshot())
    view = rows_of([event("view", user=4, item=0, features={"age": 23, "new": "x"})])
    ranking = copy.rank(scheme, key_of("4"), view.features)
    copy.judge = Judge()
    learn(copy, view)
    assert dict(zip(ranking.items, ranking.ctr, strict=True)) == pytest.approx(shown)
    assert np.all(np.diff(ranking.ctr) <= 0)
    assert np.all((ranking.low < ranking.ctr) & (ranking.ctr < ranking.high))


def test_retired_and_repeated_items_are_dropped_and_unknown_ones_are_uncertain(audience):
    keys = np.array([key_of(name) for name in ("11", "0", "new", "0")])
    ranking = audience.rank("emp", items=keys)
    widths = dict(zip(ranking.items, ranking.high - ranking.low, strict=True))
    assert sorted(ranking.items) == sorted(keys[1:3])
    assert widths[keys[2]] > 3 * widths[keys[1]]


def test_a_stranger_is_placed_by_their_features_and_told_why(audience):
    features = rows_of([event("view", item=0, features=PEOPLE[0])]).features
    why = audience.explain(features=features)
    assert why["segment"] == audience.rank("tensor", key_of("0")).segment
    assert (why["name"], why["description"], why["known"]) == ("Music", "women 17-24; music", False)
    assert why["membership"][why["segment"]] > 0.9
    assert {each["feature"] for each in why["reasons"]} == {"gender=female", "age=21-24"}
    assert all(each["weight"] > 0 for each in why["reasons"])


def test_reports_say_who_the_segments_are_and_when_they_come(audience):
    segments = {each["name"]: each for each in audience.segments_report()["segments"]}
    assert segments["Golf"]["description"] == "men 50 and over; golf"
    assert segments["Golf"]["groups"]["men 50 and over"] > 0.95
    assert segments["Golf"]["tastes"]["topic=golf"] == pytest.approx(1.04, abs=0.25)
    assert audience.pool_features() == {"topic=music": 4, "topic=golf": 4, "topic=cars": 3}
    assert audience.ctr_report()["age-gender/1"]["name"] == "women 17-24"
    by_hour = np.sum([each["views_by_hour"] for each in audience.stats_report()["traffic"]], axis=0)
    # START is a Tuesday, at 22:13. The first 250 views came before there were segments.
    assert by_hour[24 + 22] == by_hour.sum() == 30_000 - 250


@pytest.mark.parametrize(("liking", "follows"), [(1, True), (6, False)])
def test_on_few_clicks_a_scheme_ranks_as_emp_unless_it_predicts_better(liking, follows):
    random, n = np.random.default_rng(0), 2500
    events = [event("user", user=i, features=PEOPLE[i % 2]) for i in range(1000)]
    users, items = random.integers(1000, size=n), random.integers(6, size=n)
    chances = np.where(users % 2 == items % 2, liking, 1) * 0.05
    events += traffic(users, items, random.random(n) < chances)
    audience = audience_after(events, schemes=("gender",))
    assert audience.schemes["gender"].totals[CLICKS] < 500
    emp, report = audience.rank("emp"), audience.ctr_report()
    for user in range(2):
        own = audience.rank("gender", key_of(str(user)))
        assert own.segment == user
        assert np.array_equal(own.ctr, emp.ctr) == follows
        assert [each["ctr"] for each in report[f"gender/{user}"]["items"]] == pytest.approx(own.ctr)


def test_a_scheme_can_be_added_to_a_stored_state(audience):
    state = unpack(pack(audience.snapshot()))
    del state["schemes"]["personal"], state["schemes"]["gender"]
    other = Audience(replace(audience.settings, schemes=("tensor", "personal")))
    other.restore(state)
    assert rank(other, "tensor", 1) == rank(audience, "tensor", 1)
    assert rank(other, "personal", 1)[0] % 3 == 1 or not audience.settings.ctr.pooling


@pytest.mark.parametrize(
    ("control", "other", "learns"),
    [("emp", "tensor", False), ("emp", "random", True), ("a", "tensor", True), ("a", "b", True)],
)
def test_a_running_control_learns_nothing_from_its_rivals(control, other, learns):
    events = [event("view", item="x", bucket=control)] + [
        event("view", item="y", bucket=other)
    ] * 200
    audience = audience_after(events)
    unknown, y = (audience.rank("emp", items=np.array([key_of(i)])).ctr[0] for i in "zy")
    assert (y != unknown) == learns
    assert audience.schemes["emp"].totals[0] == audience.schemes["tensor"].totals[0] == 201


def test_young_items_are_allowed_for_their_clicks_to_come():
    """Each item is as good as any other. Half its triplets' clicks come 6 hours after they open."""
    random, events = np.random.default_rng(0), []
    for item in range(16):
        times = random.integers(item * 3 * HOUR, 48 * HOUR, 1500 * (16 - item) // 4).tolist()
        tenth = len(times) // 10
        events += [event("view", at, item=item) for at in times]
        events += [event("click", at, item=item, view="first") for at in times[:tenth]]
        for user, at in enumerate(times[tenth : 2 * tenth], 1000 * item):
            events += [event(k, at + 6 * HOUR, item=item, user=user) for k in ("view", "click")]
    rows = rows_of(events).sorted()
    rows = rows[rows.rows["ts"] < START + 48 * HOUR]
    repeats = (rows.rows["kind"] == VIEW) & (rows.rows["user"] != 0)
    rows.links["mark"][rows.rows["links_at"][repeats]] = 0
    without_repeats = rows[~repeats]
    rows.rows["flags"][(rows.rows["kind"] == CLICK) & (rows.rows["user"] != 0)] |= ON_REPEAT

    def young_over_old(rows):
        audience = learn(audience_after([]), rows)
        young, old = (
            audience.rank("emp", items=np.array([key_of(str(item)) for item in items])).ctr.mean()
            for items in ((14, 15), (9, 10, 11))
        )
        return young / old

    # With so few clicks the correction is cautious. Without the repeat views there is none.
    assert 1.2 * young_over_old(without_repeats) < young_over_old(rows) < 1.1


def test_time_falls_back_from_a_test_event_that_was_stamped_now():
    events = [event("view", 900 * HOUR, item="test"), *[event("view", HOUR, item="old")] * 5]
    assert audience_after(events).as_of == START + HOUR
