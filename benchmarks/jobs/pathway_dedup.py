"""Pathway drops redeliveries and counts events by item. Prints its events per CPU second."""

import sys
import time

import pathway as pw

broker, topic, events, _folder = sys.argv[1:]


class Event(pw.Schema):
    type: str
    event: str = pw.column_definition(default_value="")  # Pathway keeps the name `id` for itself
    item: str = pw.column_definition(default_value="")


stream = pw.io.kafka.read(
    {"bootstrap.servers": broker, "group.id": f"{topic}-pw", "auto.offset.reset": "earliest"},
    topic,
    schema=Event,
    format="json",
    json_field_paths={"event": "/id"},
    mode="static",
)
distinct = stream.groupby(pw.this.type, pw.this.event, pw.this.item).reduce(
    pw.this.type, pw.this.item
)
counts = distinct.groupby(pw.this.type, pw.this.item).reduce(count=pw.reducers.count())
changes = []
pw.io.subscribe(counts, lambda row, is_addition, **_: changes.append(row["count"] * is_addition))

started = time.process_time()
pw.run(monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)
assert sum(changes) > int(events) // 2
print(int(events) / (time.process_time() - started))
