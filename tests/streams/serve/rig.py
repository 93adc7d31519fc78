"""A server on a free loopback port, in a thread, over a pipeline in memory."""

import asyncio
import http.client
import json
import threading
import time
from contextlib import contextmanager

import numpy as np
from aiohttp import web

from clicktide.dashboard import add_dashboard
from clicktide.logs.decode import Decoder
from clicktide.serve.app import make_app, make_runner
from clicktide.serve.backend import Backend
from clicktide.serve.context import SERVICE
from clicktide.settings import Settings
from clicktide_core.stream.pipeline import Pipeline

START = 1_700_000_000_000
LIKES = {"female": "cars", "male": "arts"}


def history(views=12_000):
    """Two kinds of user with plain tastes, a retired story, and a query with one good result."""
    rng = np.random.default_rng(0)
    topics = {f"a{n}": ("cars", "arts")[n % 2] for n in range(6)} | {"gone": "cars", "7": "none"}
    genders = {f"u{n}": ("female", "male")[n % 2] for n in range(4000)}
    events = [
        {"type": "user", "ts": START, "user": user, "features": {"gender": gender}}
        for user, gender in genders.items()
    ] + [
        {"type": "item", "ts": START, "item": item, "title": item, "features": {"topic": [topic]}}
        for item, topic in topics.items()
    ]
    for n in range(views):
        user, item = f"u{rng.integers(4000)}", list(topics)[rng.integers(8)]
        view = {"type": "view", "ts": START + 500 * n, "id": n, "user": user}
        if n % 20:
            shown, chance = {"item": item}, 0.4 if topics[item] == LIKES[genders[user]] else 0.02
        else:
            results = rng.permutation(["r1", "r2", "gone"]).tolist()
            shown, item, chance = {"query": "shoes", "items": results}, "r2", 0.5
        events.append(view | shown)
        if rng.random() < chance:
            events.append({"type": "click", "ts": view["ts"] + 1, "view": n, "item": item})
    return [*events, {"type": "item", "ts": START + 500 * views, "item": "gone", "active": False}]


class MemoryBackend(Backend):
    mode = "test"

    def __init__(self, events=()):
        self.pipeline, self.taken = Pipeline(Settings()), []
        lines = [json.dumps(event).encode() for event in events]
        decoded = Decoder(Settings().input).decode(lines, np.arange(len(lines)), 2 * START)
        self.pipeline.feed(decoded.events.sorted())
        self.pipeline.flush()
        self.learner = self.pipeline.learner

    async def run(self):
        pass

    async def submit(self, records, events):
        self.taken += records


class Client:
    def __init__(self, port):
        self.port = port

    def open(self, method, path, body=None, **headers):
        """A header `Content-Type` is written `Content_Type`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        data = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request(method, path, data, {k.replace("_", "-"): v for k, v in headers.items()})
        return connection.getresponse()

    def ask(self, method, path, body=None, **headers):
        with self.open(method, path, body, **headers) as response:
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read().decode()

    def rank(self, **request):
        status, ranking = self.ask("POST", "/v1/rank", request)
        assert status == 200, ranking
        return ranking


def updates(response):
    """The topic and data of each server-sent event."""
    for line in response:
        if line.startswith(b"event: "):
            yield line[7:].strip().decode(), json.loads(next(response).removeprefix(b"data: "))


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@contextmanager
def serving(backend, settings=None):
    """Yields a client, with the `service`, and `call` to run something on the server's loop."""
    loop, app = asyncio.new_event_loop(), make_app(settings or Settings(), backend)
    add_dashboard(app)
    runner = make_runner(app)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    client = Client(runner.addresses[0][1])
    client.service, client.call = app[SERVICE], loop.call_soon_threadsafe
    try:
        yield client
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
