from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clicktide.cli.options import App, Broker, Config, Set
from clicktide.errors import UserError

if TYPE_CHECKING:
    from clicktide.kafka.founding import Start


def worker(
    broker: Broker = None,
    app: App = None,
    topic: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An input topic (APP.events). Repeat it for more."),
    ] = None,
    start: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="earliest|latest|TIME",
            help="Where a new app begins. TIME is ISO 8601, and goes by Kafka's record times.",
        ),
    ] = "earliest",
    warm_start: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Begin a new app from what replay --save kept, and go on from its last event.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", help="Serve /metrics, /healthz and /readyz on 127.0.0.1:N."),
    ] = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Process events from Kafka. Start more workers to share the load."""
    import asyncio
    import gc
    import os
    import traceback

    from clicktide.settings import load_settings

    flags = {"broker": broker, "app": app, "kafka.topics": topic, "monitor.port": port}
    settings = load_settings(config, set, flags)
    begin = _parse_start(start)

    from clicktide.kafka.worker import run_worker
    from clicktide.monitoring import configure_logging

    configure_logging(settings.monitor.log_format)
    gc.freeze()
    status = 1
    try:
        asyncio.new_event_loop().run_until_complete(run_worker(settings, begin, warm_start))
        status = 0
    except (UserError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
    except BaseException:
        traceback.print_exc()
    # A usual exit would wait for a compiler at work, or for ever for a stuck thread of Faust's.
    os._exit(status)


def _parse_start(text: str) -> "Start":
    if text == "earliest":
        return "earliest"
    if text == "latest":
        return "latest"
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(
            f"--from takes earliest, latest or a time such as 2026-03-02T09:00Z, not {text!r}"
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
