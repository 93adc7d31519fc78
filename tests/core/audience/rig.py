"""Feeding an `Audience` directly."""

import json

import numpy as np

from clicktide.logs.decode import Decoder
from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.keys import key_of
from clicktide_core.audience.audience import Audience
from clicktide_core.audience.settings import AudienceSettings
from clicktide_core.events import CLICK, FIRST_OF_TRIPLET

START = 1_700_000_000_000
HOUR = 3_600_000


def event(kind, at=0, **fields):
    return {"type": kind, "ts": START + at, **fields}


def rows_of(events):
    """As a shard would send them, if every view opened a triplet and every click were its first."""
    records = [json.dumps(each).encode() for each in events]
    decoded = Decoder(InputSettings()).decode(records, np.arange(len(records)), 2 * START)
    assert not decoded.faults
    batch = decoded.events
    batch.links["mark"] = 1
    batch.rows["flags"][batch.rows["kind"] == CLICK] |= FIRST_OF_TRIPLET
    return batch


def traffic(users, items, clicked):
    events = []
    for user, item, click in zip(users.tolist(), items.tolist(), clicked, strict=True):
        events += [event(kind, user=user, item=item) for kind in ("view", "click")[: 1 + click]]
    return events


def learn(audience, batch):
    audience.learn(batch, np.ones(len(batch.links), np.float32))
    return audience


def audience_after(events, **settings):
    return learn(Audience(AudienceSettings(**settings)), rows_of(events))


def rank(audience, scheme, user):
    """The active items, best first, where ids are numbers."""
    return list(map(int, audience.names.strings(audience.rank(scheme, key_of(str(user))).items)))
