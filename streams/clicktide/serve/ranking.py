"""A ranking request, and its answer from a learner under the serving policy."""

import secrets
from functools import lru_cache
from itertools import count
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from clicktide.errors import UserError
from clicktide.logs.decode import Decoder
from clicktide.logs.settings import MAX_PAGE, InputSettings
from clicktide.outputs.topics import Publisher
from clicktide.serve.settings import MAX_CANDIDATES, MAX_ID_LENGTH
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Floats, Ints, Records
from clicktide_core.arrays.keys import NONE, key_of
from clicktide_core.buckets.policy import Policy, Rates
from clicktide_core.buckets.settings import RANDOM, Bucket, BucketSettings
from clicktide_core.stream.learner import Learner
from clicktide_core.stream.pipeline import Pipeline
from clicktide_core.stream.settings import PipelineSettings

ItemId = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
_CACHED_ITEMS = 1 << 15
_NO_ITEMS = np.zeros(0, np.int64)


class RankRequest(Struct, gc=False):
    user: str | int | None = None
    features: dict[str, Any] | None = None
    items: Annotated[list[ItemId], Meta(max_length=MAX_CANDIDATES)] | None = None
    query: str | int | None = None
    k: Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)] | None = None
    bucket: str | None = None  # in place of the user's own
    explain: bool = False


class Ranked(Struct, gc=False):
    item: str
    ctr: float
    low: float
    high: float
    title: str | msgspec.UnsetType | None = msgspec.UNSET


class Ranking(Struct, gc=False):
    id: str
    bucket: str
    scheme: str
    segment: int
    propensity: float | None  # of the first item, within the bucket
    items: list[Ranked]
    as_of: int | None
    stale_seconds: float = 0.0
    reasons: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET


def bucket_settings(learner: Learner, settings: Settings) -> BucketSettings:
    """Those that the learner reports on, unless the server has been given its own."""
    buckets = learner.settings.buckets if settings.buckets == BucketSettings() else settings.buckets
    running = learner.audience.schemes
    for bucket in buckets.buckets:
        if bucket.scheme not in (RANDOM, *running):
            raise UserError(
                f"the bucket {bucket.name!r} is served by {bucket.scheme}, but the model has only "
                f"{', '.join(running)}; name those in buckets.split"
            )
    return buckets


class Ranker:
    """It only reads the learner. `seed` makes its draws repeatable."""

    def __init__(self, learner: Learner, settings: Settings, seed: int | None = None) -> None:
        self.learner = learner
        seed = secrets.randbits(63) if seed is None else seed
        buckets = bucket_settings(learner, settings)
        self._policy = Policy(buckets, settings.serve.exploration, seed)
        self._greedy = Policy(buckets, 0, seed)
        self.bucket_names = [bucket.name for bucket in self._policy.buckets]
        self._main = "tensor" if "tensor" in learner.audience.schemes else "emp"
        self._decoder = Decoder(InputSettings(), user_names=False)
        self._prefix, self._serials = secrets.token_hex(8), count()
        self._name_of = lru_cache(_CACHED_ITEMS)(
            lambda key: learner.audience.names.strings(np.array([key]))[0]
        )

    def rank(self, request: RankRequest) -> Ranking:
        """Raises UserError for bad features or an unknown bucket."""
        audience = self.learner.audience
        user = NONE if request.user is None else key_of(str(request.user))
        features = self._decode(request.features) if request.features else None
        bucket = self._bucket(request.bucket, user)
        query = NONE if request.query is None else key_of(str(request.query))

        given: list[Any] | None = request.items
        if given is None and query != NONE:
            given = self.learner.relevance.results(query) or None
        keys = None if given is None else list(map(_key_of_item, given))
        model = self._main if bucket.scheme == RANDOM or query != NONE else bucket.scheme
        found = audience.rank(
            model, user, features, None if keys is None else np.array(keys, np.int64)
        )
        segment = found.segment
        if model != self._main:
            segment = audience.rank(self._main, user, features, _NO_ITEMS).segment
        scheme, rates, as_of = bucket.scheme, (found.ctr, found.low, found.high), audience.as_of
        if query != NONE:
            ctr, low, high = np.ascontiguousarray(
                self.learner.relevance.estimates(query, found.items)
            )
            scheme, rates, as_of = "relevance", (ctr, low, high), self.learner.relevance.as_of

        items, propensity = [], None
        if len(found.items):
            most = request.k or (audience.settings.ctr.top if request.items is None else MAX_PAGE)
            policy = self._greedy if request.explain else self._policy
            places, propensity = policy.order(rates, scheme == RANDOM, most)
            name_of = (
                dict(zip(keys, given, strict=True)).__getitem__ if keys and given else self._name_of
            )
            names = map(str, map(name_of, found.items[places].tolist()))
            items = list(map(Ranked, names, *(each[places].tolist() for each in rates)))
        view = f"{self._prefix}-{next(self._serials)}"
        ranking = Ranking(view, bucket.name, scheme, segment, propensity, items, as_of)
        if request.explain:
            ranking.reasons = audience.explain(user, features)
            titles = audience.titles(
                np.array([_key_of_item(each.item) for each in items], np.int64)
            )
            for each, title in zip(items, titles, strict=True):
                each.title = title or None
        return ranking

    def rank_many(self, users: Ints, items: Ints, k: int) -> tuple[Ints, Ints, Floats]:
        """`rank` for many users' keys over one pool of items' keys.

        Returns each user's first places in `items`, their bucket's number, and the propensity.
        """
        audience, buckets = self.learner.audience, self._policy.buckets_of(users)
        live = np.flatnonzero(np.isin(items, audience.rank("emp", NONE, None, items).items))
        places = np.empty((len(users), min(k, len(live))), np.int64)
        propensities = np.empty(len(users))
        for number, bucket in enumerate(self._policy.buckets):
            chosen, at_random = np.flatnonzero(buckets == number), bucket.scheme == RANDOM
            rates = self._rates("emp" if at_random else bucket.scheme, users[chosen], items[live])
            places[chosen], propensities[chosen] = self._policy.orders(rates, at_random, k)
        return live[places], buckets, propensities

    def _rates(self, scheme: str, users: Ints, items: Ints) -> Rates:
        rates = np.empty((3, len(users), len(items)))
        order = np.argsort(items)
        for at, user in enumerate(users.tolist()):
            if at and scheme == "emp":
                rates[:, 1:] = rates[:, :1]
                break
            found = self.learner.audience.rank(scheme, user, None, items)
            rates[:, at, order[np.searchsorted(items[order], found.items)]] = found[2:5]
        return rates[0], rates[1], rates[2]

    def _bucket(self, name: str | None, user: int) -> Bucket:
        if name is None:
            return self._policy.buckets[self._policy.bucket_of(user)]
        if name not in self.bucket_names:
            raise UserError(f"`bucket` must be one of {', '.join(self.bucket_names)}")
        return self._policy.buckets[self.bucket_names.index(name)]

    def _decode(self, features: dict[str, Any]) -> Records:
        """By the same reader as events, so that features mean the same in both."""
        event = msgspec.json.encode({"type": "user", "ts": 0, "user": 0, "features": features})
        decoded = self._decoder.decode([event], np.zeros(1, np.int64), 0)
        if decoded.faults:
            raise UserError(decoded.faults[0].reason)
        return decoded.events.features


@lru_cache(_CACHED_ITEMS)
def _key_of_item(item: str | int) -> int:
    return key_of(str(item))


def warm_up(settings: PipelineSettings) -> None:
    """Compile what learning, ranking and reporting use, on a small model of their own."""
    import river.drift  # noqa: F401  # the alerts would otherwise stop the server to import it

    records: list[dict[str, Any]] = []
    for n in range(1200):
        user, item, ts, features = (
            n % 300,
            n % 7,
            10**12 + 2000 * n,
            {"age": n % 70, "a": str(n % 3)},
        )
        search = {"query": "q", "items": [item, 7]} if n % 9 == 0 else {"item": item}
        records += [
            {"type": "user", "ts": ts, "user": user, "features": features},
            {"type": "item", "ts": ts, "item": item, "title": "t", "features": features},
            {"type": "view", "ts": ts, "id": n, "user": user, "bucket": "b", **search},
            *[{"type": "click", "ts": ts, "view": n, "item": item}] * (n % 4 == 0),
        ]
    lines = [msgspec.json.encode(record) for record in records]
    events = Decoder(InputSettings()).decode(lines, np.arange(len(lines)), 2 * 10**12).events
    schemes = settings.scheme_names
    split = BucketSettings(tuple(f"{name}=1" for name in (RANDOM, *schemes)))
    small = Settings(schemes=schemes, buckets=split)
    pipeline = Pipeline(small)
    pipeline.feed(events)
    Publisher(pipeline.learner).updates(0, everything=True)
    ranker = Ranker(pipeline.learner, small)
    for bucket in ranker.bucket_names:
        ranker.rank(RankRequest(user=1, items=[1, 2], bucket=bucket))
        ranker.rank(RankRequest(features={"age": 30}, bucket=bucket))
    ranker.rank(RankRequest(query="q"))
