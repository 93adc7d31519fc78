"""What several commands, and their Python forms, tell the user in the same way."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from clicktide.logs.words import printable

if TYPE_CHECKING:
    from clicktide.logs import Log


def echo_lines(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines that may hold users' text."""
    for line in lines:
        typer.echo(printable(line), err=err)


def warn_of_rejected(log: "Log", stacklevel: int) -> None:
    """After `log` has been read. `stacklevel` is what the caller would give to `warnings.warn`."""
    for fault in log.faults[:1]:
        first = f"{log.where(fault.origin)}: {fault.reason}"
        warnings.warn(f"Rejected {log.rejected:,} in all, first {first}", stacklevel=stacklevel + 1)
