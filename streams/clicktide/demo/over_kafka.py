"""The demo as an app is really run: events go into Kafka, and a worker's model comes back."""

import asyncio
import secrets
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import msgspec

from clicktide.demo.player import Player
from clicktide.errors import UserError
from clicktide.kafka.cluster import Cluster, with_cluster
from clicktide.logs.encode import encode
from clicktide.serve.backend import Unavailable
from clicktide.serve.replica import KafkaBackend
from clicktide.settings import Settings
from clicktide_core.events import Events
from clicktide_core.simulation.world import HOUR

_MOST_AHEAD = 2 * HOUR  # of the model that ranks
_STOP_SECONDS = 15


@contextmanager
def demo_app(settings: Settings, name: str | None) -> Iterator[Settings]:
    """An app that no real event has gone into. One that was not named is deleted afterwards."""
    app = name or f"demo-{secrets.token_hex(3)}"
    # One partition keeps hours that are sent in a moment in their order.
    settings = replace(settings, app=app, kafka=replace(settings.kafka, topics=(), partitions=1))
    with_cluster(settings, _claim)
    print(f"The demo's topics are {app}.*", flush=True)
    try:
        yield settings
    finally:
        if not name:
            with_cluster(settings, _delete)


async def _claim(cluster: Cluster) -> None:
    topics = cluster.topics
    if await cluster.partitions([*topics.inputs, *topics.own]):
        raise UserError(
            f"Kafka already has an app named {cluster.settings.app!r}, which simulated events "
            "would spoil; give a new name to --app, or none"
        )
    await cluster.create_inputs()


async def _delete(cluster: Cluster) -> None:
    await cluster.delete([*cluster.topics.inputs, *cluster.topics.own])


@contextmanager
def worker(settings: Settings, flags: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    where = f"--broker={settings.broker}", f"--app={settings.app}", f"--topic={settings.app}.events"
    process = subprocess.Popen([sys.executable, "-m", "clicktide", "worker", *where, *flags])
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        process.kill()


class KafkaDemo(KafkaBackend):
    def __init__(self, settings: Settings, player: Player, worker: subprocess.Popen[bytes]) -> None:
        super().__init__(settings)
        self._player, self._worker = player, worker

    async def run(self) -> None:
        tasks = [asyncio.create_task(job) for job in (super().run(), self._play(), self._watch())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _watch(self) -> None:
        while (status := self._worker.poll()) is None:
            await asyncio.sleep(1)
        if status > 0:  # and not by the Ctrl-C that reaches both processes
            raise UserError("the demo's worker has failed")

    async def _play(self) -> None:
        while not self.connected:
            await asyncio.sleep(0.1)
        await self._send(await asyncio.to_thread(self._player.open))
        await self._player.play(self, self._send)

    async def _send(self, events: Events) -> None:
        records = encode(events)
        while True:
            try:
                await super().submit(records, events)
                break
            except Unavailable:  # any that did arrive will be known by their ids
                await asyncio.sleep(1)
        while not self.learner or self.learner.tally.clock < self._player.now - _MOST_AHEAD:
            await asyncio.sleep(0.02)

    async def submit(self, records: list[bytes], events: Events) -> None:
        """They happen at the simulated time, since their own would be years ahead of the site's."""
        now = {"ts": self._player.now}
        records = [msgspec.json.encode(msgspec.json.decode(each) | now) for each in records]
        await super().submit(records, events)
