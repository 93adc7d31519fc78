"""What the tests of logs share."""

import json

from clicktide.logs import Log
from clicktide.logs.encode import encode
from clicktide.logs.settings import InputSettings

T = 1_700_000_000_000


def named(source, settings=None, **sides):
    return Log(source, settings or InputSettings(), user_names=True, id_names=True, **sides)


def read(log):
    return [json.loads(record) for events in log.batches() for record in encode(events)]


def without(events, *fields):
    return [{name: value for name, value in e.items() if name not in fields} for e in events]
