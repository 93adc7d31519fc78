"""What reading gives: events, and a fault for each record that is none."""

from dataclasses import dataclass
from typing import NamedTuple

from clicktide.logs.settings import MAX_RECORD_BYTES
from clicktide_core.events import Events

LINE_BITS = 40  # an origin in a log is a source's number, above this many bits for its line
TOO_LONG = f"the record is over {MAX_RECORD_BYTES:,} bytes"
NOT_UTF8 = "the text is not UTF-8; save it so, or name its encoding with --set input.encoding=NAME"


class Fault(NamedTuple):
    origin: int
    reason: str


@dataclass(frozen=True, slots=True)
class Decoded:
    events: Events
    faults: list[Fault]
    skipped: int = 0  # records that the settings say to ignore
