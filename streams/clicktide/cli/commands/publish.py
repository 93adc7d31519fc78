from typing import Annotated

import typer

from clicktide.cli.log_options import Column, Format, Items, Logs, Users, open_log
from clicktide.cli.options import App, Broker, Config, Json, Set
from clicktide.errors import UserError


def publish(
    logs: Logs,
    broker: Broker = None,
    app: App = None,
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="The topic to write to (the app's input).")
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(metavar="X", help="Send at X times the log's own pace, not all at once."),
    ] = None,
    users: Users = None,
    items: Items = None,
    column: Column = None,
    format: Format = None,
    json: Json = False,
    config: Config = None,
    set: Set = None,
) -> None:
    """Send history into Kafka, in time order and with its own timestamps."""
    from clicktide.kafka.cluster import Cluster, with_cluster
    from clicktide.kafka.publish import prepare_topic, publish
    from clicktide.outputs.messages import echo_result
    from clicktide.settings import load_settings

    flags = {"broker": broker, "app": app, "kafka.topics": [topic] if topic else None}
    settings = load_settings(config, set, flags)
    if speed is not None and not 0 < speed < float("inf"):
        raise UserError("--speed must be a number above 0")
    oversized: list[int] = []

    async def send(cluster: Cluster) -> tuple[str, int]:
        with open_log(
            logs, settings.input, users=users, items=items, column=column, format=format
        ) as log:
            target = await prepare_topic(cluster)
            return target, await publish(
                cluster,
                target,
                log.records(),
                speed=speed,
                on_oversized=lambda value: oversized.append(len(value)),
            )

    target, sent = with_cluster(settings, send)
    result = {"topic": target, "records": sent, "too_large": len(oversized)}
    echo_result(result, [f"Sent {sent:,} records to {target}."], json)
    if oversized:
        raise UserError(f"{len(oversized):,} records were over Kafka's limit of 1 MB, and not sent")
