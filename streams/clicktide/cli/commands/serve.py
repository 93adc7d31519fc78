from pathlib import Path
from typing import Annotated

import typer

from clicktide.cli.options import App, Broker, Config, Set
from clicktide.errors import UserError


def serve(
    broker: Broker = None,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Answer from a model of replay --save.")
    ] = None,
    app: App = None,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Where to listen (127.0.0.1). Any but loopback needs CLICKTIDE_SERVE_TOKEN.",
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(metavar="N", help="The port (8080).")] = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Serve the ranking API and the dashboard, from Kafka or from a saved model."""
    from clicktide.settings import load_settings

    flags = {"broker": broker, "app": app, "serve.host": host, "serve.port": port}
    settings = load_settings(config, set, flags)
    if (model and broker) or not (model or settings.broker):
        raise UserError("give either --broker HOST:PORT or --model DIR")

    from clicktide.dashboard import add_dashboard
    from clicktide.monitoring import configure_logging
    from clicktide.serve.app import make_app, run_app
    from clicktide.serve.backend import SavedBackend
    from clicktide.serve.guards import check_exposure
    from clicktide.serve.replica import KafkaBackend

    check_exposure(settings.serve)
    configure_logging(settings.monitor.log_format)
    server = make_app(settings, SavedBackend(model) if model else KafkaBackend(settings))
    add_dashboard(server)
    run_app(server, settings)
