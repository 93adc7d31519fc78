from collections import Counter
from itertools import product

import numpy as np
import pytest

from clicktide_core.clickmodels.models import MODELS
from clicktide_core.clickmodels.pages import PageBuilder
from clicktide_core.events import LINK, Events, blank_rows
from clicktide_core.ranker import order
from clicktide_core.ranker.aggregate import aggregate_pairs
from clicktide_core.ranker.clicks import Clicks
from clicktide_core.ranker.position import DEEPEST, position_bias
from clicktide_core.ranker.preferences import Preferences, graded_pairs
from clicktide_core.ranker.sampling import sample_labels
from clicktide_core.ranker.settings import REACH, RULES, RankerSettings

HALVING = 0.5 ** np.arange(DEEPEST)


def pages_of(*pages):
    """Each page is its items and its clicks in order, as letters."""
    rows = blank_rows(len(pages))
    rows["query"], rows["n_links"] = 1, [len(shown) for shown, _ in pages]
    rows["links_at"] = np.cumsum(rows["n_links"]) - rows["n_links"]
    links = [
        (ord(item), (clicked.find(item) + 1) * (shown.index(item) == rank))
        for shown, clicked in pages
        for rank, item in enumerate(shown)
    ]
    builder = PageBuilder()
    builder.add(Events(rows, np.array(links, LINK)))
    return builder.pages


def spelled(pages, pairs):
    items = [chr(key) for key in pages.pairs["item"]]
    return [items[a] + items[b] for a, b in zip(pairs.winner, pairs.loser, strict=True)]


def by_rule(pages, rule):
    return Preferences.concat(order.order_pairs(Clicks(pages, HALVING), rule))


# "ca" is c preferred to a. The columns follow RULES.
WORKED = {
    ("abcde", ""): ["", "", "", "", "", ""],
    ("abcde", "a"): ["", "", "", "", "ab", "ab ac ad ae"],
    ("abcde", "e"): ["ea eb ec ed", "ea eb ec ed", "", "ed", "", ""],
    ("abcde", "bd"): ["ba da dc", "da dc", "db", "ba dc", "bc de", "bc be de"],
    ("abcde", "db"): ["ba da dc", "ba", "bd", "ba dc", "bc de", "bc be de"],
    ("abcde", "ebc"): ["ba ca ea ed", "ca", "cb ce", "ba ed", "cd", "bd cd"],
    ("abac", "ca"): ["cb", "", "ac", "", "ab", "ab"],
    ("abac", "c"): ["ca cb", "ca cb", "", "", "", ""],
}


@pytest.mark.parametrize("page", WORKED, ids=str)
def test_each_rule_on_a_worked_page(page):
    pages = pages_of(("xy", ""), page, ("yz", ""))
    found = {rule: " ".join(sorted(spelled(pages, by_rule(pages, rule)))) for rule in RULES}
    assert found == dict(zip(RULES, WORKED[page], strict=True))


def test_the_default_rules_hold_every_rules_pairs_once():
    for page in WORKED:
        pages = pages_of(page)
        found = {rule: spelled(pages, by_rule(pages, rule)) for rule in RULES}
        default = [pair for rule in RankerSettings().rule_names for pair in found[rule]]
        assert sorted(default) == sorted(set().union(*found.values()))


def test_pairs_add_up_over_pages_and_blocks(monkeypatch):
    monkeypatch.setattr(order, "_BLOCK", 3)
    rng = np.random.default_rng(0)
    log = [
        ("".join(rng.permutation(list("abcdef"))), "".join(rng.permutation(list("abcdef"))[:2]))
        for _ in range(40)
    ]
    counts, weights = Counter(), Counter()
    for shown, clicked in log:
        for a, b in product(clicked, shown):
            if b not in clicked and shown.index(b) < shown.index(a):
                counts[a + b] += 1
                weights[a + b] += 2 ** shown.index(a)
    pages = pages_of(*log)
    pairs = by_rule(pages, "skip-above")
    found = sorted(zip(spelled(pages, pairs), pairs.count, pairs.weight, strict=True))
    assert found == sorted((pair, counts[pair], weights[pair]) for pair in counts)


def test_opposite_pairs_cancel():
    pages = pages_of(*[("abc", "a")] * 4, ("abc", "b"), ("abc", "c"))
    net = Preferences.concat(by_rule(pages, rule) for rule in ("skip-above", "skip-below")).net()
    assert dict(zip(spelled(pages, net), net.weight, strict=True)) == {"ab": 2, "cb": 2}


def test_a_long_page_does_not_cost_its_square():
    shown = "".join(map(chr, range(1000, 3000)))
    assert len(by_rule(pages_of((shown, shown[1000:])), "skip-above")) == REACH * (REACH + 1) / 2


def test_grades_pair_within_a_query_and_skip_the_unjudged():
    query, grade = np.array([5, 9, 5, 5, 9, 5, 5]), np.array([2, 1, 0, np.nan, 3, 0, 1])
    pairs = graded_pairs(query, grade, np.zeros(7), 50)
    found = sorted(zip(pairs.winner, pairs.loser, strict=True))
    assert found == [(0, 2), (0, 5), (0, 6), (4, 1), (6, 2), (6, 5)]


def test_a_huge_query_gets_few_pairs_that_weigh_as_all_of_them():
    grade = np.repeat([0.0, 1, 2], [6000, 3000, 1000])
    pairs = graded_pairs(np.zeros(10_000, np.int64), grade, np.zeros(10_000), 50)
    assert len(pairs) == 4000 * 50
    kinds = np.bincount((grade[pairs.winner] + grade[pairs.loser]).astype(int), pairs.weight)
    assert kinds[1:] == pytest.approx([3000 * 6000, 1000 * 6000, 1000 * 3000], rel=0.01)
    assert len(np.unique(pairs.loser)) == 9000


def biased_pages(count):
    """The worst item is mostly on top, where it gets the most clicks."""
    rng, appeal, log = np.random.default_rng(0), {"a": 0.3, "b": 0.3, "c": 0.8}, []
    for _ in range(count):
        shown = "abc" if rng.random() < 0.7 else "".join(rng.permutation(list("abc")))
        clicked = [item for i, item in enumerate(shown) if rng.random() < appeal[item] * 0.5**i]
        log.append((shown, "".join(clicked)))
    return pages_of(*log)


def test_position_bias_is_told_apart_from_appeal():
    assert position_bias(biased_pages(40_000))[:3] == pytest.approx([1, 0.5, 0.25], abs=0.02)


@pytest.mark.parametrize("model", ["bbm", "pbm"])
@pytest.mark.parametrize(("count", "expected"), [(4000, ["ca", "cb"]), (5, [])])
def test_aggregate_pairs_are_debiased_and_need_confidence(model, count, expected):
    pages = biased_pages(count)
    clicks = Clicks(pages, position_bias(pages))
    pairs = aggregate_pairs(clicks, MODELS[model]().fit(pages), RankerSettings())
    assert sorted(spelled(pages, pairs)) == expected


@pytest.mark.parametrize("model", MODELS)
def test_every_click_model_gives_aggregate_pairs(model):
    pages = pages_of(*[("ab", "b"), ("ba", "b"), ("ab", ""), ("ba", "")] * 30)
    pairs = aggregate_pairs(Clicks(pages, HALVING), MODELS[model]().fit(pages), RankerSettings())
    assert spelled(pages, pairs) == ["ba"]


@pytest.mark.parametrize(("sampling", "share"), [("random", 0.5), ("position", 0.8)])
def test_sampling_by_position_favours_low_clicks(sampling, share):
    clicks = Clicks(pages_of(("abc", "ac"), ("abc", "")), HALVING)
    labels = sample_labels(clicks, RankerSettings(sampling=sampling, samples=10_000))
    assert labels.positive / 10_000 == pytest.approx([1 - share, 0, share], abs=0.02)
    assert labels.negative / 10_000 == pytest.approx([0.25, 0.5, 0.25], abs=0.02)
