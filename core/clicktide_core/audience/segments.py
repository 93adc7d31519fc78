"""Segments: K-means on users' partworths Wᵀx, over a sample that has each visitor once.

Two users are as far apart as their predictions differ across recent items. Differences that no
item brings out are left out, and a general readiness to click counts for little, since neither
changes a ranking. Users are assigned with the W that the centroids were made from.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from clicktide_core.arrays.kernels import Array, Floats, Ints, Records, inlined, loop
from clicktide_core.arrays.keys import mix
from clicktide_core.arrays.state import State
from clicktide_core.audience import kmeans
from clicktide_core.audience.settings import SegmentSettings
from clicktide_core.audience.tensor import HOUR

_READINESS = 0.01  # the weight of a general readiness to click
_SAMPLE_ENTRIES = 192  # of a sampled user's vector
_STALE = 14 * 24 * HOUR  # after which a sampled user gives way to anyone
_SLOT = np.dtype([("ticket", "i8"), ("seen", "i8"), ("size", "i8")])


class Sample(NamedTuple):
    """Users' vectors as of their last views. A slot goes to the lowest ticket that hashes to it."""

    slots: Records
    columns: Array
    values: Array


class Partition(NamedTuple):
    """The current segments. The constant's column holds each linear function's offset."""

    closeness: Array  # by user column and segment: x·closeness is greatest for x's segment
    tastes: Array  # by segment and item column: how much more than others it likes z
    appeal: Array  # by item column: how much more than other items everyone likes z
    centroids: Array  # by segment and item column: the mean partworths
    traits: Array  # by segment and user column: the mean sign of the feature
    shares: Floats  # of users


class Segments:
    def __init__(self, settings: SegmentSettings, user_columns: int, item_columns: int) -> None:
        self.version = 0
        count, shape = settings.count, (settings.sample, _SAMPLE_ENTRIES)
        self.sample = Sample(
            np.zeros(settings.sample, _SLOT), np.zeros(shape, np.uint16), np.zeros(shape, "f4")
        )
        self.partition = Partition(
            closeness=np.zeros((user_columns + 1, count), np.float32),
            tastes=np.zeros((count, item_columns + 1), np.float32),
            appeal=np.zeros(item_columns + 1, np.float32),
            centroids=np.zeros((count, item_columns + 1), np.float32),
            traits=np.zeros((count, user_columns + 1), np.float32),
            shares=np.eye(count)[0].copy(),
        )

    def forget_columns(self, columns: Ints) -> None:
        if len(columns):
            self.sample.values[np.isin(self.sample.columns, columns)] = 0
            self.partition.closeness[columns] = 0

    def update(self, weights: Array, items: Array) -> Ints:
        """Cluster again, given W and some items' vectors. Returns who moved where, old by new."""
        # Threads gain nothing at this size, and could change the order of sums.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return self._update(weights, items)

    def _update(self, weights: Array, items: Array) -> Ints:
        partition, count = self.partition, len(self.partition.shares)
        slots = np.flatnonzero(self.sample.slots["size"])
        before = np.argmax(self._times(slots, partition.closeness), axis=1)

        typical = items.mean(axis=0, dtype=np.float64)
        metric = (items - typical).T @ (items - typical) / len(items)
        metric += _READINESS * np.outer(typical, typical) + 1e-8 * np.eye(len(typical))
        projection = weights @ np.linalg.cholesky(metric).astype(np.float32)
        points = self._times(slots, projection)
        middle = points.mean(axis=0)
        points -= middle
        projection[0] -= middle

        centres, used = kmeans.recluster(points, before, count, seed=self.version)
        after = kmeans.nearest(points, centres, used)
        sizes = np.bincount(after, minlength=count)
        partition.closeness[: len(weights)] = projection @ centres.T
        partition.closeness[0] += kmeans.closeness_offsets(centres, sizes > 0)
        partition.shares[:] = sizes / len(slots)

        sums = np.zeros((2, count, len(weights)), np.float32)
        _add_up(self.sample, slots, after, sums)
        means, traits = sums / np.maximum(sizes, 1)[:, None]
        centroids = means @ weights
        everyone = partition.shares @ centroids
        effects = np.vstack([(centroids - everyone) * (sizes > 0)[:, None], everyone])
        effects[:, 0] -= effects @ typical
        width = len(typical)
        partition.tastes[:, :width], partition.appeal[:width] = effects[:-1], effects[-1]
        partition.centroids[:, :width], partition.traits[:, : len(weights)] = centroids, traits
        self.version += 1
        return kmeans.overlap(before, after, count)

    def _times(self, slots: Ints, matrix: Array) -> Array:
        product = np.zeros((len(slots), matrix.shape[1]), np.float32)
        _multiply(self.sample, slots, matrix, product)
        return product

    def snapshot(self) -> State:
        return {
            "version": self.version,
            "sample": [array.copy() for array in self.sample],
            "partition": [array.copy() for array in self.partition],
        }

    def restore(self, state: State) -> None:
        self.version = state["version"]
        self.sample = Sample(*(array.copy() for array in state["sample"]))
        self.partition = Partition(*(array.copy() for array in state["partition"]))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@inlined
def offer(sample: Sample, visitor: int, now: int, columns: Array, values: Array) -> None:
    ticket = mix(visitor, 1)
    at = ((ticket & 0xFFFFFFFF) * len(sample.slots)) >> 32
    slot = sample.slots[at]
    if slot["size"] == 0 or ticket <= slot["ticket"] or now - slot["seen"] > _STALE:
        slot["ticket"], slot["seen"], slot["size"] = ticket, now, min(len(columns), _SAMPLE_ENTRIES)
        for i in range(slot["size"]):
            sample.columns[at, i], sample.values[at, i] = columns[i], values[i]


@inlined
def assign(closeness: Array, columns: Array, values: Array) -> int:
    best, greatest = 0, np.float32(-np.inf)
    for segment in range(closeness.shape[1]):
        total = np.float32(0)
        for i in range(len(columns)):
            total += closeness[columns[i], segment] * values[i]
        if total > greatest:
            best, greatest = segment, total
    return best


@loop
def _multiply(sample: Sample, slots: Ints, matrix: Array, product: Array) -> None:
    for i, slot in enumerate(slots):
        target = product[i]
        for entry in range(sample.slots[slot]["size"]):
            source, value = matrix[sample.columns[slot, entry]], sample.values[slot, entry]
            for j in range(len(target)):
                target[j] += value * source[j]


@loop
def _add_up(sample: Sample, slots: Ints, labels: Ints, sums: Array) -> None:
    for i, slot in enumerate(slots):
        for entry in range(sample.slots[slot]["size"]):
            column, value = sample.columns[slot, entry], sample.values[slot, entry]
            sums[0, labels[i], column] += value
            sums[1, labels[i], column] += np.sign(value)
