"""The routes that read: ranking, segments, and the stream of updates."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web

from clicktide.errors import UserError
from clicktide.logs.decode import MAX_REASON
from clicktide.serve.context import SERVICE, answer, read_body, refusal
from clicktide.serve.ranking import RankRequest
from clicktide.serve.settings import MAX_STREAMS

_STALLED_SECONDS = 30
_parse = msgspec.json.Decoder(RankRequest).decode


async def post_rank(request: web.Request) -> web.Response:
    service = request.app[SERVICE]
    body = await read_body(request)
    # Under load, these two pauses have the waiting requests ranked one after another, between
    # reading them all and answering them all. The code then stays in the processor's caches.
    await asyncio.sleep(0)
    try:
        asked = _parse(body or b"{}")
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise refusal(web.HTTPBadRequest, str(error).replace("`$.", "`")[:MAX_REASON]) from None
    try:
        ranking = service.ranker.rank(asked)
    except (UserError, RecursionError) as error:
        raise refusal(web.HTTPBadRequest, str(error)) from None
    ranking.stale_seconds = round(service.backend.stale_seconds, 1)
    service.ranked[ranking.bucket] += 1
    response = answer(ranking)
    await asyncio.sleep(0)
    return response


async def get_segments(request: web.Request) -> web.Response:
    return answer(request.app[SERVICE].ranker.learner.audience.segments_report())


async def get_stream(request: web.Request) -> web.StreamResponse:
    feed = request.app[SERVICE].feed
    if feed.readers >= MAX_STREAMS:
        raise refusal(web.HTTPTooManyRequests, f"{MAX_STREAMS} streams are open already")
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **headers})
    feed.readers += 1
    try:
        with suppress(ConnectionError):
            await response.prepare(request)
            async for frames in feed.follow():
                async with asyncio.timeout(_STALLED_SECONDS):
                    await response.write(frames)
    except TimeoutError:
        if request.transport:
            request.transport.abort()
    finally:
        feed.readers -= 1
    return response
