import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from clicktide.errors import UserError
from clicktide_core.simulation.world import WORLDS


def simulate(
    out: Annotated[
        Path, typer.Argument(help="A .parquet, .jsonl, .csv or .tsv file; text may add .gz.")
    ],
    world: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(WORLDS)}.")] = "default",
    views: Annotated[int, typer.Option(help="How many views.")] = WORLDS["default"].views,
    users: Annotated[int | None, typer.Option(help="Who might visit (views / 8).")] = None,
    days: Annotated[float | None, typer.Option(help="How long the log lasts (3).")] = None,
    ctr: Annotated[float | None, typer.Option(help="Of a story picked at random (0.04).")] = None,
    pool: Annotated[int | None, typer.Option(help="Live stories (20).")] = None,
    pages: Annotated[
        float | None, typer.Option(help="The share of views that show several items (0.1).")
    ] = None,
    random_share: Annotated[
        float | None, typer.Option(help="The share of users who get stories at random (1).")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same log.")] = 0,
) -> None:
    """Write a synthetic log.

    JSON Lines holds every event. A table has a row for each item shown, and its features go
    beside it: day.csv comes with day-users.csv and day-items.csv, for --users and --items.
    """
    from rich.console import Console
    from rich.progress import Progress

    from clicktide.simulation.files import write_log
    from clicktide_core.simulation.simulator import Simulator

    if world not in WORLDS:
        raise UserError(f"there is no world {world!r}; choose from {', '.join(WORLDS)}")
    given: dict[str, Any] = {"views": views, "users": users, "days": days, "ctr": ctr}
    given |= {"pool": pool, "pages": pages, "random_share": random_share}
    try:
        chosen = replace(WORLDS[world], **{k: v for k, v in given.items() if v is not None})
    except ValueError as error:
        raise UserError(str(error)) from None

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Simulating", total=views)
        written = write_log(Simulator(chosen, seed), out, lambda done: bar.advance(task, done))
    typer.echo(f"Wrote {views:,} views and {written.clicks:,} clicks. To replay them:")
    options = [part for name, path in written.beside.items() for part in (f"--{name}", str(path))]
    typer.echo("  " + shlex.join(["clicktide", "replay", str(out), *options]))
