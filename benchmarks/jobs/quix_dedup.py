"""Quix Streams drops redeliveries and counts events by item. Prints its events per CPU second.

With `store`, ids are in its state store, at its cheapest: no changelog, and rare commits.
With `set`, they are in a Python set, which a restart loses: the most that it could do.
"""

import sys
import time
from collections import Counter

from quixstreams import Application

memory, broker, topic, events, folder = sys.argv[1:]
app = Application(
    broker,
    consumer_group=f"{topic}-quix-{memory}",
    auto_offset_reset="earliest",
    commit_interval=30,
    state_dir=folder,
    use_changelog_topics=False,
    loglevel="ERROR",
)
seen, counts = set(), Counter()


def is_new_to_store(event, state):
    if "id" not in event:
        return True
    key = event["type"] + event["id"]
    if state.exists(key):
        return False
    state.set(key, 1)
    return True


def is_new_to_set(event):
    if "id" not in event:
        return True
    key = event["type"] + event["id"]
    if key in seen:
        return False
    seen.add(key)
    return True


def count(event):
    counts[event["type"], event.get("item")] += 1


frame = app.dataframe(app.topic(topic, value_deserializer="json"))
if memory == "store":
    frame = frame.filter(is_new_to_store, stateful=True)
else:
    frame = frame.filter(is_new_to_set)
frame.update(count)

started = time.process_time()
app.run(count=int(events), collect=False)
assert counts.total() == int(events)
print(int(events) / (time.process_time() - started))
