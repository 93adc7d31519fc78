"""Pages made by hand, and click models with planted parameters."""

from dataclasses import replace

import numpy as np

from clicktide_core.arrays.names import Names
from clicktide_core.clickmodels.pages import PageBuilder
from clicktide_core.events import LINK, PAGE, Events, blank_rows


def pages_of(lists, queries="q", order=None, position=1):
    """`lists` has each page's items, and `order` the slots' click orders, end to end."""
    items, item_names = Names.from_strings([str(item) for each in lists for item in each])
    queries = [queries] * len(lists) if isinstance(queries, str) else queries
    queries, query_names = Names.from_strings([str(query) for query in queries])
    rows, links = blank_rows(len(lists)), np.zeros(len(items), LINK)
    rows["kind"], rows["query"], rows["position"] = PAGE, queries, position
    rows["n_links"] = lengths = np.array([len(each) for each in lists])
    rows["links_at"] = np.cumsum(lengths) - lengths
    links["item"], links["mark"] = items, 0 if order is None else np.ravel(order)
    builder = PageBuilder()
    builder.add(Events(rows, links, names=Names.concat([item_names, query_names])))
    return builder.pages


def shuffled_pages(count, rng, *, queries=3, items=8, lengths=(6, 6)):
    """With no clicks yet. Each query has its own items, in a new order on every page."""
    asked = rng.integers(queries, size=count)
    shown = np.argsort(rng.random((count, items)), axis=1) + items * asked[:, None]
    sizes = rng.integers(lengths[0], lengths[1] + 1, count)
    return pages_of([row[:size] for row, size in zip(shown.tolist(), sizes, strict=True)], asked)


def with_restless_clicks(pages, rng):
    """Clicks that follow none of the models: by a mood for each page, and somewhat out of order."""
    attraction = rng.uniform(0.1, 0.9, len(pages.pairs))[pages.pair]
    mood = rng.uniform(0.3, 1, len(pages))[pages.page_of]
    clicks = np.flatnonzero(rng.random(len(mood)) < attraction * mood / (1 + pages.ranks) ** 0.5)
    page_of = pages.page_of[clicks]
    when = pages.ranks[clicks] + 4 * rng.random(len(clicks))
    order = np.zeros_like(pages.order)
    numbers = np.arange(len(clicks)) - np.searchsorted(page_of, page_of) + 1
    order[clicks[np.lexsort((when, page_of))]] = numbers
    return replace(pages, order=order)


def every_click_set(items, query):
    """A page for each set of clicks, and those clicks as a row each."""
    clicks = np.arange(2 ** len(items))[:, None] >> np.arange(len(items)) & 1
    return pages_of([items] * len(clicks), query, clicks * clicks.cumsum(axis=1)), clicks == 1


def set_chances(model, pages, clicks):
    conditional = model.predict(pages).conditional.reshape(clicks.shape)
    return np.where(clicks, conditional, 1 - conditional).prod(axis=1)
