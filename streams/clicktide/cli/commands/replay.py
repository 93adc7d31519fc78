from pathlib import Path
from typing import Annotated

import typer

from clicktide.cli.log_options import Column, Format, Items, Logs, Users, open_log
from clicktide.cli.options import Config, Json, Set


def replay(
    logs: Logs,
    scheme: Annotated[
        str | None,
        typer.Option(metavar="a,b|all", help="The schemes to compare with emp (tensor)."),
    ] = None,
    json: Json = False,
    triplets: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the triplets, as .csv, .parquet or .jsonl."),
    ] = None,
    decisions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each scheme's first choice for every view."),
    ] = None,
    users: Users = None,
    items: Items = None,
    column: Column = None,
    format: Format = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Run the whole pipeline over history, with no broker."""
    import msgspec

    from clicktide.outputs.tables import check_outputs
    from clicktide.replay.run import run_replay
    from clicktide.replay.summary import summary_lines
    from clicktide.settings import load_settings

    settings = load_settings(config, set, {"schemes": scheme})
    check_outputs([triplets, decisions], [*logs, users, items, config])
    with open_log(
        logs,
        settings.input,
        users=users,
        items=items,
        column=column,
        format=format,
        user_names=triplets is not None,
        id_names=decisions is not None,
    ) as log:
        results = run_replay(log, settings, triplets=triplets, decisions=decisions)
    if json:
        typer.echo(msgspec.json.encode(results))
        return
    for line in summary_lines(results):
        # Titles and features come from the log, whose text must not steer the terminal.
        typer.echo("".join(c if c.isprintable() else "?" for c in line))
