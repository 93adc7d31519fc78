"""Names and texts that people spell in several ways."""

import re
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from clicktide.logs.settings import InputSettings


def plain(name: str) -> str:
    """A name in lower case, with underscores between its words."""
    return "_".join(unicodedata.normalize("NFC", name).lower().split())


@lru_cache(maxsize=1 << 15)
def squashed(name: str) -> str:
    """What `User ID`, `userId` and `user_id` have in common."""
    return re.sub(r"[\W_]", "", plain(name))


def respelled(text: str) -> str:
    """A query or a feature as the models know it: accents joined, and plain spaces inside only."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip(" ")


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
