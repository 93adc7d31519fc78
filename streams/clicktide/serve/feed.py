"""The current record of each key, and the changes to them as server-sent events.

A reader has only a cursor, so one that falls behind costs nothing and skips to the latest values.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from itertools import takewhile
from typing import NamedTuple

import msgspec

MOST_QUERIES = 200
_MOST_KEYS = {"relevance": MOST_QUERIES + 1, "alerts": 200}  # the longest unchanged go first
_SYNCED = b"event: synced\ndata: {}\n\n"
_RETRY = b"retry: 1000\n\n"


class _Entry(NamedTuple):
    version: int
    value: bytes | None
    frame: bytes


class Feed:
    def __init__(self) -> None:
        self.readers = 0
        self._topics: defaultdict[str, dict[str, _Entry]] = defaultdict(dict)  # oldest first
        self._version = 0
        self._changed = asyncio.Event()
        self._is_closed = False

    def put(self, topic: str, key: str, value: bytes | None) -> None:
        """`value` is JSON on one line. None deletes the key."""
        self._version += 1
        data = msgspec.json.encode({"key": key, "value": value and msgspec.Raw(value)})
        entries = self._topics[topic]
        entries.pop(key, None)
        frame = b"event: %s\ndata: %s\n\n" % (topic.encode(), data)
        entries[key] = _Entry(self._version, value, frame)
        if len(entries) > _MOST_KEYS.get(topic, len(entries)):
            del entries[next(iter(entries))]
        self._changed.set()

    def current(self, topic: str) -> dict[str, bytes]:
        return {key: entry.value for key, entry in self._topics[topic].items() if entry.value}

    def close(self) -> None:
        self._is_closed = True
        self._changed.set()

    async def follow(self) -> AsyncIterator[bytes]:
        """Every current record, then what has changed since the last part was taken."""
        cursor = self._version
        yield b"".join([_RETRY, *(each.frame for each in self._after(0) if each.value), _SYNCED])
        while not self._is_closed:
            if cursor == self._version:
                self._changed.clear()
                await self._changed.wait()
                continue
            changes, cursor = self._after(cursor), self._version
            yield b"".join(entry.frame for entry in changes)

    def _after(self, cursor: int) -> list[_Entry]:
        return sorted(
            entry
            for entries in self._topics.values()
            for entry in takewhile(lambda each: each.version > cursor, reversed(entries.values()))
        )
