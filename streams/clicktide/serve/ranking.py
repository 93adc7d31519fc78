"""A ranking request, and its answer from a learner under the serving policy."""

import secrets
from functools import lru_cache
from itertools import count
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from clicktide.errors import UserError
from clicktide.history.replay import feature_codes
from clicktide.logs.decode import Decoder
from clicktide.logs.settings import InputSettings
from clicktide.logs.words import respelled
from clicktide.serve.candidates import keys_of, ranked_json
from clicktide.serve.settings import MAX_CANDIDATES, MAX_ID_LENGTH
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Floats, Ints, Records
from clicktide_core.arrays.keys import NONE, key_of
from clicktide_core.buckets.policy import Policy
from clicktide_core.buckets.settings import RANDOM, Bucket, BucketSettings
from clicktide_core.stream.learner import Learner

ItemId = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
RELEVANCE = "relevance"  # the scheme of every request that has a query
_CACHED_ITEMS = 1 << 15
_NO_ITEMS = np.zeros(0, np.int64)
_NOTHING = msgspec.Raw(b"[]")


class RankRequest(Struct, gc=False):
    user: str | int | None = None
    features: dict[str, Any] | None = None
    items: Annotated[list[ItemId], Meta(max_length=MAX_CANDIDATES)] | None = None
    query: str | int | None = None
    k: Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)] | None = None
    bucket: str | None = None  # in place of the user's own
    explain: bool = False


class Ranking(Struct, gc=False):
    id: str
    bucket: str
    scheme: str
    segment: int
    propensity: float | None  # of the first item, within the bucket
    items: msgspec.Raw  # JSON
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
        self._main = learner.settings.main_scheme
        self._decoder = Decoder(InputSettings(**feature_codes(settings.input)), user_names=False)
        self._prefix, self._serials = secrets.token_hex(8), count()
        self._name_of = lru_cache(_CACHED_ITEMS)(
            lambda key: learner.audience.names.strings(np.array([key]))[0]
        )

    def rank(self, request: RankRequest) -> Ranking:
        """Raises UserError for bad features or an unknown bucket."""
        audience, relevance = self.learner.audience, self.learner.relevance
        user = NONE if request.user is None else key_of(str(request.user))
        query = NONE if request.query is None else key_of(respelled(str(request.query)))
        features = self._decode(request.features) if request.features else None
        bucket, scheme, _ = self._bucket(request.bucket, user)

        given: list[Any] | None = request.items
        if query != NONE:
            scheme = RELEVANCE
            if given is None:
                given = relevance.results(query) or None
        pool, names = (None, []) if given is None else keys_of(given)
        model = scheme if scheme in audience.schemes else self._main
        segment, keys, ctr, low, high = audience.rank(model, user, features, pool)
        if model != self._main:
            segment = audience.rank(self._main, user, features, _NO_ITEMS).segment
        if scheme == RELEVANCE:
            ctr, low, high = np.ascontiguousarray(relevance.estimates(query, keys))

        as_of = relevance.as_of if scheme == RELEVANCE else audience.as_of
        view = f"{self._prefix}-{next(self._serials)}"
        ranking = Ranking(view, bucket, scheme, segment, None, _NOTHING, as_of)
        if len(keys):
            most = request.k or (audience.settings.ctr.top if request.items is None else len(keys))
            policy = self._greedy if request.explain else self._policy
            places, ranking.propensity = policy.order((ctr, low, high), scheme == RANDOM, most)
            if pool is None:
                pool = keys[places]
                names = list(map(self._name_of, pool.tolist()))
            ranking.items = ranked_json(names, pool, places, keys, ctr, low, high)
        if request.explain:
            ranking.items = self._with_titles(ranking.items)
            ranking.reasons = audience.explain(user, features)
            if query != NONE:
                ranking.reasons["known_query"] = bool(relevance.results(query))
        return ranking

    def rank_many(self, users: Ints, items: Ints, k: int) -> tuple[Ints, Ints, Floats]:
        """`rank` for many users' keys over one pool of items' keys.

        Returns each user's first places in `items`, their bucket's number, and the propensity.
        """
        audience, buckets = self.learner.audience, self._policy.buckets_of(users)
        for_anyone = audience.rank("emp", NONE, None, items)
        shown = np.empty((len(users), min(k, len(for_anyone.items))), np.int64)
        propensities = np.empty(len(users))
        for number, (_, scheme, _) in enumerate(self._policy.buckets):
            chosen = np.flatnonzero(buckets == number)
            if not len(chosen) or not len(for_anyone.items):
                continue
            if scheme in (RANDOM, "emp"):
                found, which = [for_anyone], np.zeros_like(chosen)
            else:
                distinct, which = np.unique(users[chosen], return_inverse=True)
                found = [audience.rank(scheme, user, None, items) for user in distinct.tolist()]
            _, keys, ctr, low, high = (np.array(each)[which] for each in zip(*found, strict=True))
            places, propensities[chosen] = self._policy.orders(
                (ctr, low, high), scheme == RANDOM, k
            )
            shown[chosen] = np.take_along_axis(keys, places, axis=1)
        order = np.argsort(items)
        return order[np.searchsorted(items[order], shown)], buckets, propensities

    def _with_titles(self, ranked: msgspec.Raw) -> msgspec.Raw:
        items = msgspec.json.decode(ranked)
        titles = self.learner.audience.titles(keys_of([each["item"] for each in items])[0])
        titled = [each | {"title": text or None} for each, text in zip(items, titles, strict=True)]
        return msgspec.Raw(msgspec.json.encode(titled))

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
