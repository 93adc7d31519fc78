"""One form for the queries and features that people mean alike. Ids stay as they are."""

import re
import unicodedata
from dataclasses import replace

import numpy as np

from clicktide.logs.words import respelled
from clicktide_core.arrays.keys import NONE, key_of
from clicktide_core.arrays.names import Names
from clicktide_core.events import CATEGORY, EMPTY, NUMBER, Events

_AGE = re.compile(r"[0-9]{1,3}(\.[0-9]+)?")


def canonical(events: Events) -> Events:
    """Queries and features `respelled`, and ages as numbers."""
    if _needs_respelling(events.names):
        events = _respelled(events)
    if len(events.features) and b"age" in events.names.text.tobytes():
        _read_ages(events)
    return events


def _needs_respelling(names: Names) -> bool:
    text = names.text.tobytes().decode()
    if "\xa0" in text or not unicodedata.is_normalized("NFC", text):
        return True
    if " " not in text:
        return False
    ends = names.text[names.offsets[:-1]], names.text[names.offsets[1:] - 1]
    return any(b" " in each.tobytes() for each in ends)


def _respelled(events: Events) -> Events:
    given = events.names.to_dict()
    keys, names = Names.from_strings(list(map(respelled, given.values())))
    changed, features = dict(zip(given, keys.tolist(), strict=True)), events.features
    for column in (events.rows["query"], features["value"]):
        column[:] = [changed.get(key, key) for key in column.tolist()]
    features["field"] = [changed.get(key) or key for key in features["field"].tolist()]
    features["form"][(features["form"] == CATEGORY) & (features["value"] == NONE)] = EMPTY
    return replace(events, names=Names.concat([events.names, names]))


def _read_ages(events: Events) -> None:
    features = events.features
    ages = (features["field"] == key_of("age")).nonzero()[0]
    if len(ages := ages[features["form"][ages] == CATEGORY]):
        for key, text in events.names.select(features["value"][ages]).to_dict().items():
            if _AGE.fullmatch(text):
                same = ages[features["value"][ages] == key]
                features["value"][same] = np.float64(text).view(np.int64)
                features["form"][same] = NUMBER
