"""The schemes' ways of grouping visitors, and what each makes of a visitor and an item."""

import math

import numpy as np

from clicktide_core.arrays.kernels import Array, Floats, Record, inlined, loop
from clicktide_core.audience.demographics import (
    AGE_GENDER_GROUP,
    AGE_GENDER_GROUPS,
    GENDER_GROUP,
    GENDER_GROUPS,
)
from clicktide_core.audience.lanes import APPEAL, KEENNESS, dot
from clicktide_core.audience.segments import AGES_AT, GENDERS_AT, SEGMENTS_AT, Partition

EMP, GENDER, AGE_GENDER, TENSOR, SOFT, PERSONAL = range(6)  # as in `settings.SCHEMES`
FIXED_GROUPS = {EMP: ("everyone",), GENDER: GENDER_GROUPS, AGE_GENDER: AGE_GENDER_GROUPS}
FIRST_CENTROID = (0, GENDERS_AT, AGES_AT, SEGMENTS_AT, SEGMENTS_AT, SEGMENTS_AT)

PLACE = np.dtype(
    [("scheme", "i8"), ("group", "i8"), ("second", "i8"), ("second_share", "f8"), ("bias", "f8")]
)
"""Where a scheme has put the current visitor."""


@inlined
def nearest(partition: Partition, visitor: Array) -> int:
    best, greatest = 0, -np.inf
    for segment in range(len(partition.offsets)):
        closeness = dot(visitor, partition.directions[segment]) + partition.offsets[segment]
        best = segment if closeness > greatest else best
        greatest = max(greatest, closeness)
    return best


@loop
def membership(partition: Partition, visitor: Array, logs: Floats) -> None:
    """Log chances of each segment, up to a constant, in a mixture of Gaussians at the centroids."""
    for segment in range(len(logs)):
        closeness = dot(visitor, partition.directions[segment]) + partition.offsets[segment]
        logs[segment] = closeness / partition.variance[0] + math.log(partition.shares[segment])


@inlined
def locate(
    place: Record, partition: Partition, visitor: Array, segment: int, person: int, logs: Floats
) -> None:
    scheme = place["scheme"]
    if scheme >= TENSOR:
        place["group"] = segment
    elif scheme != EMP:
        place["group"] = GENDER_GROUP[person] if scheme == GENDER else AGE_GENDER_GROUP[person]
    if scheme == SOFT:  # shared between the nearest segment and the likeliest other
        membership(partition, visitor, logs)
        own, logs[segment] = logs[segment], -np.inf
        place["second"] = segment
        for other in range(len(logs)):
            if logs[other] > logs[place["second"]]:
                place["second"] = other
        place["second_share"] = 1 / (1 + math.exp(min(own - logs[place["second"]], 50.0)))


@inlined
def pose(trial: Record, place: Record, centroids: Array, visitor: Array, item: Array) -> None:
    """Write a scheme's view of a visitor and an item into a trial."""
    scheme = place["scheme"]
    trial["group"], trial["second"] = place["group"], place["second"]
    trial["second_share"], trial["appeal"] = place["second_share"], item[APPEAL]
    trial["taste"] = trial["second_taste"] = trial["quirk"] = trial["keenness"] = 0
    if scheme != EMP:
        trial["taste"] = dot(centroids[FIRST_CENTROID[scheme] + place["group"]], item)
    if scheme == SOFT:
        trial["second_taste"] = dot(centroids[SEGMENTS_AT + place["second"]], item)
    elif scheme == PERSONAL:
        trial["quirk"] = dot(visitor, item) - visitor[KEENNESS] - trial["taste"]
        trial["keenness"] = visitor[KEENNESS] + place["bias"]
