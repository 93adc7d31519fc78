"""Segments: K-means on users' partworths Wᵀx, over a sample that has each visitor once.

In the lanes of W, two users are as far apart as their predictions differ across the items that
are shown. A general readiness to click counts for little, since it changes no ranking.
"""

from typing import NamedTuple

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Ints
from clicktide_core.arrays.state import State
from clicktide_core.audience import kmeans
from clicktide_core.audience.demographics import (
    AGE_GENDER_GROUP,
    AGE_GENDER_GROUPS,
    GENDER_GROUP,
    GENDER_GROUPS,
    PEOPLE,
)
from clicktide_core.audience.lanes import KEENNESS, LANES
from clicktide_core.audience.sample import Matrix

_METRIC = np.where(np.arange(LANES) == KEENNESS, 0.1, 1).astype(np.float32)
_NEGLIGIBLE = 0.002  # as a lane's share of the variance
_MOST_POINTS = 4096

# Where each kind of group starts among the centroids.
GENDERS_AT = 0
AGES_AT = GENDERS_AT + len(GENDER_GROUPS)
SEGMENTS_AT = AGES_AT + len(AGE_GENDER_GROUPS)


class Partition(NamedTuple):
    """A visitor's segment is the one with the greatest lanes·direction + offset."""

    centroids: Array  # the mean lanes of each group, without keenness
    directions: Array
    offsets: Floats
    shares: Floats  # of users
    variance: Floats  # within a segment, along the lines between segments; one number


class Segments:
    def __init__(self, count: int, user_columns: int) -> None:
        self.version = 0
        self.partition = Partition(
            centroids=np.zeros((SEGMENTS_AT + count, LANES), np.float32),
            directions=np.zeros((count, LANES), np.float32),
            offsets=np.zeros(count),
            shares=np.eye(count)[0].copy(),
            variance=np.ones(1),
        )
        self.traits = np.zeros((count, user_columns), np.float32)  # each feature's mean sign
        self.people = np.zeros((count, PEOPLE), np.int64)  # in the sample

    def assign(self, lanes: Array) -> Ints:
        return kmeans.greatest(self.partition.directions @ lanes.T, self.partition.offsets)

    def update(self, sample: Matrix, before: Ints, lanes: Array) -> Ints:
        """Cluster again, given the sample's old segments and new lanes. Returns who moved where."""
        partition, count = self.partition, len(self.partition.shares)
        middle = lanes.mean(axis=0)
        points = (lanes[:_MOST_POINTS] - middle) * _METRIC
        spreads = np.einsum("ij,ij->j", points, points)
        kept = spreads >= _NEGLIGIBLE * spreads.sum()
        points = np.ascontiguousarray(points[:, kept])
        centres, used = kmeans.recluster(points, before[:_MOST_POINTS], count, seed=self.version)
        partition.directions[:] = 0
        partition.directions[:, kept] = centres * _METRIC[kept]
        offsets = kmeans.closeness_offsets(centres, used)
        partition.offsets[:] = offsets - partition.directions @ middle
        after = self.assign(lanes)
        sizes = np.bincount(after, minlength=count)
        partition.offsets[sizes == 0] = -np.inf
        partition.shares[:] = sizes / len(after)
        along = (points - centres[after[:_MOST_POINTS]]) @ centres.T
        partition.variance[0] = (
            np.vdot(along, along) / len(along) / (np.vdot(centres, centres) + 1e-30)
        )
        partition.variance[0] += 1e-3 * spreads.sum() / len(points) + 1e-30

        groups = GENDER_GROUP[sample.people], AGE_GENDER_GROUP[sample.people], after
        members = np.zeros((len(after), len(partition.centroids)), np.float32)
        for first, group in zip((GENDERS_AT, AGES_AT, SEGMENTS_AT), groups, strict=True):
            members[np.arange(len(after)), first + group] = 1
        partition.centroids[:] = members.T @ lanes / np.maximum(members.sum(axis=0), 1)[:, None]
        partition.centroids[:, KEENNESS] = 0

        self.traits[:] = sample.mean_signs(after, *self.traits.shape)
        self.people[:] = np.bincount(after * PEOPLE + sample.people, None, count * PEOPLE).reshape(
            count, PEOPLE
        )
        self.version += 1
        return kmeans.overlap(before, after, count)

    def _arrays(self) -> list[Array]:
        return [*self.partition, self.traits, self.people]

    def snapshot(self) -> State:
        return {"version": self.version, "arrays": [array.copy() for array in self._arrays()]}

    def restore(self, state: State) -> None:
        self.version = state["version"]
        for array, stored in zip(self._arrays(), state["arrays"], strict=True):
            array[:] = stored
