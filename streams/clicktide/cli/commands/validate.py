import typer

from clicktide.cli.log_options import Column, Format, Items, Logs, Users, open_log
from clicktide.cli.options import Config, Json, Set


def validate(
    logs: Logs,
    json: Json = False,
    users: Users = None,
    items: Items = None,
    column: Column = None,
    format: Format = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Say how a log is understood, and what is wrong with it.

    The exit status is 1 if any record is rejected.
    """
    import msgspec

    from clicktide.outputs.messages import echo_lines
    from clicktide.settings import load_settings
    from clicktide.validation.report import check, lines_of

    settings = load_settings(config, set)
    with open_log(
        logs, settings.input, users=users, items=items, column=column, format=format, remarks=False
    ) as log:
        report = check(log, settings)
    if json:
        typer.echo(msgspec.json.encode(report))
    else:
        echo_lines(lines_of(report))
    raise typer.Exit(0 if report["valid"] else 1)
