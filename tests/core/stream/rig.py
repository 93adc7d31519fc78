"""Intakes, shards and a tally wired by hand, so that a test chooses every arrival and wall time."""

from collections import Counter

import numpy as np

from clicktide_core import events as columns
from clicktide_core.arrays.names import Names
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.stream.intake import Intake
from clicktide_core.stream.messages import END, LearnerBatch, ShardBatch
from clicktide_core.stream.shard import Shard
from clicktide_core.stream.tally import Tally
from tests.naive import items_of

T0 = 1_700_000_000_000
MUCH_LATER = T0 + 400 * 86_400_000


def view(ts, **fields):
    return {"type": "view", "ts": T0 + ts, **fields}


def click(ts, **fields):
    return {"type": "click", "ts": T0 + ts, **fields}


def to_events(dicts, first_offset=0):
    rows = columns.blank_rows(len(dicts))
    rows["ts"] = [event["ts"] for event in dicts]
    rows["origin"] = first_offset + np.arange(len(dicts))
    rows["kind"] = [getattr(columns, event["type"].upper()) for event in dicts]
    shown = [items_of(event) if event["type"] == "view" else [] for event in dicts]
    rows["n_links"] = [len(items) for items in shown]
    rows["links_at"] = np.cumsum(rows["n_links"]) - rows["n_links"]
    links = np.zeros(rows["n_links"].sum(), columns.LINK)
    links["item"], names = Names.from_strings([item for items in shown for item in items])
    parts = [names]
    for column, field in {
        "id": "id",
        "user": "user",
        "item": "item",
        "ref": "view",
        "query": "query",
    }.items():
        rows[column], names = Names.from_strings([event.get(field, "") for event in dicts])
        parts.append(names)
    return columns.Events(rows, links, names=Names.concat(parts))


class Rig:
    def __init__(self, settings, sources=1, wall=MUCH_LATER):
        self.settings, self.wall = settings, wall
        self.roster = tuple(f"events:{n}" for n in range(sources))
        self.intakes = [Intake(settings, source) for source in self.roster]
        self.shards = [Shard(settings, n) for n in range(settings.shards)]
        self.tally = Tally(settings)
        self.triplets, self.late, self.sent = [], [], []

    @property
    def counts(self):
        return self.tally.counts

    def send(self, source, dicts=(), caught_up=True):
        intake = self.intakes[source]
        batches = intake.step(
            to_events(dicts, intake.records),
            rejected=0,
            roster=self.roster,
            offset=intake.records + len(dicts),
            caught_up=caught_up,
            wall=self.wall,
        )
        for shard, batch in zip(self.shards, batches, strict=True):
            self._step(shard, ShardBatch.from_bytes(batch.to_bytes()))

    def idle(self, seconds, sources=None):
        for _ in range(seconds):
            self.wall += 1000
            for source in range(len(self.roster)) if sources is None else sources:
                self.send(source)

    def close(self):
        for intake in self.intakes:
            intake.restore(intake.snapshot() | {"clock": END})
        for source in range(len(self.roster)):
            self.send(source, caught_up=False)

    def crash(self):
        """Replace every part with a new one, restored from its snapshot's bytes."""
        old = [*self.intakes, *self.shards, self.tally]
        new = Rig(self.settings, len(self.roster))
        self.intakes, self.shards, self.tally = new.intakes, new.shards, new.tally
        for before, after in zip(old, [*self.intakes, *self.shards, self.tally], strict=True):
            after.restore(unpack(pack(before.snapshot())))

    def _step(self, shard, batch):
        output = shard.step(batch)
        names = shard.names_in(output.triplets).to_dict()
        self.triplets += [
            (ts, names.get(user, ""), names[item], clicked)
            for ts, user, item, clicked in output.triplets.tolist()
        ]
        self.late += [(batch.mark.source, offset) for offset in output.late.tolist()]
        message = LearnerBatch.from_bytes(output.learner.to_bytes())
        self.tally.observe(message.progress)
        self.sent.append(message.events)

    def rows(self, kind):
        """The rows of one kind that the learner was sent, each with its links and the names."""
        sent = columns.Events.concat(self.sent)
        names = sent.names.to_dict()
        for row in sent.rows[sent.rows["kind"] == kind]:
            yield row, sent.links[row["links_at"] :][: row["n_links"]], names

    def pages(self):
        """By view id, the clicked items in order, once corrections have cancelled out."""
        net = Counter()
        for row, links, names in self.rows(columns.PAGE):
            clicked = sorted((mark, names[item]) for item, mark in links.tolist() if mark)
            if row["id"]:
                net[names[row["id"]], tuple(item for _, item in clicked)] += int(row["weight"])
        assert set(net.values()) <= {0, 1}
        return {name: list(items) for (name, items), weight in net.items() if weight}
