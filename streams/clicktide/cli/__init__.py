"""The command line. Each module of `commands` is one command, named after it.

Command modules import their heavy dependencies inside the command, so that `--help` is instant.
"""

import gc
import importlib
import os
import pkgutil
import sys

import typer

from clicktide.cli import commands
from clicktide.errors import UserError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Streaming CTR estimates, audience segments and click models on Kafka.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        app.command()(getattr(module, found.name))
    return app


def main() -> None:
    # Imports and fetches make a great many objects, and few cycles.
    gc.set_threshold(200_000)
    # The matrices are small, and idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_app()(prog_name="clicktide")
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        gc.freeze()  # or the exit would first search everything for cycles
