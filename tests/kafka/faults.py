"""The fault suite: three workers under load suffer a list of faults, and must count as if none had.

Views and clicks have topics of their own, with 5 and 2 partitions. librdkafka writes both: the
views with no key, and the clicks keyed by user. Three days wait as a backlog before any worker
starts, and three more are sent during the faults, up to 20 minutes out of order.
"""

import itertools
import json
import random
import signal
import threading
import time
from collections import Counter

from confluent_kafka import Producer

from tests.kafka.traffic import DAY, START, closing, traffic
from tests.naive import MINUTE, naive_outcome

DISORDER = 20 * MINUTE
SHARDS, VIEW_PARTITIONS, CLICK_PARTITIONS = 4, 5, 2
SETTINGS = {
    "shards": SHARDS,
    "kafka_session_timeout": "3s",
    "kafka_timeout": "15s",
    "kafka_snapshot_after": "30ms",  # so that there are snapshots to interrupt
    "kafka_max_ahead": 5000,  # so that back-pressure is at work
}
BAD = b"not an event"
FAULT_SECONDS = 8  # about how long a fault takes, over which its share of the events is spread


class FaultRun:
    def __init__(self, app, broker, views, seed):
        self._app, self._broker, self._rng = app, broker, random.Random(seed)
        self._events = traffic(views, span=6 * DAY, seed=seed)
        self._arguments = "--topic", app.topic("views"), "--topic", app.topic("clicks")
        options = {"enable.idempotence": True, "sticky.partitioning.linger.ms": 0}
        self._producer = Producer({**app.config, **options, "log_level": 0})
        self._hurry = threading.Event()
        self.happened = Counter()

    def run(self, faults):
        """`faults` are the names of methods. Returns what differs from the naive count."""
        app = self._app
        app.create_topic("views", VIEW_PARTITIONS)
        app.create_topic("clicks", CLICK_PARTITIONS)
        arrivals = sorted(
            ((event["ts"] + self._rng.randrange(DISORDER), event) for event in self._events),
            key=lambda pair: pair[0],
        )
        backlog = [event for at, event in arrivals if at < START + 3 * DAY]
        self._send(backlog)
        rest, duration = arrivals[len(backlog) :], len(faults) * FAULT_SECONDS
        feeder = threading.Thread(target=self._feed, args=(rest, duration))
        for _ in range(3):
            self._start()
        self._wait_until_working()
        feeder.start()
        try:
            for fault in faults:
                getattr(self, fault)()
                self.happened[fault] += 1
        finally:
            self._hurry.set()
            feeder.join()
        last = closing(self._events)
        for topic in ("views", "clicks"):
            app.send(last, topic, self._producer)
            self._events += last
        return self._differences()

    def _send(self, events):
        for event in events:
            is_click = event["type"] == "click"
            topic, key = ("clicks", event.get("user")) if is_click else ("views", None)
            self._producer.produce(self._app.topic(topic), json.dumps(event), key)
            if len(self._producer) > 50_000:
                self._producer.flush()
        self._producer.produce(self._app.topic("views"), BAD)
        assert self._producer.flush(200) == 0

    def _feed(self, arrivals, duration):
        """In rounds that are short in event time, so that no stall here can make an event late."""
        rounds = round(max(duration * 4, 3 * DAY / DISORDER))
        for _, part in itertools.groupby(arrivals, lambda pair: pair[0] * rounds // (3 * DAY)):
            self._send(event for _, event in part)
            self._hurry.wait(duration / rounds)

    def _differences(self):
        """From what librdkafka reads back, so that the workers are not blamed for a failed send."""
        app = self._app
        values = [value for topic in ("views", "clicks") for _, value in app.read(topic)]
        events = [json.loads(value) for value in values if value != BAD]
        assert len(events) > 0.9 * len(self._events)
        assert not any(event.get("id", "").startswith("never") for event in events)
        self.happened["sent_but_not_in_kafka"] = len(self._events) - len(events)
        expected = naive_outcome(events)
        counts = expected.counts | {"rejected": values.count(BAD)}

        def has_settled():
            stats = app.stats()
            progress = stats.get("progress", {"clock": 0})
            return progress["clock"] > START + 8 * DAY - MINUTE * 60 and not progress["pending"]

        app.wait_for(has_settled)
        stats, published = app.stats(), Counter(app.triplets())
        wanted = Counter(expected.triplets)
        sources = [json.loads(value)["source"] for _, value in app.read("rejected")]
        differences = {name: stats["counts"][name] - count for name, count in counts.items()}
        learned = sum(segment["views"] for segment in stats["traffic"])
        differences |= {
            "triplets_lost": (wanted - published).total(),
            "triplets_doubled": (published - wanted).total(),
            "triplets_learned": learned - counts["triplets"],
            "rejections_published": len(sources) - counts["rejected"],
        }
        self.counts = counts
        for worker in list(app.workers):
            app.stop(worker)
        return {name: by for name, by in differences.items() if by}

    def _start(self):
        return self._app.start_worker(*self._arguments, **SETTINGS)

    def _wait_until_working(self, workers=None):
        """Until these workers have every partition between them."""
        app = self._app

        def have_all():
            held = [app.working_on(worker) for worker in workers or app.workers]
            return len(set().union(*held)) == 1 + SHARDS + VIEW_PARTITIONS + CLICK_PARTITIONS

        app.wait_for(have_all)

    def _busy_worker(self):
        self._wait_until_working()
        time.sleep(self._rng.uniform(0, 2))
        return self._rng.choice([each for each in self._app.workers if self._app.working_on(each)])

    def _replace(self, worker):
        """Kill it, note from its log what it was in the middle of, and start another."""
        self._app.kill(worker)
        last = {}
        for line in self._app.log_of(worker):
            last = {name: last[name] for name in line.get("partitions", last) if name in last}
            if "partition" in line:
                last[line["partition"]] = line["message"].split()[0]
        self.happened["kills"] += 1
        self.happened.update(f"kills_while_{x}" for x in {"saving", "restoring"} & {*last.values()})
        self._start()

    def _next_to_say(self, word, timeout):
        app, deadline = self._app, time.monotonic() + timeout
        before = {worker: len(app.log_of(worker)) for worker in app.workers}

        def speakers():
            return [
                worker
                for worker, seen in before.items()
                if any(line["message"].startswith(word) for line in app.log_of(worker)[seen:])
            ]

        app.wait_for(lambda: speakers() or time.monotonic() > deadline, every=0.02)
        return (speakers() or [self._busy_worker()])[0]

    def kill(self):
        self._replace(self._busy_worker())

    def kill_in_snapshot(self):
        self._wait_until_working()
        self._replace(self._next_to_say("saving", 10))

    def kill_and_kill_in_restore(self):
        self.kill()
        self._replace(self._next_to_say("restoring", 20))

    def join_and_leave(self):
        newcomer = self._start()
        self._app.wait_for(lambda: self._app.working_on(newcomer))
        self._app.stop(self._busy_worker())

    def pause(self):
        """Past its session, so it wakes with partitions and perhaps a transaction that are gone."""
        app, worker = self._app, self._busy_worker()
        worker.send_signal(signal.SIGSTOP)
        self._wait_until_working([each for each in app.workers if each is not worker])
        time.sleep(1)
        seen = len(app.log_of(worker))
        worker.send_signal(signal.SIGCONT)
        app.wait_for(lambda: any("partitions" in line for line in app.log_of(worker)[seen:]))

    def abort(self):
        producer = Producer({**self._app.config, "transactional.id": self._app.name})
        producer.init_transactions(60)
        producer.begin_transaction()
        never = [event | {"id": f"never-{n}"} for n, event in enumerate(self._events[-200:])]
        for topic in ("views", "clicks"):
            self._app.send(never, topic, producer)
        time.sleep(1)
        producer.abort_transaction(60)

    def restart_broker(self):
        self._wait_until_working()
        self._broker.stop()
        self._broker.start()
        self._wait_for_new_stats()

    def kill_broker(self):
        self._wait_until_working()
        self._broker.process.kill()
        self.restart_broker()

    def _wait_for_new_stats(self):
        now = time.time() * 1000
        self._app.wait_for(lambda: self._app.stats().get("published_at", 0) > now)
