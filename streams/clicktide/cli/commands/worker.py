from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from clicktide.cli.options import App, Broker, Config, Set
from clicktide.errors import UserError

if TYPE_CHECKING:
    from clicktide.kafka.stages.intake import Start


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
    config: Config = None,
    set: Set = None,
) -> None:
    """Process events from Kafka. Start more workers to share the load."""
    import asyncio
    import gc
    import logging

    from clicktide.settings import load_settings

    settings = load_settings(config, set, {"broker": broker, "app": app, "kafka.topics": topic})
    begin = _parse_start(start)

    from clicktide.kafka.worker import run_worker

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.ERROR)
    logging.getLogger("clicktide").setLevel(logging.INFO)
    logging.getLogger("clicktide.kafka.transport").setLevel(logging.ERROR)  # Faust logs there
    # It logs every retry. What it cannot put right reaches the worker as an error.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    # A fetch makes tens of thousands of objects that live for a moment and hold no cycles.
    gc.freeze()
    gc.set_threshold(200_000)
    asyncio.run(run_worker(settings, begin))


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
