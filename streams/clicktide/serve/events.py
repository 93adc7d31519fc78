"""POST /v1/events. A request is checked whole, so after a 400 it is safe to mend and resend."""

import asyncio
import time

import msgspec
import numpy as np
from aiohttp import web

from clicktide.logs.decode import Decoded, Decoder
from clicktide.serve.backend import Unavailable
from clicktide.serve.context import SERVICE, answer, read_body, refusal
from clicktide.serve.settings import MAX_EVENTS_BODY

MAX_EVENTS = 50_000
_FAULTS_SHOWN = 20
_SMALL_BODY = 32 << 10  # checked on the event loop; a thread would cost more


async def post_events(request: web.Request) -> web.Response:
    service = request.app[SERVICE]
    body = await read_body(request, MAX_EVENTS_BODY)
    decoder = Decoder(service.settings.input)
    if len(body) <= _SMALL_BODY and service.backend.learner:  # and so the kernels are compiled
        records, decoded = _read(body, decoder)
    else:
        records, decoded = await asyncio.to_thread(_read, body, decoder)
    if faults := decoded.faults:
        first = f"line {faults[0].origin}: {faults[0].reason}"
        shown = [{"line": line, "reason": reason} for line, reason in faults[:_FAULTS_SHOWN]]
        error = f"{first}; no event of this request was taken"
        return answer({"error": error, "bad_lines": len(faults), "faults": shown}, 400)
    try:
        await service.backend.submit(records, decoded.events)
    except Unavailable as error:
        raise refusal(web.HTTPServiceUnavailable, str(error)) from None
    return answer({"accepted": len(records)}, 202)


def _read(body: bytes, decoder: Decoder) -> tuple[list[bytes], Decoded]:
    records = _split(body.removeprefix(b"\xef\xbb\xbf"))
    if len(records) > MAX_EVENTS:
        why = f"a request may have at most {MAX_EVENTS:,} lines"
        raise refusal(web.HTTPRequestEntityTooLarge, why, MAX_EVENTS_BODY)
    lines = np.flatnonzero([bool(record.strip()) for record in records])
    if not len(lines):
        raise refusal(web.HTTPBadRequest, "the body has no event")
    records = [records[line].strip() for line in lines.tolist()]
    return records, decoder.decode(records, lines + 1, time.time_ns() // 1_000_000)


def _split(body: bytes) -> list[bytes]:
    """One event may take several lines, and each entry of an array counts as a line."""
    try:
        if body.lstrip().startswith(b"["):
            entries = msgspec.json.decode(body, type=list[msgspec.Raw])
            return list(map(bytes, entries[: MAX_EVENTS + 1]))
        return [bytes(msgspec.json.decode(body, type=msgspec.Raw))]
    except (ValueError, msgspec.DecodeError, RecursionError):
        return body.rstrip().split(b"\n", MAX_EVENTS)
