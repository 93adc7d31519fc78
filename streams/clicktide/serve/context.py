"""What every route shares: the service, and how to read a request and answer it."""

import asyncio
from collections import Counter
from dataclasses import replace
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from clicktide.serve.backend import Backend
from clicktide.serve.feed import Feed
from clicktide.serve.ranking import Ranker
from clicktide.serve.settings import MAX_BODY
from clicktide.settings import Settings

_BODY_SECONDS = 30
_JSON = "application/json"


class Service:
    def __init__(self, settings: Settings, backend: Backend) -> None:
        self.settings = replace(settings, input=backend.input_settings(settings.input))
        self.backend = backend
        self.feed = Feed()
        self.ranked: Counter[str] = Counter()  # requests, by bucket
        self._ranker: Ranker | None = None

    @property
    def ranker(self) -> Ranker:
        """Of the backend's current learner. Until there is one, the request is refused."""
        if (learner := self.backend.learner) is None:
            raise refusal(web.HTTPServiceUnavailable, f"not ready: {self.backend.problem}")
        if self._ranker is None or self._ranker.learner is not learner:
            self._ranker = Ranker(learner, self.settings)
        return self._ranker


SERVICE = web.AppKey("service", Service)


def answer(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type=_JSON)


def refusal(kind: type[web.HTTPError], why: str, *args: Any) -> web.HTTPError:
    return kind(*args, text=msgspec.json.encode({"error": why}).decode(), content_type=_JSON)


async def read_body(request: web.Request, limit: int = MAX_BODY) -> bytes:
    """A body that says it is too large is refused unread."""
    content = request.content
    try:
        if content.is_eof():  # as most are, which spares them a timer
            body = content.read_nowait()
        elif (request.content_length or 0) > limit:
            raise _too_large(limit)
        else:
            async with asyncio.timeout(_BODY_SECONDS):
                body = await content.readexactly(limit + 1)
    except asyncio.IncompleteReadError as end:
        body = end.partial
    except TimeoutError:
        raise refusal(web.HTTPRequestTimeout, "the body was too slow to arrive") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise refusal(web.HTTPBadRequest, "the body is cut short or badly encoded") from None
    if len(body) > limit:
        raise _too_large(limit)
    return body


def _too_large(limit: int) -> web.HTTPError:
    return refusal(web.HTTPRequestEntityTooLarge, f"the body is over {limit:,} bytes", limit)
