from typing import Annotated

import typer

from clicktide.cli.options import Config, Set


def demo(
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop after this long, not at Ctrl-C.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed gives another audience.")] = 0,
    config: Config = None,
    set: Set = None,
) -> None:
    """Watch segments emerge on a simulated front page."""
    from clicktide.demo import run_demo
    from clicktide.settings import load_settings

    run_demo(load_settings(config, set), seed, seconds)
