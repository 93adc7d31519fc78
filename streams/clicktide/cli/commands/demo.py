from typing import Annotated

import typer

from clicktide.cli.options import Config, Set


def demo(
    port: Annotated[int | None, typer.Option(metavar="N", help="The port (8080).")] = None,
    broker: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Go through this Kafka, with a worker of its own."),
    ] = None,
    app: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="With --broker, a new app whose topics are kept. Otherwise they go at the end.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another audience.")] = 1,
    config: Config = None,
    set: Set = None,
) -> None:
    """Serve a simulated front page, and watch it on the dashboard."""
    from clicktide.settings import load_settings

    changes = ["alerts.deviations=2", *(set or ())]  # readier to alert than a real site should be
    settings = load_settings(config, changes, {"broker": broker, "app": app, "serve.port": port})

    from clicktide.demo.run import run_demo
    from clicktide.monitoring import configure_logging

    configure_logging(settings.monitor.log_format)
    worker_flags = [f"--set={change}" for change in changes]
    run_demo(settings, seed, app, worker_flags + ([f"--config={config}"] if config else []))
