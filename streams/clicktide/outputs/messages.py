"""What several commands, and their Python forms, tell the user in the same way."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
import typer

from clicktide.logs.words import printable

if TYPE_CHECKING:
    from clicktide.logs import Log


def echo_lines(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines that may hold users' text."""
    for line in lines:
        typer.echo(printable(line), err=err)


def echo_result(result: object, lines: Iterable[str], json: bool) -> None:
    """A command's whole standard output: its result as JSON, or else in words."""
    if json:
        typer.echo(msgspec.json.encode(result))
    else:
        echo_lines(lines)


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def count_lines(counts: Mapping[str, int]) -> Iterator[str]:
    for name, count in counts.items():
        yield f"{name.replace('_', ' '):<18}{count:>14,}"


def warn_of_rejected(log: "Log", stacklevel: int) -> None:
    """After `log` has been read. `stacklevel` is what the caller would give to `warnings.warn`."""
    for fault in log.faults[:1]:
        first = f"{log.where(fault.origin)}: {fault.reason}"
        warnings.warn(f"Rejected {log.rejected:,} in all, first {first}", stacklevel=stacklevel + 1)
