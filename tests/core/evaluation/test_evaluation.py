"""The evaluation, held to a plain reckoning over the decisions, and to the simulator's truth."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import coverage
from clicktide.history.replay import feed, judge
from clicktide.settings import Settings
from clicktide_core.evaluation.estimates import scheme_reports
from clicktide_core.evaluation.settings import EvaluationSettings
from clicktide_core.events import CLICK, ITEM, VIEW, Events
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import World
from clicktide_core.stream.pipeline import Pipeline
from tests.core.audience.rig import event, rows_of

WORLD = World(views=20_000, days=1, pool=5, ctr=0.1, taste_spread=0.8)
SAMPLING = Settings(schemes=("all",), evaluation=EvaluationSettings(rank_first=3000))


@pytest.fixture(scope="module")
def log():
    return Events.concat(list(Site(Simulator(WORLD, 1)).log()))


def evaluate(events, settings=SAMPLING, *, batch=100_000, decide=False, foresee=True):
    """The reports, and if it should `decide`, each scheme's first choices."""
    choices = defaultdict(list)

    def note(_views, firsts):
        for name, keys in firsts.items():
            choices[name] += keys.tolist()

    pipeline = Pipeline(settings)
    evaluation = judge(pipeline, settings, note if decide else None)
    batches = [events[at : at + batch].compact() for at in range(0, len(events), batch)]
    if not foresee:
        evaluation.foresight.read_ahead = lambda batches, is_whole: batches
    feed(pipeline, evaluation, batches)
    return scheme_reports(evaluation.sums), choices


def logged(events):
    batch = rows_of(events)
    batch.rows["flags"][batch.rows["kind"] == CLICK] = 0
    return batch.sorted()


def coin_flips(views, users, **fields):
    """Two items shown at random, each clicked by the users of one parity."""
    random, events = np.random.default_rng(0), []
    for i, (user, item) in enumerate(random.integers([users, 2], size=(views, 2)).tolist()):
        events.append(event("view", 100 * i, id=i, user=user, item=item, pool=[0, 1], **fields))
        if user % 2 == item:
            events.append(event("click", 100 * i + 1, view=i, item=item))
    return logged(events)


@pytest.mark.parametrize("clicks_name_views", [True, False])
def test_batches_foresight_and_decisions_change_no_result(log, clicks_name_views):
    log = log.compact()
    if not clicks_name_views:
        log.rows["ref"][log.rows["kind"] == CLICK] = 0
    expected, _ = evaluate(log, decide=True, foresee=False)
    assert expected["tensor"]["off_policy"]["lift"]
    assert evaluate(log, batch=777)[0] == expected


def test_changing_later_events_changes_no_earlier_decision(log):
    """Nor that of the view at which the change begins, whose own item and click differ too."""
    rows = log.rows
    single = (rows["kind"] == VIEW) & (rows["n_links"] == 1)
    cut = np.flatnonzero(single)[len(log) // 3]
    changed, random = log.compact(), np.random.default_rng(0)
    later = np.flatnonzero(single)[len(log) // 3 :]
    items = np.roll(changed.rows["item"][later], -7)
    changed.rows["item"][later] = changed.links["item"][changed.rows["links_at"][later]] = items
    changed = changed[(np.arange(len(log)) <= cut) | (random.random(len(log)) < 0.7)]

    before, after = evaluate(log, decide=True)[1], evaluate(changed, decide=True)[1]
    shared = np.count_nonzero(rows["kind"][: cut + 1] == VIEW)
    for name, choices in before.items():
        assert after[name][:shared] == choices[:shared]
        assert after[name][shared:][:3000] != choices[shared:][:3000]


def test_the_self_normalised_estimate_is_that_of_the_decisions():
    random, events, views = np.random.default_rng(0), [], []
    events += [event("item", item=item, features={"topic": f"t{item}"}) for item in range(3)]
    for i in range(4000):
        item = int(random.choice(3, p=[0.5, 0.25, 0.25])) if i > 5 else i % 3
        propensity, clicked = (0.5 if item == 0 else 0.25), random.random() < 0.2 + 0.02 * item
        # The first views only teach, so that the schemes' choices are never tied.
        known = {"propensity": propensity} if i >= 100 else {}
        events.append(event("view", 1000 * i + 1, id=i, item=item, pool=[0, 1, 2], **known))
        events += [event("click", 1000 * i + 5000, view=i, item=item)] * (2 * clicked)
        views.append((len(known) / propensity, clicked))
    log = logged(events)
    reports, choices = evaluate(log, Settings(), decide=True)
    weights, clicked = np.array(views).T
    for name, report in reports.items():
        matched = weights * (log.rows["item"][log.rows["kind"] == VIEW] == choices[name])
        own = report["off_policy"]
        assert own["snips"]["ctr"] == pytest.approx(matched @ clicked / matched.sum())
        assert own["mean_weight"] == pytest.approx(matched.sum() / 3900)
        assert own["dr"]["ctr"] == pytest.approx(own["snips"]["ctr"], rel=0.03)


@pytest.mark.parametrize("log_kind", ["random", "skewed"])
def test_estimates_are_near_the_true_ctr(log_kind):
    reports, truth = coverage.run(log_kind, 60_000, ("tensor",), seed=7)
    for name, report in reports.items():
        for rate in report["snips"], report["dr"]:
            width = rate["high"] - rate["low"]
            assert abs(rate["ctr"] - truth[name]) < 0.8 * width < 0.2 * truth[name]


@pytest.mark.parametrize("pool", [100, 1500])
def test_with_many_candidates_the_sample_stands_for_every_view_and_click(pool):
    world = replace(WORLD, pool=pool, pages=0, ctr=0.3)
    log = Events.concat(list(Site(Simulator(world, 1)).log()))

    def sums(batch):
        pipeline = Pipeline(settings := replace(SAMPLING, schemes=("tensor",)))
        evaluation = judge(pipeline, settings)
        feed(
            pipeline,
            evaluation,
            [log[at : at + batch].compact() for at in range(0, len(log), batch)],
        )
        return evaluation.sums["tensor"]

    whole, clicked = sums(len(log)), set(log.rows["ref"][log.rows["kind"] == CLICK].tolist())
    assert whole["views"].sum() == pytest.approx(world.views, rel=0.2)
    assert whole["clicks"].sum() == pytest.approx(len(clicked), rel=0.08)
    assert np.array_equal(whole, sums(997))


def test_tied_candidates_share_their_ranks():
    """Every item is new at its view, and the clicked one is always listed first."""
    events = []
    for i in range(50):
        pool = [f"{i}-{place}" for place in range(4)]
        events.append(event("view", i, id=i, item=pool[0], pool=[*pool, pool[0]][: 4 + i % 2]))
        events.append(event("click", i + 100, view=i, item=pool[0]))
    for report in evaluate(logged(events))[0].values():
        assert report["click_portion"] == pytest.approx([0.25] * 4)


def test_repeat_users_widen_the_interval():
    def width(users):
        reports, _ = evaluate(coin_flips(6000, users, propensity=0.5), Settings(schemes=("emp",)))
        rate = reports["emp"]["off_policy"]["snips"]
        return rate["high"] - rate["low"]

    assert width(users=100) > 3 * width(users=10**6)


@pytest.mark.parametrize(
    ("views", "users", "fields", "verdict"),
    [
        (2000, 10**6, {}, "not_randomised"),
        (2000, 10**6, {"propensity": 1}, "not_randomised"),
        (2000, 10**6, {"propensity": 0.1}, "propensities_misfit"),
        (60, 10**6, {"propensity": 0.5}, "too_few_clicks"),
        (2000, 10, {"propensity": 0.5}, "too_few_clicks"),
        (2000, 10**6, {"bucket": "random"}, "undecided"),
    ],
)
def test_no_lift_is_claimed_without_grounds(views, users, fields, verdict):
    report = evaluate(coin_flips(views, users, **fields), Settings())[0]["tensor"]["off_policy"]
    assert report["verdict"] == verdict
    assert (report["lift"] is None) == (verdict != "undecided")


def test_items_that_left_the_page_unannounced_are_not_chosen():
    world = replace(WORLD, views=40_000, days=2, pages=0)
    told = Events.concat(list(Site(Simulator(world, 2)).log()))
    untold = told[(told.rows["kind"] != ITEM) | (told.rows["n_features"] > 0)]
    assert len(untold) < len(told)
    known, guessed = (evaluate(log, Settings())[0]["emp"]["off_policy"] for log in (told, untold))
    assert guessed["mean_weight"] > 0.9
    assert guessed["snips"]["ctr"] == pytest.approx(known["snips"]["ctr"], rel=0.03)
