"""One pass over rows: keep profiles, teach the tensor model, and write the schemes' trials."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import (
    Array,
    Bools,
    Floats,
    Ints,
    Record,
    Records,
    inlined,
    kernel,
    loop,
)
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.prefetch import prefetch
from clicktide_core.arrays.table import row_of
from clicktide_core.audience import profiles, tensor
from clicktide_core.audience.catalog import Catalog, activate, announce, prune
from clicktide_core.audience.profiles import LOOK, ON_VIEW, Store, encode, span
from clicktide_core.audience.segments import Partition, Sample, assign, offer
from clicktide_core.audience.tensor import Weights
from clicktide_core.audience.trials import CANDIDATE, CLICKED, SEEN
from clicktide_core.audience.vocabulary import Carried
from clicktide_core.events import ITEM, USER, VIEW

# Whether a row's candidates are to be ranked.
UNASKED, ASKED, SAMPLED = range(3)
SAMPLED_CANDIDATES = 500  # with n times as many, one SAMPLED row in n is ranked, with weight n

_LOOK_AHEAD = 8


class Batch(NamedTuple):
    rows: Records
    links: Records
    pool: Ints
    examined: Array
    times: Ints  # the models' time at each row
    learned: Bools  # the other rows are only asked about
    asks: Array
    users: Ints  # each row's user, or -1
    user_features: Carried
    item_features: Carried


class Models(NamedTuple):
    users: Store
    items: Store
    catalog: Catalog
    weights: Weights
    partition: Partition
    sample: Sample
    traffic: Floats  # views and clicked triplets, by segment
    strangers: Ints  # how many views had no user; one number
    stranger: Records  # stands in for their record


@kernel
def item_keys(rows: Records, links: Records, learned: Bools) -> Ints:
    """The items that the learned rows show, click or announce, in order."""
    size = len(rows)
    for row in rows:
        size += row["n_links"]
    keys, n = np.empty(size, np.int64), 0
    for i, row in enumerate(rows):
        if learned[i] and row["kind"] == VIEW:
            for j in range(row["n_links"]):
                keys[n + j] = links[row["links_at"] + j]["item"]
            n += row["n_links"]
        elif learned[i] and row["kind"] != USER:
            keys[n] = row["item"]
            n += 1
    return keys[:n]


@loop
def walk(batch: Batch, start: int, models: Models, trials: Records) -> tuple[int, int]:
    """Go on from a row until `trials` or an arena is full. Returns the next row, and the trials."""
    users, items, catalog = models.users, models.items, models.catalog
    n = 0
    for i in range(start, len(batch.rows)):
        if i + 2 * _LOOK_AHEAD < len(batch.rows):
            prefetch(users.owners, batch.users[i + 2 * _LOOK_AHEAD])
            if batch.users[i + _LOOK_AHEAD] >= 0:
                at = int(np.int64(users.owners[batch.users[i + _LOOK_AHEAD]]["at"]))
                prefetch(users.arena, at)
                prefetch(users.arena, at + 16)
        row = batch.rows[i]
        if row["kind"] == USER:
            if not profiles.has_room(users):
                return i, n
            _update(users, batch.users[i], batch.user_features, i, batch.times[i])
        elif row["kind"] == ITEM:
            if not profiles.has_room(items):
                return i, n
            item = row_of(catalog.lookup, catalog.keys, row["item"])
            _update(items, item, batch.item_features, i, batch.times[i])
            announce(catalog, item, row)
        else:
            most = np.int64(row["n_links"]) + 1
            if batch.asks[i] != UNASKED:
                most += max(most, np.int64(row["n_pool"]), catalog.shortlist[0])
            if n + most > len(trials):
                return i, n
            n = _visit(batch, i, models, trials, n)
    return len(batch.rows), n


@inlined
def _update(store: Store, owner: int, carried: Carried, i: int, now: int) -> None:
    store.owners[owner]["touched"] = now
    profiles.update(store, owner, carried.entries[carried.starts[i] : carried.starts[i + 1]])


@inlined
def _visit(batch: Batch, i: int, models: Models, trials: Records, n: int) -> int:
    """A view or a click."""
    row, now, users, catalog = batch.rows[i], batch.times[i], models.users, models.catalog
    viewing = batch.learned[i] and row["kind"] == VIEW
    visitor = row["user"]
    if visitor == NONE and viewing:
        models.strangers[0] += 1
        visitor = mix(models.strangers[0], 0)

    words, carried = users.arena[span(users, batch.users[i])], batch.user_features
    own = carried.entries[carried.starts[i] : carried.starts[i + 1]]
    if len(own):
        size = profiles.merge(users, words, own, ON_VIEW if viewing else LOOK, visitor)
        words = users.merged[:size]
    size = encode(users, words, 1.0 if viewing else 0.0)
    x = users.columns[:size], users.values[:size]
    segment = assign(models.partition.closeness, *x)

    first = n
    if batch.asks[i] != UNASKED:
        n = _ask(batch, i, models, segment, trials, n)
    if batch.learned[i]:
        user = users.owners[batch.users[i]] if batch.users[i] >= 0 else models.stranger[0]
        if batch.users[i] < 0:
            user["bias"] = user["evidence"] = 0
        user["touched"] = now
        if viewing:
            offer(models.sample, visitor, now, *x)
        models.traffic[0 if viewing else 1, segment] += row["weight"]
        for link in range(row["links_at"], row["links_at"] + (row["n_links"] if viewing else 1)):
            key = batch.links[link]["item"] if viewing else row["item"]
            item = row_of(catalog.lookup, catalog.keys, key)
            record, views = models.items.owners[item], 0.0
            record["touched"] = now
            if viewing:
                activate(catalog, item, row["ts"])
                if batch.links[link]["mark"] == 0:
                    continue
                views = row["weight"] * batch.examined[link]
                status = catalog.status[item]
                tensor.drift_item(models.weights, record, now + 1 - status["viewed_until"])
                status["viewed_until"] = now + 1
            size = _describe(trials[n], models, item, key, segment, views)
            z = models.items.columns[:size], models.items.values[:size]
            trials[n]["kind"], trials[n]["weight"] = SEEN if viewing else CLICKED, views
            tensor.step(models.weights, x, z, user, record, views, 0.0 if viewing else 1.0)
            n += 1
    for trial in trials[first:n]:
        trial["ts"], trial["row"], trial["bucket"] = now, i, row["bucket"]
    return n


@inlined
def _describe(trial: Record, models: Models, item: int, key: int, segment: int, uses: float) -> int:
    """Encode an item and write it into a trial. Returns the size of its vector."""
    items, partition = models.items, models.partition
    size = encode(items, items.arena[span(items, item)], uses)
    taste = appeal = np.float32(0)
    for j in range(size):
        taste += partition.tastes[segment, items.columns[j]] * items.values[j]
        appeal += partition.appeal[items.columns[j]] * items.values[j]
    trial["item"], trial["key"], trial["segment"] = item, key, segment
    trial["taste"], trial["appeal"] = taste, appeal
    return size


@inlined
def _ask(batch: Batch, i: int, models: Models, segment: int, trials: Records, n: int) -> int:
    """A trial for each candidate: the row's pool, else the items of its page, else the active."""
    row, catalog = batch.rows[i], models.catalog
    active, count = catalog.shortlist[:0], int(np.int64(row["n_pool"]))
    if count == 0 and row["n_links"] > 1:
        count = int(np.int64(row["n_links"]))
    elif count == 0:
        count = prune(catalog, batch.times[i])
        active = catalog.shortlist[1 : count + 1]
    stride = 1
    if batch.asks[i] == SAMPLED and count > SAMPLED_CANDIDATES:
        stride = -(-count // SAMPLED_CANDIDATES)
        if mix(row["ts"], row["user"]) % stride:
            return n
    for j in range(count):
        if len(active):
            item, key = active[j], catalog.keys[active[j]]
        else:
            if row["n_pool"]:
                key = batch.pool[row["pool_at"] + j]
            else:
                key = batch.links[row["links_at"] + j]["item"]
            item = row_of(catalog.lookup, catalog.keys, key)
        _describe(trials[n + j], models, item, key, segment, 0.0)
        trials[n + j]["kind"], trials[n + j]["weight"] = CANDIDATE, stride
    return int(n + count)
