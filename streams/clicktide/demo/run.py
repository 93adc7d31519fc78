"""Puts the demo together, in one process or around Kafka."""

from collections.abc import Sequence
from contextlib import ExitStack

from clicktide.dashboard import MOMENTS, add_dashboard
from clicktide.demo.embedded import EmbeddedDemo
from clicktide.demo.over_kafka import KafkaDemo, demo_app, worker
from clicktide.demo.player import Player
from clicktide.serve.app import make_app, run_app
from clicktide.serve.backend import Backend
from clicktide.settings import Settings


def run_demo(settings: Settings, seed: int, app: str | None, worker_flags: Sequence[str]) -> None:
    player = Player(settings, seed)
    backend: Backend
    with ExitStack() as stack:
        if settings.broker:
            settings = stack.enter_context(demo_app(settings, app))
            backend = KafkaDemo(
                settings, player, stack.enter_context(worker(settings, worker_flags))
            )
        else:
            backend = EmbeddedDemo(settings, player)
        server = make_app(settings, backend)
        add_dashboard(server)
        player.watchers.append(server[MOMENTS].observe)
        run_app(server, settings)
