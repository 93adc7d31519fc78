"""Settings of the bucket test."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from clicktide_core.audience.settings import SCHEMES

RANDOM = "random"  # serves like a scheme, with no model
MAX_BUCKETS = 32

_ENTRY = re.compile(r"([^:=]+)(?::([^:=]+))?=(\d{1,9}(?:\.\d+)?)%?")


class Bucket(NamedTuple):
    name: str
    scheme: str
    share: float


@dataclass(frozen=True)
class BucketSettings:
    # Each is NAME=WEIGHT, or NAME:SCHEME=WEIGHT where the name is not that of its scheme.
    split: tuple[str, ...] = ("random=5", "emp=15", "tensor=80")
    # The bucket that lifts are over. By default the first that `emp` serves, else the first.
    control: str | None = None
    # Another text deals the users out anew.
    salt: str = ""

    def __post_init__(self) -> None:
        if not 1 <= len(self.split) <= MAX_BUCKETS:
            raise ValueError(f"split must have from 1 to {MAX_BUCKETS} buckets")
        names = [bucket.name for bucket in self.buckets]
        if len(set(names)) < len(names):
            raise ValueError("split names a bucket twice")
        if self.control not in (None, *names):
            raise ValueError(f"control must be one of {', '.join(names)}, not {self.control!r}")

    @property
    def buckets(self) -> tuple[Bucket, ...]:
        weighted = [_parse(entry) for entry in self.split]
        total = sum(bucket.share for bucket in weighted)
        return tuple(bucket._replace(share=bucket.share / total) for bucket in weighted)

    @property
    def control_name(self) -> str:
        return self.control or min(self.buckets, key=lambda each: each.scheme != "emp").name


def _parse(entry: str) -> Bucket:
    match = _ENTRY.fullmatch(entry)
    if not match or not float(match[3]):
        raise ValueError(f"a bucket is NAME[:SCHEME]=WEIGHT, with a weight above 0, not {entry!r}")
    name, scheme = match[1], match[2] or match[1]
    if scheme not in (RANDOM, *SCHEMES):
        raise ValueError(
            f"the bucket {name!r} needs a scheme, as in {name}:tensor={match[3]}; "
            f"use {', '.join((RANDOM, *SCHEMES))}"
        )
    return Bucket(name, scheme, float(match[3]))
