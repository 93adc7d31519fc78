import numpy as np
import pytest

from clicktide_core.arrays.keys import key_of
from clicktide_core.audience import vocabulary
from clicktide_core.audience.settings import FeatureSettings, SegmentSettings
from tests.core.audience.rig import HOUR, audience_after, event, learn, rows_of

AT_ONCE = FeatureSettings(min_users=1, min_items=1)


def profile(user, **features):
    return event("user", user=user, features=features)


def vector(audience, user):
    users = audience.users
    values = users.vectors(users.table.find(np.array([key_of(user)])))[0]
    names = users.vocabulary.column_names(audience.names)
    return {name: float(value) for name, value in zip(names, values, strict=True) if value}


def admitted(audience):
    return set(audience.users.vocabulary.column_names(audience.names)[1:])


def active(audience):
    return {each["item"] for each in audience.ctr_report()["emp/0"]["items"]}


def test_each_group_has_unit_length():
    events = [profile("u", age=31, gender="f", likes=["a", "b", "c", "a"], paid=True)]
    assert vector(audience_after(events, features=AT_ONCE), "u") == pytest.approx(
        {"": 1, "age=30-34": 0.5**0.5, "gender=f": 0.5**0.5, "paid=true": 0.5}
        | {f"likes={like}": 0.5 for like in "abc"}
    )


def test_ages_fall_into_ten_classes():
    events = [profile(f"u{age}", age=age) for age in range(-1, 200)]
    assert len(admitted(audience_after(events, features=AT_ONCE))) == 10


def test_a_later_event_changes_only_the_fields_that_it_carries():
    events = [
        profile("u", gender="f", geo="x", likes=["a", "b"]),
        profile("other", gender="m"),
        profile("u", likes=["c", "d", "e", "f"], geo=None),
    ]
    expected = {"": 1, "gender=f": 1} | {f"likes={like}": 0.5 for like in "cdef"}
    audience = audience_after(events, features=AT_ONCE)
    assert vector(audience, "u") == expected
    assert vector(audience, "other") == {"": 1, "gender=m": 1}


def test_support_counts_users_and_admission_reaches_back():
    events = [profile("loud", tag="rare")] * 20 + [profile(f"u{i}", tag="common") for i in range(9)]
    events += [event("view", user="loud", item="a", features={"device": "odd"})] * 20
    audience = audience_after(events)
    assert admitted(audience) == set()
    learn(audience, rows_of([profile("u9", tag="common")]))
    assert vector(audience, "u0") == {"": 1, "tag=common": 1}


def test_a_views_features_hold_for_that_view_alone():
    events = [
        profile("u", gender="f", device="desk"),
        event("view", user="u", item="a", features={"device": "phone"}),
    ]
    audience = audience_after(events, features=AT_ONCE)
    assert vector(audience, "u") == {"": 1, "gender=f": 1, "device=desk": 1}
    names, _ = audience.column_names()
    taught = np.flatnonzero(audience.tastes.fit.weights.gradient[0])
    assert {names[column] for column in taught} == {"", "gender=f", "device=phone"}


@pytest.mark.parametrize("rescale", [lambda x: x * 1e-9, lambda x: 1e12 + x, np.exp])
def test_numbers_work_at_any_scale(rescale):
    numbers = np.random.default_rng(0).normal(size=1000) * 20
    events = [profile(f"u{i}", score=float(rescale(x))) for i, x in enumerate(numbers)]
    values = audience_after(events).users.vectors(np.argsort(numbers))[:, 1]
    assert np.all(np.diff(values) >= 0)
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.2)


def test_a_full_vocabulary_makes_way_for_a_feature_in_use():
    events = [profile("gone", tag=["a", "b"]), profile("here", tag="new")]
    events += [event("view", user="here", item="x")] * 300
    audience = audience_after(events, features=FeatureSettings(min_users=1, max_user_features=2))
    assert admitted(audience) == {"tag=b", "tag=new"}
    assert audience.stats_report()["evictions"]["user_features"] == 1


def test_caps_evict_the_stalest_and_leave_the_rest_intact(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_TERMS", 200)
    events = []
    for i in range(1000):
        events += [
            event("user", i, user=f"u{i}", features={"own": f"x{i}", "n": i, "gender": "f"}),
            event("item", i, item=f"a{i}", title=f"Story {i}"),
            event("view", i, user=f"u{i}", item=f"a{i}"),
        ]
    audience = audience_after(events, max_users=100, max_items=100)
    sizes, evictions = (audience.stats_report()[part] for part in ("sizes", "evictions"))
    for part in "users", "items":
        assert sizes[part] <= 125
        assert sizes[part] + evictions[part] == 1000
    assert len(audience.users.vocabulary.table) <= 225
    assert len(audience.names) < 1100
    assert vector(audience, "u950") == pytest.approx({"": 1, "gender=f": 1, "n": 1.56}, abs=0.2)
    for each in audience.ctr_report()["tensor/0"]["items"]:
        assert each["title"] == f"Story {each['item'][1:]}"


def test_items_are_active_until_retired_or_idle():
    audience = audience_after(
        [
            event("item", item="announced"),
            event("item", item="listed", features={"topic": "x"}, features_only=True),
            event("item", item="retired", active=False),
            event("item", item="revived", active=False),
            event("view", HOUR, items=["retired", "viewed"]),
            event("item", HOUR, item="retired", title="Still gone"),
            event("item", HOUR, item="revived", active=True),
            event("view", 9 * HOUR, item="result", query="shoes"),
        ]
    )
    assert active(audience) == {"announced", "viewed", "revived"}
    audience.advance(audience.as_of + 5 * HOUR + 1)
    assert active(audience) == {"viewed", "revived"}


def test_shares_count_each_visitor_once_and_only_visitors():
    events = [profile(f"{kind}{i}", kind=kind) for kind in ("a", "b", "absent") for i in range(100)]
    events += [event("view", user=f"b{i}", item="x") for i in range(25)]
    events += [event("view", user=f"a{i % 100}", item="x") for i in range(225)]
    audience = audience_after(events, segments=SegmentSettings(count=3, sample=60_000))
    shares = {tuple(s["traits"]): s["share"] for s in audience.segments_report()["segments"]}
    assert shares == pytest.approx({("kind=a",): 0.8, ("kind=b",): 0.2}, abs=0.01)
