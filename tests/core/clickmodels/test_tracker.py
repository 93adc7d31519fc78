import json
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from clicktide_core.arrays.keys import key_of
from clicktide_core.arrays.names import Names
from clicktide_core.arrays.state import StateMismatchError, pack, unpack
from clicktide_core.clickmodels.settings import RelevanceSettings
from clicktide_core.clickmodels.tracker import RelevanceTracker
from clicktide_core.events import LINK, PAGE, VIEW, Events, blank_rows
from clicktide_core.simulation.pages import browse, front_examination, search_examination
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import DAY, World
from clicktide_core.stream.intake import route
from clicktide_core.stream.messages import Mark
from clicktide_core.stream.shard import Shard
from clicktide_core.stream.windows import StreamSettings
from tests.core.clickmodels.rig import pages_of


def page(query, items, clicked=(), **fields):
    (query,), query_names = Names.from_strings([query])
    keys, names = Names.from_strings(list(items))
    rows, links = blank_rows(1), np.zeros(len(keys), LINK)
    for name, value in {"kind": PAGE, "query": query, "n_links": len(keys), **fields}.items():
        rows[name] = value
    links["item"] = keys
    links["mark"][list(clicked)] = 1 + np.arange(len(clicked))
    return Events(rows, links, names=Names.concat([query_names, names]))


def tracker_of(pages, **settings):
    tracker = RelevanceTracker(RelevanceSettings(**settings))
    tracker.learn(Events.concat(pages))
    return tracker


def relevance(tracker, query, items):
    return tracker.relevance(key_of(query), np.array([key_of(item) for item in items]))


@pytest.fixture(scope="module")
def site():
    """A simulator, and its events as a shard passes them on, corrections included."""
    simulator = Simulator(World(views=120_000, pages=1, pages_with_query=0.4, queries=20, ctr=0.1))
    shard, batches = Shard(StreamSettings()), []
    for events in Site(simulator).log():
        (batch,) = route(events, Mark("log", ("log",), int(events.rows["ts"][-1])), 0, 1)
        batches.append(shard.step(batch).learner.events)
    events = Events.concat(batches).sorted()
    assert (events.rows["weight"] < 0).any()
    return simulator, events


def test_recovers_the_planted_parameters(site):
    simulator, events = site
    tracker = tracker_of([events])
    errors = np.zeros((10, 3))
    for rank in range(1, 10):
        distances = np.arange(min(rank + 1, 3))
        found = tracker.examination()[rank, distances]
        errors[rank, distances] = np.abs(found - search_examination(rank, distances))
    assert errors[:, 0].max() < 0.03
    assert errors[:5].max() < 0.06
    assert errors[5:, 1:].mean() < 0.06  # these cells rest on a hundred clicks or so
    front = [front_examination(rank, 0) for rank in range(4)]
    assert tracker.examination(with_query=False)[:4, 0] == pytest.approx(front, rel=0.1)
    search = simulator.search
    found = [tracker.relevance(search.queries[row], search.items[row]) for row in range(20)]
    assert np.abs(found - search.relevance).mean() < 0.025


def test_poor_items_in_low_slots_do_not_pass_for_position_bias():
    """Against the estimate that knows every attraction, which shares the clicks' luck."""
    rng = np.random.default_rng(0)
    truth, queries = rng.beta(1, 4, (20, 15)), rng.integers(20, size=30_000)
    shown = np.argsort(0.6 * rng.random((len(queries), 15)) - truth[queries])[:, :8]
    pages, attraction = pages_of(shown.tolist(), queries), truth[queries[:, None], shown]
    none_above, just_above = [], []
    for _ in range(10):
        clicks = browse(attraction, rng.random(shown.shape), search=True)
        pages.order[:] = clicks.ravel()
        found = tracker_of([pages.to_events()]).examination()[1:8]
        cells = (clicks.cumsum(axis=1) == clicks)[:, 1:], clicks[:, :-1]
        for column, ratios in enumerate((none_above, just_above)):
            seen, expected = ((each[:, 1:] * cells[column]).sum(0) for each in (clicks, attraction))
            ratios.append(found[:, column] * expected / seen)
    for ratios in (none_above, just_above):
        assert np.mean(ratios, axis=0) == pytest.approx(1, abs=0.05)
    # On this many pages, one pass leaves every cell 1 to 2% low, near the top as further down.
    assert np.mean(none_above) == pytest.approx(1, abs=0.02)
    assert np.mean(just_above) == pytest.approx(1, abs=0.03)


def test_intervals_narrow_with_evidence_and_results_come_best_first():
    tracker = tracker_of([page("q", "a", [0] * (n % 2)) for n in range(400)] + [page("q", "b")])
    mean, low, high = tracker.estimates(key_of("q"), np.array([key_of("a"), key_of("b")]))
    assert (low[0], high[0]) == pytest.approx((0.45, 0.55), abs=0.02)
    assert low[1] < mean[1] < 0.5 < high[1]
    assert (tracker.results(key_of("q")), tracker.results(key_of("x"))) == (["a", "b"], [])
    assert tracker_of([]).as_of is None
    tracker.learn(page("r", "c", ts=5))
    assert (set(tracker.report(most=1)[0]), tracker.as_of) == ({"examination", "query:r"}, 5)


@pytest.mark.parametrize("caps", [{}, {"max_queries": 8}, {"max_pairs": 90}])
def test_cuts_and_restores_change_nothing(site, caps):
    events, settings = site[1][:3000].compact(), RelevanceSettings(**caps)
    whole = RelevanceTracker(settings)
    expected = whole.learn(events)

    tracker, examined, topic, token = RelevanceTracker(settings), [], {}, None
    cuts = [0, *sorted(np.random.default_rng(0).integers(0, len(events), 40)), len(events)]
    for start, stop in pairwise(cuts):
        examined.append(tracker.learn(events[start:stop].compact()))
        records, token = tracker.report(token)
        topic |= records
        state, tracker = pack(tracker.snapshot()), RelevanceTracker(settings)
        tracker.restore(unpack(state))

    assert np.array_equal(np.concatenate(examined), expected)
    assert tracker.report() == whole.report()
    live = {key for key, payload in whole.report()[0].items() if payload}
    assert {key for key, payload in topic.items() if payload} == live
    assert tracker.sizes["queries"] <= settings.max_queries
    assert tracker.sizes["pairs"] <= settings.max_pairs
    assert (tracker.sizes["evicted_pairs"] > 0) == bool(caps)


def test_a_low_slot_does_not_make_an_item_look_bad():
    rng, pages = np.random.default_rng(1), []
    for _ in range(4000):
        items = "ab" if rng.random() < 0.9 else "ba"
        chances = np.array([{"a": 0.3, "b": 0.5}[item] for item in items]) * [1, 0.25]
        pages.append(page("q", items, np.flatnonzero(rng.random(2) < chances)))
    assert relevance(tracker_of(pages), "q", "ab") == pytest.approx([0.3, 0.5], abs=0.05)


def test_views_get_the_examination_of_their_slots_as_known_then():
    view = page("", "abc", kind=VIEW)
    pages = [page("", np.roll(list("abc"), n), [0] * (n % 2)) for n in range(300)]
    others = [page("", "a", kind=VIEW, position=at) for at in (1, 3)]
    tracker = RelevanceTracker(RelevanceSettings())
    examined = tracker.learn(Events.concat([view, *pages, view, *others]))
    before, after, single = examined[:3], examined[-5:-2], examined[-2:]
    assert before[0] == after[0] == 1
    assert (after[1:] < 0.1).all()
    assert (before[1:] > 0.5).all()
    assert single.tolist() == [1, after[2]]
    assert tracker.report()[0]["examination"]["with_query"] == []


def test_a_correction_counts_like_the_page_as_it_ended():
    history = [page("q", "abc", [n % 3]) for n in range(300)]
    first, last = page("q", "abc", [0]), page("q", "abc", [0, 2])
    corrected = tracker_of([*history, first, page("q", "abc", [0], weight=-1), last])
    direct = tracker_of([*history, last])
    assert relevance(corrected, "q", "abc") == pytest.approx(relevance(direct, "q", "abc"), 0.01)
    items = corrected.report()[0]["query:q"]["items"]
    assert {each["item"]: each["clicks"] for each in items} == {"a": 101, "b": 100, "c": 101}


def test_a_correction_to_a_forgotten_page_leaves_valid_chances():
    tracker = tracker_of([page("q", "ab", [0, 1], weight=-50)])
    assert all(0 < value < 1 for value in relevance(tracker, "q", "ab"))


def test_old_clicks_are_forgotten():
    then = [page("q", "a", [0])] * 200
    now = [page("q", "a", [0] * (n % 10 == 0), ts=10 * DAY) for n in range(200)]
    tracker = tracker_of(then + now, half_life=timedelta(days=1))
    assert relevance(tracker, "q", "a") == pytest.approx([0.1], abs=0.04)


def test_an_item_listed_twice_counts_once():
    (item,) = tracker_of([page("q", "aa", [0])] * 10).report()[0]["query:q"]["items"]
    assert (item["clicks"], item["examined"]) == (10, 10)


def test_long_pages_and_offsets_share_the_last_rank():
    items = [f"d{n}" for n in range(1000)]
    tracker = tracker_of([page("q", items, [3, 999]), page("q", "x", [0], position=60_000)])
    records, _ = tracker.report()
    assert len(records["examination"]["with_query"]) == 50
    assert len(records["query:q"]["items"]) == 100
    assert {each["item"] for each in records["query:q"]["items"][:3]} == {"d3", "d999", "x"}
    json.dumps(records, allow_nan=False)


def test_reports_what_changed_and_what_is_gone():
    tracker = tracker_of([page(query, "ab", [1], ts=70, delay=60) for query in "pq"], max_queries=2)
    records, token = tracker.report()
    assert set(records) == {"examination", "query:p", "query:q"}
    assert records["query:p"]["as_of"] == records["examination"]["as_of"] == 10
    assert [each["item"] for each in records["query:p"]["items"]] == ["b", "a"]
    assert tracker.report(token) == ({}, token)

    tracker.learn(page("r", "c"))
    records, _ = tracker.report(token)
    assert set(records) == {"examination", "query:p", "query:r"}
    assert records["query:p"] is None
    assert tracker.sizes == {"queries": 2, "pairs": 3, "evicted_queries": 1, "evicted_pairs": 2}

    tracker.learn(page("p", "a"))
    assert tracker.report(token)[0]["query:p"]["items"][0]["item"] == "a"


def test_state_of_another_table_size_is_refused():
    with pytest.raises(StateMismatchError, match="ranks"):
        RelevanceTracker(RelevanceSettings(ranks=5)).restore(tracker_of([]).snapshot())
