from dataclasses import replace

import numpy as np
import pytest

from clicktide_core.arrays.keys import key_of
from clicktide_core.events import CATEGORY, CLICK, ITEM, RETIRED, USER, VIEW, Events
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Choices, Site
from clicktide_core.simulation.traffic import SINGLE
from clicktide_core.simulation.world import DAY, HOUR, WORLDS, World


def simulate(name="default", seed=0, **changes):
    simulator = Simulator(replace(WORLDS[name], **{"views": 100_000, **changes}), seed)
    return simulator, Events.concat(list(Site(simulator).log()))


def of_kind(events, kind):
    return events.rows[events.rows["kind"] == kind]


def all_visits(simulator):
    return simulator.visits(np.arange(simulator.world.views))


@pytest.mark.parametrize("days", [0.001, 3])
def test_the_log_is_sorted_named_and_the_same_in_any_chunks(days):
    simulator, whole = simulate(views=20_000, days=days, random_share=0.5)
    chunks = list(Site(simulator).log(chunk=777))
    joined = Events.concat(chunks)
    assert joined.to_state()["arrays"][:4] == whole.to_state()["arrays"][:4]
    assert whole.sorted() is whole
    assert len(set(of_kind(whole, VIEW)["id"])) == 20_000
    for chunk in chunks:
        names = chunk.names.to_dict()
        assert set(chunk.keys().tolist()) <= set(names)
    assert all(key_of(name) == key for key, name in names.items())


def test_another_seed_gives_another_log():
    logs = [simulate(seed=seed, views=100)[1].rows["user"].tolist() for seed in (0, 0, 1)]
    assert logs[0] == logs[1] != logs[2]


@pytest.mark.parametrize("ctr", [0.003, 0.04, 0.2])
def test_clicks_follow_the_true_rates(ctr):
    simulator, events = simulate(ctr=ctr, pages=0)
    views, visits = of_kind(events, VIEW), all_visits(simulator)
    story_of = {key: story for story, key in enumerate(simulator.stories.keys.tolist())}
    rates = simulator.true_ctr(visits, np.array([story_of[key] for key in views["item"].tolist()]))
    clicked = np.isin(views["id"], of_kind(events, CLICK)["ref"])
    assert rates.mean() == pytest.approx(ctr, rel=0.03)
    for part in np.array_split(np.argsort(rates), 4):
        assert abs(clicked[part].sum() - rates[part].sum()) < 4 * np.sqrt(rates[part].sum())


def test_item_events_announce_the_pool_and_propensities_are_exact():
    simulator, events = simulate(views=20_000, pool=7, pages=0, random_share=0.5)
    live, places = set(), []
    for row in events.rows:
        if row["kind"] == ITEM:
            (live.remove if row["flags"] & RETIRED else live.add)(row["item"])
        elif row["kind"] == VIEW:
            assert len(live) == 7
            assert row["item"] in live
            if row["bucket"] == key_of("random"):
                assert row["propensity"] == pytest.approx(1 / 7)
                places.append(sorted(live).index(row["item"]))
    assert np.bincount(places) / len(places) == pytest.approx([1 / 7] * 7, abs=0.02)
    assert live == set(simulator.stories.keys[simulator.pool(row["ts"][None])[0]])


def test_traffic_has_rhythms_repeats_and_unequal_users():
    simulator = Simulator(World(views=100_000))
    visits = all_visits(simulator)
    hours, segments = visits.ts % DAY // HOUR, simulator.people.segment[visits.user]
    assert len({np.bincount(hours[segments == each]).argmax() for each in range(5)}) >= 4
    assert np.mean(visits.original != visits.number) == pytest.approx(0.1, abs=0.01)
    assert (visits.user == visits.user[visits.original]).all()
    activity = np.sort(np.bincount(visits.user))
    assert activity[-len(activity) // 10 :].sum() > 0.35 * len(visits)


def pool_rates(simulator, visits):
    return simulator.true_ctr(visits, simulator.pool(visits.ts))


def test_worlds_differ_in_kind():
    def popular_share(name):
        simulator = Simulator(replace(WORLDS[name], views=20_000))
        visits = all_visits(simulator)
        rates = pool_rates(simulator, visits)
        editions = np.flatnonzero(np.diff(simulator.pool(visits.ts).sum(axis=1), prepend=-1))
        return np.add.reduceat(rates, editions).max(axis=1).sum() / rates.max(axis=1).sum()

    assert 0.82 < popular_share("default") < 0.9
    assert popular_share("uniform") > 0.99
    assert len(of_kind(simulate("ids-only", views=1000)[1], USER)) == 0

    steady, shifting = (Simulator(replace(WORLDS[n], views=1000)) for n in ("default", "shifting"))
    visits = all_visits(steady)
    ratios = np.log(pool_rates(steady, visits) / pool_rates(shifting, visits))
    assert ratios[:400].std() < 0.02 < 0.1 < ratios[600:].std()


def test_the_paper_world_has_the_papers_dimensions():
    _, events = simulate("paper", views=400_000, days=30)

    def categories(kind):
        features = events[events.rows["kind"] == kind].compact().features
        return len(set(features[features["form"] == CATEGORY][["field", "value"]].tolist()))

    assert (categories(USER) + 10, categories(ITEM)) == (1193, 82)  # ten classes of age
    assert of_kind(events, USER)["n_features"].mean() == pytest.approx(25, abs=0.5)


def test_a_ranker_in_closed_loop_earns_its_true_rate():
    simulator = Simulator(World(views=30_000, pages=0))
    site, batches = Site(simulator), []
    while visits := site.next_visits(5000):
        pool = simulator.pool(visits.ts)
        best = pool[np.arange(len(visits)), simulator.true_ctr(visits, pool).argmax(axis=1)]
        batches.append(site.serve(visits, Choices(best, ["oracle"], propensity=1)))
        with pytest.raises(ValueError, match="once"):
            site.serve(visits, Choices(best))
    events = Events.concat(batches)
    views, best = of_kind(events, VIEW), pool_rates(simulator, all_visits(simulator)).max(axis=1)
    assert len(of_kind(events, CLICK)) / len(views) == pytest.approx(best.mean(), rel=0.07)
    assert set(views["bucket"]) == {key_of("oracle")}


def test_pages_come_with_and_without_queries():
    simulator, events = simulate(views=20_000, pages=0.4, pages_with_query=0.5)
    views = of_kind(events, VIEW)
    assert np.array_equal(views["n_links"] == 1, all_visits(simulator).layout == SINGLE)
    assert np.mean(views["query"] != 0) == pytest.approx(0.2, abs=0.02)
    assert np.mean(views["n_links"] > 1) == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize("changes", [{"views": 1}, {"users": 1, "pool": 1}, {"segments": 1}])
def test_tiny_worlds_work(changes):
    simulator, events = simulate(**{"views": 50, **changes})
    assert len(of_kind(events, VIEW)) == simulator.world.views
