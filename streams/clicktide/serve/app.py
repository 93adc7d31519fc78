"""The web application, put together and run."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

from clicktide import monitoring
from clicktide.errors import UserError
from clicktide.outputs.topics import Publisher
from clicktide.serve import guards, routes
from clicktide.serve.backend import Backend
from clicktide.serve.context import SERVICE, Service
from clicktide.serve.events import post_events
from clicktide.serve.feed import MOST_QUERIES
from clicktide.serve.metrics import ServerMetrics
from clicktide.serve.settings import MAX_BODY
from clicktide.settings import Settings

log = logging.getLogger(__name__)

_PUBLISH_SECONDS = 0.25
_STOP_SECONDS = 2  # for the requests under way
_SIGNALS = signal.SIGINT, signal.SIGTERM
_WORK = web.AppKey("work", asyncio.Future[tuple[None, None]])


def make_app(settings: Settings, backend: Backend) -> web.Application:
    guards.check_exposure(settings.serve)
    app = web.Application(middlewares=[guards.guard(settings.serve)], client_max_size=MAX_BODY)
    app[SERVICE] = service = Service(settings, backend)
    app.add_routes(
        [
            web.post("/v1/rank", routes.post_rank),
            web.post("/v1/events", post_events),
            web.get("/v1/segments", routes.get_segments),
            web.get("/v1/stream", routes.get_stream, allow_head=False),
        ]
    )
    registry = monitoring.new_registry()
    registry.register(ServerMetrics(service))
    # A stale model is no reason to turn visitors away, so readiness does not depend on Kafka.
    monitoring.add_routes(app, registry, ready=lambda: None if backend.learner else backend.problem)
    app.on_response_prepare.append(guards.add_headers)
    app.on_shutdown.append(_end_streams)
    app.cleanup_ctx.append(_background)
    return app


def make_runner(app: web.Application) -> web.AppRunner:
    log.addFilter(_is_our_fault)
    return web.AppRunner(app, logger=log, access_log=None, shutdown_timeout=_STOP_SECONDS)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp would log each malformed request, quoting a header that may hold the token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def run_app(app: web.Application, settings: Settings) -> None:
    """Until SIGINT or SIGTERM, or until the backend fails."""
    # Before any other work, so that a port that is taken is not reported after a compile.
    host, port = settings.serve.host, settings.serve.port
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        why = (error.strerror or "").partition(" (while")[0]
        raise UserError(f"cannot listen on {shown}:{port}: {why}; try another --port") from None
    with listener:
        asyncio.run(_run(app, listener, f"http://{shown}:{listener.getsockname()[1]}"))


async def _run(app: web.Application, listener: socket.socket, url: str) -> None:
    loop, stop, backend = asyncio.get_running_loop(), asyncio.Event(), app[SERVICE].backend

    def on_signal() -> None:
        stop.set()
        for number in _SIGNALS:  # a second one does not wait for a compile to end
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        if backend.learner is None:
            print("Stopping. Ctrl-C again does not wait for the step under way.", flush=True)

    for number in _SIGNALS:
        loop.add_signal_handler(number, on_signal)
    runner = make_runner(app)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        print(f"Serving on {url}", flush=True)
        app[_WORK].add_done_callback(lambda _: stop.set())
        if await _watch_start(backend, stop):
            print(f"Ready: the dashboard is at {url}", flush=True)
        await stop.wait()
        if app[_WORK].done():
            app[_WORK].result()
    finally:
        await runner.cleanup()


async def _watch_start(backend: Backend, stop: asyncio.Event) -> bool:
    """Say what is being waited for, with a clock on a terminal. Returns whether it got ready."""
    said = None
    columns = SpinnerColumn(), TimeElapsedColumn()
    with Progress(*columns, transient=True, disable=not sys.stdout.isatty()) as clock:
        clock.add_task("")
        while backend.learner is None and not stop.is_set():
            if backend.problem != said:
                said = backend.problem
                print(f"Starting: {said}", flush=True)
            await asyncio.sleep(0.1)
    return not stop.is_set()


async def _end_streams(app: web.Application) -> None:
    app[SERVICE].feed.close()


async def _background(app: web.Application) -> AsyncIterator[None]:
    service = app[SERVICE]
    tasks = asyncio.create_task(service.backend.run()), asyncio.create_task(_publish(service))
    app[_WORK] = asyncio.gather(*tasks)
    yield
    for task in tasks:
        task.cancel()
    await asyncio.gather(app[_WORK], *tasks, return_exceptions=True)


async def _publish(service: Service) -> None:
    """The replica is the workers' learner over again, so these are the public topics' records."""
    backend, learner, publisher, second = service.backend, None, None, 0
    while True:
        if backend.learner and backend.learner is not learner:
            if learner is None:
                gc.freeze()  # a full collection over all that is imported would stall requests
            learner = service.ranker.learner  # fails here if the buckets do not fit the model
            publisher = Publisher(learner, MOST_QUERIES)
        now = time.time_ns() // 1_000_000
        for update in publisher.updates(now) if publisher else ():
            service.feed.put(*update)
        if now // 1000 != second:
            second = now // 1000
            service.feed.put("server", "server", _describe(service, now))
        await asyncio.sleep(_PUBLISH_SECONDS)


def _describe(service: Service, now: int) -> bytes:
    backend = service.backend
    return msgspec.json.encode(
        {
            "mode": backend.mode,
            "app": service.settings.app,
            "ready": backend.learner is not None,
            "problem": None if backend.learner else backend.problem,
            "connected": backend.connected,
            "stale_seconds": round(backend.stale_seconds, 1),
            "lag": backend.lag,
            "now": now,
        }
    )
