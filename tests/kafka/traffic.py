"""Seeded events for the naive counter and the workers alike."""

import random

from tests.naive import HOUR, MINUTE

START = 1_700_000_000_000
DAY = 24 * HOUR


def traffic(views, start=START, span=3 * DAY, seed=0):
    """In time order, with repeats, clicks, orphans, redeliveries, visitors and search pages."""
    rng, events, users = random.Random(seed), [], max(views // 15, 10)
    for n in range(views):
        ts, user, item = start + n * span // views, f"u{rng.randrange(users)}", rng.randrange(8)
        view = {"type": "view", "ts": ts, "id": f"v{seed}-{n}", "user": user, "item": f"a{item}"}
        click = {"type": "click", "ts": ts + rng.randrange(MINUTE), "item": view["item"]}
        click |= rng.choice([{"user": user}, {"view": view["id"]}, {"user": "stranger"}])
        if n % 10 == 0:
            view |= {"query": "shoes", "items": [view.pop("item"), "b"]}
        if n % 23 == 0:
            del view["user"]
        events += [view] * (2 if n % 97 == 0 else 1) + [click] * (rng.random() < 0.05 * item)
    return sorted(events, key=lambda event: event["ts"])


def closing(after):
    """Enough later events, in every partition, to close every window."""
    later = max(event["ts"] for event in after) + 2 * DAY
    return [{"type": "user", "ts": later + n, "user": "z", "features": {}} for n in range(400)]
