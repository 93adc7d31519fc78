"""Names and texts that people spell in several ways."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.names import Names
from clicktide_core.events import Events

_FIRST_MARK = 0xCC  # no combining character starts with a lower byte


def plain(name: str) -> str:
    """A name in lower case, with underscores between its words."""
    return "_".join(unicodedata.normalize("NFC", name).lower().split())


def squashed(name: str) -> str:
    """What `User ID`, `userId` and `user_id` have in common."""
    return re.sub(r"[\W_]", "", plain(name))


def printable(text: str) -> str:
    """A log's text must not steer the terminal."""
    return "".join(c if c.isprintable() else "?" for c in text)


def type_of(word: object, settings: InputSettings) -> str:
    """The event type that a `type` field or column means."""
    name = plain(str(word))
    codes = {plain(code): kind for code, kind in settings.values.get("type", {}).items()}
    return codes.get(name, "view" if name == "impression" else name)


def type_for(source: str | None, types: Mapping[str, str]) -> str | None:
    """The event type that a topic or a file stands for. Names in `types` may be patterns."""
    for pattern, kind in types.items():
        if source and (fnmatchcase(source, pattern) or fnmatchcase(source, f"*/{pattern}")):
            return kind
    return None


def composed(events: Events) -> Events:
    """Queries and features with their accents joined to their letters. Ids stay as they are."""
    text = events.names.text
    if text.max(initial=0) < _FIRST_MARK or unicodedata.is_normalized("NFC", bytes(text).decode()):
        return events
    keys, names = Names.from_strings(
        [unicodedata.normalize("NFC", name) for name in events.names.to_dict().values()]
    )
    changed = dict(zip(events.names.to_dict(), keys.tolist(), strict=True))
    for column in (events.rows["query"], events.features["field"], events.features["value"]):
        column[:] = [changed.get(key, key) for key in column.tolist()]
    return replace(events, names=Names.concat([events.names, names]))
