"""What the audience models know, as plain JSON values. Nothing here changes them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from clicktide_core.arrays.kernels import Array
from clicktide_core.audience.catalog import highest
from clicktide_core.audience.demographics import AGE_GENDER_GROUP, AGE_GENDER_GROUPS
from clicktide_core.audience.grouping import EMP, FIRST_CENTROID, FIXED_GROUPS
from clicktide_core.audience.lanes import APPEAL
from clicktide_core.audience.models import Models
from clicktide_core.audience.schemes import LOG_ODDS, with_interval
from clicktide_core.audience.settings import SCHEMES
from clicktide_core.audience.trials import CANDIDATE, TRIAL

if TYPE_CHECKING:
    from clicktide_core.audience.audience import Audience

_COMMON_FEATURES = 40
_REASONS = 8


def top_items(audience: "Audience") -> dict[str, dict[str, Any]]:
    """Every segment has a record, an empty one if it is not in use, to replace an earlier one."""
    active, segments = audience.active, audience.tastes.segments
    lanes = audience.tastes.item_lanes(audience.status.rows, active)
    trials = np.zeros(len(active), TRIAL)
    trials["kind"], trials["ts"], trials["item"] = CANDIDATE, audience.now, active
    trials["appeal"] = lanes[:, APPEAL]
    keys = audience.items.table.keys[active]
    segment_names = {each["id"]: each["name"] for each in audience.segments_report()["segments"]}
    records = {}
    for name, scheme in audience.schemes.items():
        kind = SCHEMES.index(name)
        names = dict(enumerate(FIXED_GROUPS.get(kind, ()))) or segment_names
        for group in range(scheme.groups):
            if kind == EMP or audience.follows_emp(name):
                source, trials["group"], trials["taste"] = audience.schemes["emp"], 0, 0
            else:
                centroid = segments.partition.centroids[FIRST_CENTROID[kind] + group]
                source, trials["group"] = scheme, group
                trials["taste"] = np.einsum("ij,j->i", lanes, centroid)
            estimates = source.run(trials if group in names else trials[:0], len(audience.items))
            best = highest(estimates[LOG_ODDS], audience.settings.ctr.top)
            texts = audience.names.strings(keys[best]), audience.titles(keys[best])
            rates = with_interval(estimates[:, best]).tolist()
            records[f"{name}/{group}"] = {
                "scheme": name,
                "segment": group,
                "name": names.get(group),
                "version": segments.version,
                "as_of": audience.as_of,
                "items": [
                    {"item": item, "title": title or None, "ctr": ctr, "low": low, "high": high}
                    for item, title, ctr, low, high in zip(*texts, *rates, strict=True)
                ],
            }
    return records


def describe_segments(audience: "Audience") -> dict[str, Any]:
    """As of the last round: features that were admitted since then are left out."""
    tastes, segments = audience.tastes, audience.tastes.segments
    shares, first_id = segments.partition.shares, tastes.columns.first_id
    user_names, item_names = audience.column_names()
    known = np.flatnonzero(tastes.fit.information.diagonal()[1:]) + 1
    if (known < first_id).any():
        known = known[known < first_id]

    def by_feature(values: Array) -> dict[str, float]:
        return {item_names[c]: round(float(values[c]), 4) for c in known if item_names[c]}

    people = segments.people @ np.eye(len(AGE_GENDER_GROUPS))[AGE_GENDER_GROUP]
    groups = (people / np.maximum(people.sum(axis=0), 1)).round(4).tolist()
    partworths, (likings, _) = tastes.partworths(), tastes.likings()
    commonness = (shares @ segments.traits)[1 : tastes.columns.first_clicked]
    common = [c + 1 for c in highest(commonness, _COMMON_FEATURES) if commonness[c] > 0]
    return {
        "version": segments.version,
        "groups": list(AGE_GENDER_GROUPS),
        "common_features": [user_names[column] for column in common],
        "segments": [
            {
                "id": segment,
                "share": float(shares[segment]),
                **portrait._asdict(),
                "centroid": by_feature(partworths[segment]),
                "tastes": by_feature(likings[segment]),
                "groups": dict(zip(AGE_GENDER_GROUPS, groups[segment], strict=True)),
            }
            for segment, portrait in tastes.portraits.draw(shares, user_names, item_names).items()
        ],
    }


def explain(audience: "Audience", models: Models, size: int) -> dict[str, Any]:
    """Of the current visitor, given the size of their vector."""
    segment = int(audience.tastes.segments.assign(models.visitor[None])[0])
    chances = np.exp(models.memberships - models.memberships.max())
    columns, values = models.users.columns[1:size], models.users.values[1:size]
    # A feature's pull is what it adds to the log-odds of this segment against the average one.
    partition, names = models.partition, audience.column_names()[0]
    direction = partition.directions[segment] - partition.shares @ partition.directions
    pulls = values * (models.user_lanes[columns] @ direction) / partition.variance[0]
    (portrait,) = (s for s in audience.segments_report()["segments"] if s["id"] == segment)
    return {
        "segment": segment,
        "name": portrait["name"],
        "description": portrait["description"],
        "membership": (chances / chances.sum()).tolist(),
        "reasons": [
            {"feature": names[columns[at]], "weight": float(pulls[at])}
            for at in highest(np.abs(pulls), _REASONS)
            if pulls[at]
        ],
    }


def stats(audience: "Audience") -> dict[str, Any]:
    users, items = audience.users, audience.items
    by_hour = (audience.traffic - audience.unsegmented).round().astype(np.int64)
    return {
        "as_of": audience.as_of,
        "traffic": [
            {
                "segment": segment,
                "views": round(float(audience.traffic[0, segment].sum())),
                "clicked_triplets": round(float(audience.traffic[1, segment].sum())),
                "views_by_hour": by_hour[0, segment].tolist(),
                "clicks_by_hour": by_hour[1, segment].tolist(),
            }
            for segment in range(by_hour.shape[1])
        ],
        "log_loss": {name: scheme.log_loss for name, scheme in audience.schemes.items()},
        "parameters": {name: scheme.parameters for name, scheme in audience.schemes.items()},
        "sizes": {
            "users": len(users),
            "items": len(items),
            "active_items": len(audience.active),
            "user_features": users.vocabulary.width - 1,
            "item_features": items.vocabulary.width - 1,
        },
        "evictions": {
            "users": users.evicted,
            "items": items.evicted,
            "user_features": users.vocabulary.evicted,
            "item_features": items.vocabulary.evicted,
        },
    }
