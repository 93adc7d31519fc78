"""The options of commands that read logs, and how those commands open them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clicktide.errors import UserError
from clicktide.logs.settings import FORMATS, InputSettings

if TYPE_CHECKING:
    from clicktide.logs import Log

FAULTS_SHOWN = 10
COLUMNS_SHOWN = 12

Logs = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG...",
        help="JSON Lines, CSV, TSV or Parquet: files, folders, patterns, or - for standard input.",
    ),
]
Users = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of users' features.")]
Items = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of items' features.")]
Column = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=COLUMN",
        help="Map a column or path, such as items=shown_ids.",
    ),
]
Format = Annotated[
    str | None,
    typer.Option(metavar="|".join(FORMATS), help="The logs' format, if it is not recognised."),
]


@contextmanager
def open_log(
    paths: Sequence[Path],
    settings: InputSettings,
    *,
    users: Path | None = None,
    items: Path | None = None,
    column: Sequence[str] | None = None,
    format: str | None = None,
    user_names: bool = False,
    id_names: bool = False,
    remarks: bool = True,
) -> Iterator["Log"]:
    """A log with a progress bar on a terminal. Afterwards, says what was not used."""
    from rich.console import Console
    from rich.progress import Progress

    from clicktide.logs import Log
    from clicktide.outputs.messages import echo_lines

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("Reading", total=1)
    log = Log(
        paths,
        _with_flags(settings, column or (), format),
        users=users,
        items=items,
        user_names=user_names,
        id_names=id_names,
        progress=lambda stage, share: bar.update(task, description=stage, completed=share),
    )
    if console.is_terminal:
        bar.start()
    try:
        yield log
    finally:
        if console.is_terminal:
            bar.stop()
    if remarks:
        echo_lines(_remarks(log), err=True)


def _with_flags(
    settings: InputSettings, mappings: Sequence[str], format: str | None
) -> InputSettings:
    columns = dict(settings.columns)
    for mapping in mappings:
        role, equals, name = mapping.partition("=")
        if not equals:
            raise UserError(f"--column takes FIELD=COLUMN, not {mapping!r}")
        columns[role.strip().lower()] = name.strip()
    try:
        return replace(settings, columns=columns, format=(format or "").lower() or settings.format)
    except ValueError as error:
        raise UserError(str(error)) from None


def _remarks(log: "Log") -> Iterator[str]:
    if unused := [name or "(unnamed)" for name in log.unused_columns]:
        more = f" and {len(unused) - COLUMNS_SHOWN} more" if len(unused) > COLUMNS_SHOWN else ""
        yield f"Unused columns: {', '.join(unused[:COLUMNS_SHOWN])}{more}"
    if log.not_found:
        yield f"Named in the settings, but not in the log: {', '.join(log.not_found)}"
    if log.account.skipped:
        yield f"Records ignored, as the settings say: {log.account.skipped:,}"
    for fault in log.faults[:FAULTS_SHOWN]:
        yield f"Rejected {log.where(fault.origin)}: {fault.reason}"
    if log.rejected > FAULTS_SHOWN:
        yield f"Rejected {log.rejected - FAULTS_SHOWN:,} more."
