import json
from itertools import pairwise
from types import SimpleNamespace

from clicktide.dashboard.moments import MOST, SPAN, Moments
from clicktide.serve.feed import Feed

START = 10**12


def kept_after(times):
    """The times of the moments that a new page would get, and every key that was used."""
    feed, keys = Feed(), set()
    moments = Moments(feed)
    counts = dict.fromkeys(("views", "triplets", "clicked_triplets"), 0)
    for time in times:
        moments.observe(
            SimpleNamespace(
                audience=SimpleNamespace(as_of=time, ctr_report=dict),
                relevance=SimpleNamespace(as_of=None),
                tally=SimpleNamespace(counts=counts),
            )
        )
        keys.update(feed.current("moments"))
    return sorted(json.loads(each)["time"] for each in feed.current("moments").values()), keys


def test_a_young_server_keeps_every_second():
    times = range(START, START + 30_000, 1000)
    assert kept_after(times)[0] == list(times)


def test_an_old_server_keeps_the_last_hours_evenly_under_a_few_keys():
    for length in SPAN // 2, 4 * SPAN:
        kept, keys = kept_after(range(START, START + length, 10_000))
        span = min(length, SPAN)
        assert len(keys) <= MOST
        assert 0.95 * span < kept[-1] - kept[0] <= span
        assert max(b - a for a, b in pairwise(kept)) < span / 30


def test_starts_again_when_the_clock_falls_back():
    assert kept_after([None, START + 9 * SPAN, START, START])[0] == [START]
