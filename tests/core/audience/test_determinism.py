from dataclasses import replace

import numpy as np
import pytest

from clicktide_core.arrays.keys import key_of
from clicktide_core.arrays.state import StateMismatchError, pack, unpack
from clicktide_core.audience import vocabulary
from clicktide_core.audience.audience import Audience
from clicktide_core.audience.settings import AudienceSettings, FeatureSettings, SegmentSettings
from clicktide_core.evaluation.judge import Evaluation
from tests.core.audience.rig import event, learn, rows_of

SETTINGS = AudienceSettings(
    schemes=("all",), max_users=400, max_items=100, features=FeatureSettings(max_user_features=20)
)


@pytest.fixture(scope="module")
def rows():
    """A little of everything, slightly out of order, with users and items coming and going."""
    random, events = np.random.default_rng(0), []
    for i in range(8000):
        at = i * 60_000 + int(random.integers(200_000))
        user = int(random.integers(300)) + i // 8
        items = (random.integers(9, size=3) + i // 40).tolist()
        tags = [f"t{n}" for n in random.integers(12, size=random.integers(5)) + i // 400]
        features = {"tags": tags, "score": random.normal(), "session": f"s{i}"}
        choices = [
            event("user", at, user=user, features=features),
            event("item", at, item=items[0], title=f"Story {i}", features={"topic": tags}),
            event("item", at, item=items[0], active=i % 3 > 0),
            event("click", at, user=user, item=items[0]),
            event("view", at, user=user, items=items, query="shoes", features=features),
            event("view", at, item=items[0], features=features, pool=[*items, items[0] + 20]),
            event("view", at, user=user, items=items),
            event("view", at, user=user, item=items[0]),
        ]
        events.append(choices[min(random.integers(12), 7)])
    return rows_of(events)


def results(audience):
    reports = audience.ctr_report(), audience.segments_report(), audience.stats_report()
    return *reports, audience.explain(key_of("1000")), audience.rank("soft").ctr.tolist()


def judged(audience, choices):
    def note(_views, firsts):
        choices.extend(firsts["tensor"].tolist())

    audience.judge = Evaluation(SETTINGS.scheme_names, note)
    return audience


def test_results_depend_on_the_rows_alone(rows, monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_TERMS", 300)
    expected = results(learn(Audience(SETTINGS), rows))
    assert all(expected[2]["evictions"][part] for part in ("users", "items", "user_features"))
    at_once, in_parts = [], []
    assert results(learn(judged(Audience(SETTINGS), at_once), rows)) == expected

    audience = judged(Audience(SETTINGS), in_parts)
    cuts = np.sort(np.random.default_rng(1).integers(len(rows), size=60))
    for number, part in enumerate(np.split(np.arange(len(rows)), cuts)):
        results(learn(audience, rows[part].compact()))
        if number % 10 == 0:
            state = unpack(pack(audience.snapshot()))
            audience = judged(Audience(SETTINGS), in_parts)
            audience.restore(state)
    assert results(audience) == expected
    # So no decision can have used a later row of its batch.
    assert in_parts == at_once


def test_a_state_is_refused_under_settings_that_do_not_fit():
    other = Audience(replace(SETTINGS, segments=SegmentSettings(count=3)))
    with pytest.raises(StateMismatchError, match=r"segments\.count = 5, not 3"):
        other.restore(Audience(SETTINGS).snapshot())
