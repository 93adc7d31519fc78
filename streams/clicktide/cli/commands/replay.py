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
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report, as one HTML file.")
    ] = None,
    triplets: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the triplets, as .csv, .parquet or .jsonl."),
    ] = None,
    decisions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each scheme's first choice for every view."),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the state, to resume, serve or warm-start from."),
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Go on from a saved state.")
    ] = None,
    users: Users = None,
    items: Items = None,
    column: Column = None,
    format: Format = None,
    config: Config = None,
    set: Set = None,
) -> None:
    """Run the whole pipeline over history, with no broker.

    It says whether segments would have earned more clicks than the most popular item, and who
    those segments are.
    """
    from clicktide.history.replay import Files, run_replay
    from clicktide.history.summary import late_lines, summary_lines
    from clicktide.outputs.messages import echo_lines, echo_result
    from clicktide.settings import load_settings

    settings = load_settings(config, set, {"schemes": scheme})
    files = Files(triplets, decisions, report, save, resume)
    with open_log(
        logs,
        settings.input,
        users=users,
        items=items,
        column=column,
        format=format,
        **files.names_needed,
    ) as log:
        files.check([*log.files, config])
        results = run_replay(log, settings, files).results
    echo_lines(late_lines(results), err=True)
    echo_result(results, summary_lines(results), json)
