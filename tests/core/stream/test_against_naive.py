"""Redeliveries, the join and triplets give what the naive model gives, however events arrive."""

import random
from datetime import timedelta

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clicktide_core.events import CLICK
from clicktide_core.stream.windows import StreamSettings
from tests.core.stream.rig import T0, Rig, click, view
from tests.naive import MINUTE, naive_outcome

CLICK_WINDOW, LATENESS = 3 * MINUTE, 8 * MINUTE

users, items = st.sampled_from("ab"), st.sampled_from("axy")
view_fields = st.fixed_dictionaries(
    {"items": st.lists(items, min_size=1, max_size=3), "has_id": st.booleans()},
    optional={"user": users, "query": st.just("q")},
)
click_fields = st.fixed_dictionaries(
    {"item": items, "has_id": st.booleans(), "user": users}, optional={"view": st.integers(0, 30)}
)


@st.composite
def logs(draw):
    """Times lie on a coarse grid, to land on the edges of windows. Those of one type differ."""
    views = draw(st.dictionaries(st.integers(0, 60), view_fields, max_size=30))
    clicks = draw(st.dictionaries(st.integers(0, 60), click_fields, max_size=20))
    log = []
    for make, prefix, drawn in ((view, "v", views), (click, "c", clicks)):
        for slot, fields in drawn.items():
            event = make(slot * MINUTE // 2, **fields)
            if event.pop("has_id"):
                event["id"] = f"{prefix}{slot}"
            if "view" in event:
                event["view"] = f"v{sorted(views)[event['view'] % len(views)]}" if views else "v"
            log += [event] * (draw(st.integers(1, 2)) if "id" in event else 1)
    return log


def rig_for(dedup_window, shards, sources, wall):
    stream = StreamSettings(
        click_window=timedelta(milliseconds=CLICK_WINDOW),
        dedup_window=timedelta(milliseconds=dedup_window),
        lateness=timedelta(milliseconds=LATENESS),
        shards=shards,
    )
    return Rig(stream, sources, wall)


def deliver(rig, log, chance, live, largest_batch):
    """Send the log with disorder up to the lateness, in random batches, with a few crashes."""
    arrivals = sorted((e["ts"] + chance.randint(0, LATENESS), n) for n, e in enumerate(log))
    while arrivals:
        size = chance.randint(1, largest_batch)
        batch, arrivals = arrivals[:size], arrivals[size:]
        if live:
            rig.wall = batch[-1][0]
        rig.send(chance.randrange(len(rig.roster)), [log[n] for _, n in batch])
        if live:
            for source in range(len(rig.roster)):
                rig.send(source)
        if chance.random() < 0.1:
            rig.crash()
    rig.close()


def assert_matches(rig, expected):
    assert rig.counts == expected.counts
    assert sorted(rig.triplets) == expected.triplets
    assert rig.pages() == expected.pages
    assert rig.tally.in_flight == 0
    for row, links, _ in rig.rows(CLICK):
        assert links["item"][row["rank"]] == row["item"]


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    log=logs(),
    dedup_window=st.sampled_from([2 * MINUTE, 10 * MINUTE]),
    shards=st.sampled_from([1, 3]),
    sources=st.sampled_from([1, 2]),
    live=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_small_logs_in_any_order(log, dedup_window, shards, sources, live, seed):
    rig = rig_for(dedup_window, shards, sources, wall=T0 + 10**9)
    deliver(rig, log, random.Random(seed), live, largest_batch=5)
    assert_matches(rig, naive_outcome(log, CLICK_WINDOW, dedup_window))


def long_log(chance, views):
    log = []
    for n in range(views):
        shown = [str(chance.randrange(8)) for _ in range(chance.choice([1, 1, 3]))]
        user = f"u{chance.randrange(12) ** 2 // 4}"
        log.append(view(n * 2000, id=f"v{n}", user=user, items=shown))
        if chance.random() < 0.3:
            owner = chance.choice([{"user": user}, {"view": f"v{n}"}])
            delay = chance.randrange(-70, 200) * 1000 + 1 + n % 997
            log.append(click(n * 2000 + delay, id=f"c{n}", item=chance.choice(shown), **owner))
    return log + chance.sample(log, views // 20)


def test_a_long_log_stays_exact_while_old_state_is_dropped():
    chance = random.Random(5)
    log = long_log(chance, views=8000)
    rig = rig_for(5 * MINUTE, shards=2, sources=3, wall=T0)
    largest = 0
    step = rig._step

    def watch(shard, batch):
        nonlocal largest
        step(shard, batch)
        largest = max(largest, *shard.sizes.values())

    rig._step = watch
    deliver(rig, log, chance, live=True, largest_batch=60)
    assert_matches(rig, naive_outcome(log, CLICK_WINDOW, 5 * MINUTE))
    assert largest < 1500
