"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="Read settings from a file.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a setting, such as lateness=2h."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Broker = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The Kafka broker.")]
App = Annotated[
    str | None, typer.Option(metavar="NAME", help="The prefix of topics and groups (clicktide).")
]
