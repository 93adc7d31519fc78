"""/v1/rank on 50 candidates, against an empty handler on the same server.

    python -m benchmarks.rank [--requests N] [--k N]

Both get the same bodies over keep-alive connections, from a client on another core, in turns. The
rates are requests per CPU second of the server, so a slow client cannot make the two look alike.
The empty handler does not read its body, and the model learns nothing meanwhile.
"""

import argparse
import json
import multiprocessing
import random
import socket
import sys
from contextlib import redirect_stdout
from dataclasses import replace

import psutil
from aiohttp import web

from clicktide.serve.app import make_app, run_app
from clicktide.serve.backend import Backend
from clicktide.serve.settings import ServeSettings
from clicktide.settings import Settings
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import WORLDS
from clicktide_core.stream.pipeline import Pipeline
from deploy.kafka.broker import free_port

CANDIDATES, CONNECTIONS, ROUNDS = 50, 64, 25
WORLD = replace(WORLDS["default"], views=200_000, pool=CANDIDATES)


class Trained(Backend):
    mode = "model"

    def __init__(self, learner):
        self.learner = learner

    async def run(self):
        pass

    async def submit(self, records, events):
        pass


async def empty(_):
    return web.Response()


def serve(port, pipe):
    settings = Settings(serve=ServeSettings(port=port))
    pipeline = Pipeline(settings)
    for events in Site(Simulator(WORLD)).log():
        pipeline.feed(events)
    audience = pipeline.learner.audience
    items = audience.names.strings(audience.rank("emp").items[:CANDIDATES])
    app = make_app(settings, Trained(pipeline.learner))
    app.router.add_post("/empty", empty)
    pipe.send(items)
    with redirect_stdout(sys.stderr):
        run_app(app, settings)


def ask_all(connections, path, bodies):
    """Each connection has one request under way at a time."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n".encode()
    for start in range(0, len(bodies), len(connections)):
        busy = list(zip(connections, bodies[start : start + len(connections)], strict=False))
        for connection, body in busy:
            connection.write(head % len(body) + body)
            connection.flush()
        for connection, _ in busy:
            assert b" 200 " in connection.readline()
            headers = dict(line.split(b": ", 1) for line in iter(connection.readline, b"\r\n"))
            connection.read(int(headers[b"Content-Length"]))


def measure(requests, counts):
    port, (pipe, servers_end) = free_port(), multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(port, servers_end))
    server.start()
    servers_end.close()
    try:
        items, process, rng = pipe.recv(), psutil.Process(server.pid), random.Random(0)
        assert len(items) == CANDIDATES
        cores = process.cpu_affinity()
        process.cpu_affinity(cores[:1])
        psutil.Process().cpu_affinity(cores[-1:])
        while not process.net_connections("tcp"):
            server.join(0.1)
        address = "127.0.0.1", port
        connections = [
            socket.create_connection(address).makefile("rwb") for _ in range(CONNECTIONS)
        ]
        users = [f"u{rng.randrange(WORLD.population)}" for _ in range(requests // ROUNDS)]
        cases = {"empty": ("/empty", None)} | {f"k={k}": ("/v1/rank", k) for k in counts}
        seconds = dict.fromkeys(cases, 0.0)
        for round_ in range(1 + ROUNDS):  # the first warms up
            for name, (path, k) in cases.items():
                asked = ({"user": user, "items": items, "k": k} for user in users)
                bodies = [json.dumps(each).encode() for each in asked]
                before = sum(process.cpu_times()[:2])
                ask_all(connections, path, bodies if round_ else bodies[:200])
                seconds[name] += (sum(process.cpu_times()[:2]) - before) * (round_ > 0)
    finally:
        server.terminate()
        server.join()
    return {
        name: {"rate": round(requests / spent), "of_empty": round(seconds["empty"] / spent, 2)}
        for name, spent in seconds.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=50_000)
    parser.add_argument("--k", dest="counts", type=int, nargs="+", default=[1, 10, CANDIDATES])
    print(json.dumps(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
