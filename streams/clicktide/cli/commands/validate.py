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
    from clicktide.outputs.messages import echo_result
    from clicktide.settings import load_settings
    from clicktide.validation.report import check, lines_of

    settings = load_settings(config, set)
    with open_log(
        logs, settings.input, users=users, items=items, column=column, format=format, remarks=False
    ) as log:
        report = check(log, settings)
    echo_result(report, lines_of(report), json)
    raise typer.Exit(0 if report["valid"] else 1)
