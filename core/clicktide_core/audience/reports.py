"""What the audience models know, as plain JSON values. Nothing here changes them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from clicktide_core.arrays.kernels import Array, Ints
from clicktide_core.audience.catalog import highest
from clicktide_core.audience.schemes import with_interval
from clicktide_core.audience.trials import CANDIDATE, TRIAL

if TYPE_CHECKING:
    from clicktide_core.audience.audience import Audience

_NOTABLE = 3  # traits and likes in a description
_TRAIT_MARGIN = 0.1  # how much commoner than overall a trait must be
_LIKE_MARGIN = 0.05  # in log-odds
_ITEMS_AT_ONCE = 4096


def top_items(audience: "Audience") -> dict[str, dict[str, Any]]:
    """Every segment has a record, an empty one if it is not in use, to replace an earlier one."""
    active, partition = audience.active, audience.segments.partition
    effects = _effects(audience, active)
    trials = np.zeros(len(active), TRIAL)
    trials["kind"], trials["ts"], trials["item"] = CANDIDATE, audience.now, active
    trials["appeal"] = effects[-1]
    keys, titles = audience.items.table.keys[active], audience.status.rows["title"][active]
    records = {}
    for name, scheme in audience.schemes.items():
        for segment in range(scheme.segments):
            trials["segment"], trials["taste"] = segment, effects[segment]
            in_use = scheme.segments == 1 or partition.shares[segment] > 0
            estimates = scheme.run(trials if in_use else trials[:0], len(audience.items))
            best = highest(estimates[0], audience.settings.ctr.top)
            texts = audience.names.strings(np.concatenate([keys[best], titles[best]]))
            rates = with_interval(estimates[:, best]).T.tolist()
            records[f"{name}/{segment}"] = {
                "scheme": name,
                "segment": segment,
                "version": audience.segments.version,
                "as_of": audience.as_of,
                "items": [
                    {"item": item, "title": title or None, "ctr": ctr, "low": low, "high": high}
                    for item, title, (ctr, low, high) in zip(
                        texts[: len(best)], texts[len(best) :], rates, strict=True
                    )
                ],
            }
    return records


def _effects(audience: "Audience", items: Ints) -> Array:
    """Each segment's taste for some items, and in the last row their appeal."""
    partition, width = audience.segments.partition, audience.items.vocabulary.width
    weights = np.vstack([partition.tastes, partition.appeal])[:, :width]
    effects = np.empty((len(weights), len(items)), np.float32)
    for at in range(0, len(items), _ITEMS_AT_ONCE):
        part = slice(at, at + _ITEMS_AT_ONCE)
        effects[:, part] = np.einsum("kj,ij->ki", weights, audience.items.vectors(items[part]))
    return effects


def describe_segments(audience: "Audience") -> dict[str, Any]:
    """As of the last round of K-means: features that were admitted since then are left out."""
    partition = audience.segments.partition
    user_names = audience.users.vocabulary.column_names(audience.names)
    item_names = audience.items.vocabulary.column_names(audience.names)
    known = np.flatnonzero(partition.centroids[:, 1:].any(axis=0)) + 1
    everyone = np.einsum("k,kj->j", partition.shares, partition.traits)
    segments = []
    for segment in np.flatnonzero(partition.shares).tolist():
        traits = _notable(partition.traits[segment] - everyone, user_names, _TRAIT_MARGIN)
        likes = _notable(partition.tastes[segment], item_names, _LIKE_MARGIN)
        who = ", ".join(traits) or ("everyone" if partition.shares[segment] == 1 else "mixed")
        segments.append(
            {
                "id": segment,
                "name": f"Segment {segment}",
                "share": float(partition.shares[segment]),
                "description": who + (f"; likes {', '.join(likes)}" if likes else ""),
                "traits": traits,
                "likes": likes,
                "centroid": {
                    item_names[column]: round(float(partition.centroids[segment, column]), 4)
                    for column in known
                },
            }
        )
    return {"version": audience.segments.version, "segments": segments}


def _notable(excess: Array, names: list[str], margin: float) -> list[str]:
    columns = highest(excess[1:], _NOTABLE) + 1
    return [names[column] for column in columns if excess[column] > margin]


def stats(audience: "Audience") -> dict[str, Any]:
    users, items = audience.users, audience.items
    return {
        "as_of": audience.as_of,
        "traffic": [
            {"segment": segment, "views": round(views), "clicked_triplets": round(clicks)}
            for segment, (views, clicks) in enumerate(audience.traffic.T.tolist())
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
