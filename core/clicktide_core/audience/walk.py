"""One pass over rows: keep profiles, teach the tensor model, and write the schemes' trials."""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Bools, Floats, Ints, Records, inlined, kernel, loop
from clicktide_core.arrays.keys import NONE, mix
from clicktide_core.arrays.prefetch import prefetch
from clicktide_core.arrays.table import row_of
from clicktide_core.audience import history, profiles, tensor
from clicktide_core.audience.binding import bound
from clicktide_core.audience.catalog import activate, announce, fewest_active, prune
from clicktide_core.audience.grouping import pose
from clicktide_core.audience.lanes import dot
from clicktide_core.audience.maturity import count_click, maturity
from clicktide_core.audience.models import (
    Models,
    forget_candidates,
    meet,
    take_up,
    take_up_candidate,
)
from clicktide_core.audience.profiles import LOOK, ON_VIEW, Store
from clicktide_core.audience.sample import Visitors, offer
from clicktide_core.audience.tensor import Weights
from clicktide_core.audience.trials import CANDIDATE, CLICKED, SEEN
from clicktide_core.audience.units import HOUR, hour_of_week
from clicktide_core.audience.vocabulary import Carried
from clicktide_core.events import ITEM, LISTED, ON_REPEAT, USER, VIEW

_LOOK_AHEAD = 8
_TEST_LASTS = 24 * HOUR  # after the last view in its control bucket
STRANGERS, TEST_UNTIL = range(2)  # counters


class Batch(NamedTuple):
    rows: Records
    links: Records
    pool: Ints
    examined: Array
    times: Ints  # the models' time at each row
    learned: Bools  # the other rows are only asked about
    asks: Floats  # a row's candidates are ranked if there are no more than these
    users: Ints  # each row's user, or -1
    user_features: Carried
    item_features: Carried


class Lessons(NamedTuple):
    """What only learning touches."""

    weights: Weights
    sample: Visitors
    traffic: Floats  # views and clicks of triplets, by segment and hour of the week
    maturities: Floats
    counters: Ints
    stranger: Records  # stands in for the record of a visitor who is no user
    control: Ints  # the buckets that `emp` serves
    rivals: Ints  # and those that other schemes do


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


@bound
@loop
def walk(
    batch: Batch, start: int, models: Models, lessons: Lessons, trials: Records
) -> tuple[int, int]:
    """Go on from a row until an arena is full, or `trials`, which has a row for each scheme.

    Returns the next row, and the number of trials.
    """
    users, items, catalog = models.users, models.items, models.catalog
    n = 0
    for i in range(start, len(batch.rows)):
        if i + 2 * _LOOK_AHEAD < len(batch.rows):
            _fetch(models, batch.users[i + _LOOK_AHEAD], batch.users[i + 2 * _LOOK_AHEAD])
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
            forget_candidates(models)
        else:
            most = np.int64(row["n_links"]) + 1
            if batch.asks[i]:
                most += max(most, np.int64(row["n_pool"]), catalog.shortlist[0])
            if n + most > trials.shape[1]:
                return i, n
            n = _visit(batch, i, models, lessons, trials, n)
    return len(batch.rows), n


@inlined
def _fetch(models: Models, soon: int, later: int) -> None:
    prefetch(models.users.owners, later)
    if soon >= 0:
        owner = models.users.owners[soon]
        at, number = int(np.int64(owner["at"])), int(np.int64(owner["history"]))
        for line in range(0, 48, 16):
            prefetch(models.users.arena, at + line)
        prefetch(models.clicks.histories, number)
        prefetch(models.clicks.histories[number]["columns"], 0)
        prefetch(models.clicks.histories[number]["fresh"], history.SLOTS - 1)


@inlined
def _update(store: Store, owner: int, carried: Carried, i: int, now: int) -> None:
    store.owners[owner]["touched"] = now
    profiles.update(store, owner, carried.entries[carried.starts[i] : carried.starts[i + 1]])


@inlined
def _visit(batch: Batch, i: int, models: Models, lessons: Lessons, trials: Records, n: int) -> int:
    """A view or a click."""
    row, now, user, users = batch.rows[i], batch.times[i], batch.users[i], models.users
    viewing = batch.learned[i] and row["kind"] == VIEW
    visitor = row["user"]
    if visitor == NONE and viewing:
        lessons.counters[STRANGERS] += 1
        visitor = mix(lessons.counters[STRANGERS], 0)
    carried = batch.user_features
    own = carried.entries[carried.starts[i] : carried.starts[i + 1]]
    counting = ON_VIEW if viewing else LOOK
    size, person, segment = meet(models, user, own, counting, visitor, now, row["kind"] == VIEW)

    first, withheld = n, False
    if batch.asks[i]:
        n = _ask(batch, i, models, trials, n)
    if batch.learned[i]:
        if viewing:
            offer(lessons.sample, visitor, person, now, users.columns[:size], users.values[:size])
        n = _teach(batch, i, models, lessons, size, segment, trials, n)
        withheld = _is_rivals(lessons, row["bucket"], now)
    for scheme in range(len(trials)):
        for at in range(first, n):
            trial = trials[scheme, at]
            trial["ts"], trial["row"], trial["segment"] = now, i, segment
            trial["withheld"] = withheld and scheme == 0
    return n


@inlined
def _is_rivals(lessons: Lessons, bucket: int, now: int) -> bool:
    """Whether a row comes from a bucket that `emp` is being tested against."""
    for key in lessons.control:
        if key == bucket:
            lessons.counters[TEST_UNTIL] = now + _TEST_LASTS
    for key in lessons.rivals:
        if key == bucket:
            return bool(now < lessons.counters[TEST_UNTIL])
    return False


@inlined
def _teach(
    batch: Batch,
    i: int,
    models: Models,
    lessons: Lessons,
    size: int,
    segment: int,
    trials: Records,
    n: int,
) -> int:
    """Learn the current visitor's view or click, given the size of their vector."""
    row, now, users, items = batch.rows[i], batch.times[i], models.users, models.items
    catalog, weights, viewing = models.catalog, lessons.weights, row["kind"] == VIEW
    x, known = (users.columns[:size], users.values[:size]), batch.users[i] >= 0
    user = users.owners[batch.users[i]] if known else lessons.stranger[0]
    if not known:
        user["bias"] = user["evidence"] = 0
    user["touched"] = now
    if viewing and user["history"]:
        history.settle(models.clicks, user["history"])
    for link in range(row["links_at"], row["links_at"] + (row["n_links"] if viewing else 1)):
        key = batch.links[link]["item"] if viewing else row["item"]
        item = row_of(catalog.lookup, catalog.keys, key)
        record, status, views = items.owners[item], catalog.status[item], 0.0
        record["touched"] = now
        if viewing:
            activate(catalog, item, row["ts"])
            if batch.links[link]["mark"] == 0:
                continue
            if status["viewed_until"] == 0 or now < status["first_viewed"]:
                status["first_viewed"] = now
            views = row["weight"] * batch.examined[link]
            views *= maturity(lessons.maturities, now - status["first_viewed"])
            tensor.drift_item(weights, record, now + 1 - status["viewed_until"])
            status["viewed_until"] = now + 1
        lessons.traffic[0 if viewing else 1, segment, hour_of_week(now)] += row["weight"]
        width = take_up(models, item, views)
        if not viewing:
            # On a repeat, by a user who has been clicking, the features are no longer those that
            # the triplet was learned with. Such a click would count for the wrong segment.
            on_repeat = row["flags"] & ON_REPEAT != 0
            in_step = not (on_repeat and history.is_recent(models.clicks, user["history"], now))
            age = now - status["first_viewed"]
            count_click(lessons.maturities, age, row["delay"], on_repeat, in_step)
            # An item's id tells of a user only where the item has no features to do so.
            told = width - 1 if width > 2 and status["column"] > 0 else width
            if known and told > 1:
                history.remember(
                    models.clicks, user, now, items.columns[:told], items.values[:told]
                )
            if not in_step:
                continue
        _write(trials, n, models, item, key, SEEN if viewing else CLICKED, views)
        n += 1

        z, crossed = (items.columns[:width], items.values[:width]), dot(models.visitor, models.item)
        clicks = 0.0 if viewing else 1.0
        error, curvature = tensor.step_biases(weights, crossed, user, record, views, clicks)
        times = tensor.thinning(weights, size * width, error)
        if times > 0:
            gradient, moments = weights.gradient, weights.moments
            tensor.add_gradient(gradient, moments, x, z, times * error, times * curvature)
        status["curvature"] += curvature
        status["clicks"] += clicks
    return n


@inlined
def _write(
    trials: Records, n: int, models: Models, item: int, key: int, kind: int, weight: float
) -> None:
    """Each scheme's trial of the current visitor and item."""
    for scheme, place in enumerate(models.places):
        trial = trials[scheme, n]
        trial["item"], trial["key"], trial["kind"], trial["weight"] = item, key, kind, weight
        pose(trial, place, models.partition.centroids, models.visitor, models.item)


@inlined
def _ask(batch: Batch, i: int, models: Models, trials: Records, n: int) -> int:
    """A trial for each candidate: the row's pool, else the items of its page, else the active."""
    row, catalog = batch.rows[i], models.catalog
    active, count = catalog.shortlist[:0], int(np.int64(row["n_pool"]))
    if count == 0 and (row["n_links"] > 1 or row["flags"] & LISTED):
        count = int(np.int64(row["n_links"]))
    elif count == 0:
        if fewest_active(catalog, batch.times[i]) > batch.asks[i]:
            return n
        count = prune(catalog, batch.times[i])
        active = catalog.shortlist[1 : count + 1]
    if count > batch.asks[i]:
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
        take_up_candidate(models, item)
        _write(trials, n + j, models, item, key, CANDIDATE, 0.0)
    return int(n + count)
