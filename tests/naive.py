"""The rules of counting, written the slow and obvious way, as a reference for the real thing.

Events are the dicts of the JSON format, with `ts` in milliseconds. None of them may be late.
"""

from collections import defaultdict
from dataclasses import dataclass

MINUTE, HOUR = 60_000, 3_600_000


@dataclass
class Outcome:
    counts: dict
    triplets: list  # sorted (ts, user, item, clicked), with "" for no user
    pages: dict  # by view id, the clicked items in the order of their first clicks


def items_of(view):
    return view["items"] if "items" in view else [view["item"]]


def naive_outcome(events, click_window=30 * MINUTE, dedup_window=24 * HOUR):
    accepted, seen = [], {}
    for event in sorted(events, key=lambda event: event["ts"]):
        identity = event["type"], event.get("id")
        if "id" in event and event["ts"] - seen.get(identity, -dedup_window) < dedup_window:
            continue
        seen[identity] = event["ts"]
        accepted.append(event)
    views = [event for event in accepted if event["type"] == "view"]
    clicks = [event for event in accepted if event["type"] == "click"]

    showing = defaultdict(list)
    for number, view in enumerate(views):
        for item in set(items_of(view)):
            showing["id", view.get("id"), item].append(number)
            showing["user", view.get("user"), item].append(number)
    clicked, orphans = defaultdict(list), 0
    for click in clicks:
        owner = ("id", click["view"]) if "view" in click else ("user", click["user"])
        delays = {n: click["ts"] - views[n]["ts"] for n in showing[(*owner, click["item"])]}
        before = [n for n, delay in delays.items() if 0 <= delay <= click_window]
        after = [n for n, delay in delays.items() if -MINUTE <= delay < 0]
        if not before and not after:
            orphans += 1
        elif click["item"] not in clicked[number := before[-1] if before else after[0]]:
            clicked[number].append(click["item"])

    triplets, latest = [], {}
    for number, view in enumerate(views):
        for item in set(items_of(view)) if "query" not in view else ():
            pair = view.get("user", number), item
            if pair not in latest or view["ts"] >= latest[pair][0] + dedup_window:
                latest[pair] = [view["ts"], view.get("user", ""), item, False]
                triplets.append(latest[pair])
            latest[pair][3] |= item in clicked[number]

    counts = {
        "views": len(views),
        "clicks": len(clicks),
        "duplicates": len(events) - len(accepted),
        "rejected": 0,
        "late": 0,
        "orphan_clicks": orphans,
        "triplets": len(triplets),
        "clicked_triplets": sum(triplet[3] for triplet in triplets),
    }
    pages = {
        view["id"]: clicked[number]
        for number, view in enumerate(views)
        if "id" in view and ("query" in view or len(items_of(view)) > 1)
    }
    return Outcome(counts, sorted(map(tuple, triplets)), pages)
