"""What the clock does with backlogs, silence, quiet and wild times."""

from datetime import timedelta

import pytest

from clicktide_core.events import CLICK, ON_REPEAT, VIEW
from clicktide_core.stream.windows import StreamSettings
from tests.core.stream.rig import T0, Rig, click, view
from tests.naive import HOUR, MINUTE

DAY = 24 * HOUR


def views(start, stop, count=100):
    times = range(start, stop, (stop - start) // count)
    return [view(ts, id=f"v{ts}", user=f"u{ts}", item="a") for ts in times]


def clicks_on(some_views):
    return [click(each["ts"] - T0 + 5000, view=each["id"], item="a") for each in some_views]


def test_clicks_that_run_days_ahead_of_their_views_still_join():
    rig, backlog = Rig(StreamSettings(), sources=2), views(0, 3 * DAY, 300)
    rig.send(1, clicks_on(backlog))
    for start in range(0, 300, 50):
        rig.send(0, backlog[start : start + 50], caught_up=start == 250)
        rig.idle(10, sources=[1])
    rig.idle(12)
    assert rig.counts["clicked_triplets"] == 300
    assert rig.counts["orphan_clicks"] == rig.counts["late"] == 0


def test_history_published_to_an_idle_app_is_not_late_and_is_learned_in_order():
    rig, history = Rig(StreamSettings(), sources=2), views(0, 3 * DAY, 300)
    rig.idle(20)
    rig.send(0, history[0::2])
    rig.idle(2)
    rig.send(1, history[1::2])
    rig.idle(6)
    assert [row["ts"] for row, _, _ in rig.rows(VIEW)] == [each["ts"] for each in history]


def test_a_silent_source_holds_the_clock_and_an_idle_one_does_not():
    rig = Rig(StreamSettings(), sources=2)
    rig.idle(1)
    rig.send(0, views(0, 3 * DAY))
    rig.idle(60, sources=[0])
    assert rig.triplets == []
    assert rig.tally.in_flight == 100
    rig.idle(2)
    assert len(rig.triplets) > 60
    assert rig.tally.in_flight == 0


def test_live_rows_pass_at_once():
    rig = Rig(StreamSettings(), sources=3, wall=T0)
    rig.idle(1)
    rig.send(0, views(0, 900, 9))
    assert rig.counts["views"] == 9


def test_a_quiet_stream_settles_at_the_pace_of_the_wall_clock():
    brief = timedelta(seconds=10)
    rig = Rig(StreamSettings(click_window=brief, dedup_window=brief, lateness=brief), sources=2)
    rig.send(0, [view(0, user="u", item="a"), click(1000, user="v", item="a")])
    rig.idle(60)
    assert (rig.triplets, rig.counts["orphan_clicks"]) == ([], 0)
    rig.idle(45)
    assert (rig.triplets, rig.counts["orphan_clicks"]) == ([(T0, "u", "a", False)], 1)


@pytest.mark.parametrize("place", [0, 1, 50, 100])
@pytest.mark.parametrize("source", [0, 1])
def test_a_wild_time_harms_no_other_event(place, source):
    rig, first, second = Rig(StreamSettings(), sources=2), views(0, HOUR), views(HOUR, 2 * HOUR)
    rig.send(0, first[:place])
    rig.send(source, [view(300 * DAY, user="wild", item="a")])
    rig.send(0, first[place:])
    rig.idle(15)
    rig.send(1, second + clicks_on(second[-20:]))
    rig.idle(15)
    assert (rig.counts["views"], rig.counts["late"], rig.counts["clicked_triplets"]) == (201, 0, 20)
    assert max(row["ts"] for row, _, _ in rig.rows(VIEW)) < T0 + 3 * HOUR


def test_no_run_of_future_times_moves_a_live_clock():
    rig = Rig(StreamSettings(), wall=T0 + MINUTE)
    rig.send(0, views(20 * HOUR, 21 * HOUR) + views(0, MINUTE))
    assert (rig.counts["views"], rig.counts["late"]) == (200, 0)


@pytest.mark.parametrize("shards", [1, 3])
def test_late_records_are_reported_once_and_a_redelivery_is_not_one(shards):
    rig, log = Rig(StreamSettings(shards=shards)), views(0, 5 * HOUR)
    rig.send(0, [*log, view(1, user="u", item="a"), log[0], click(9, view="v0", item="a")])
    rig.idle(6)
    assert sorted(rig.late) == [("events:0", 100), ("events:0", 102)]
    assert (rig.counts["late"], rig.counts["duplicates"], rig.counts["clicks"]) == (2, 1, 0)


def test_a_partition_that_wakes_behind_closed_windows_is_late():
    rig = Rig(StreamSettings(), sources=2)
    rig.send(0, views(0, 3 * DAY))
    rig.idle(15)
    rig.send(1, [view(5, user="u", item="a")])
    assert rig.late == [("events:1", 0)]


def test_sampling_keeps_counts_exact_and_weights_unbiased():
    rig = Rig(StreamSettings(view_sample=0.25))
    rig.send(0, views(0, HOUR, 4000))
    rig.close()
    weights = [row["weight"] for row, _, _ in rig.rows(VIEW)]
    assert rig.counts["triplets"] == 4000
    assert set(weights) == {4}
    assert sum(weights) == pytest.approx(4000, rel=0.1)


@pytest.mark.parametrize("strays", [1, 2])
@pytest.mark.parametrize("pause", [0, 15])
def test_test_events_before_the_history_make_none_of_it_late(strays, pause):
    rig = Rig(StreamSettings(), sources=2)
    rig.send(0, views(100 * DAY, 100 * DAY + 10, strays))
    rig.idle(pause)
    rig.send(0, views(0, 3 * DAY))
    rig.idle(15)
    assert (rig.counts["views"], rig.counts["late"]) == (100 + strays, 0)
    assert 60 < len(rig.triplets) < 70


@pytest.mark.parametrize("stuck_at", [lambda now: now - 2 * DAY, lambda _: 0])
def test_a_partition_with_a_wrong_clock_does_not_stall_the_others(stuck_at):
    rig = Rig(StreamSettings(), sources=2, wall=T0)
    rig.send(0, views(-100, 0, 10))
    rig.idle(15)
    for now in range(16_000, 400_000, 4000):
        rig.wall = T0 + now
        rig.send(0, views(now - 100, now, 10))
        rig.send(1, [view(stuck_at(now), user="u", item="a")])
    assert rig.tally.clock > T0 + 350_000


def test_a_click_says_whether_its_view_was_a_repeat():
    rig, pair = Rig(StreamSettings()), {"user": "u", "item": "a"}
    rig.send(0, [view(0, **pair), click(1, **pair), view(HOUR, **pair), click(HOUR + 1, **pair)])
    rig.idle(20)
    assert [bool(row["flags"] & ON_REPEAT) for row, _, _ in rig.rows(CLICK)] == [False, True]


def test_a_view_that_comes_after_its_own_repeat_is_not_learned_as_a_second_triplet():
    rig, pair = Rig(StreamSettings()), {"user": "u", "item": "a"}
    for ts in (MINUTE, 0):
        rig.send(0, [view(ts, **pair)])
        rig.idle(20)
    assert rig.counts["triplets"] == 1
    assert [int(links["mark"][0]) for _, links, _ in rig.rows(VIEW)] == [1, 0]
