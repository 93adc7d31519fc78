"""The input layer: records, files and frames in, `Events` out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clicktide.logs.log import Log

__all__ = ["Log"]


def __getattr__(name: str) -> Any:
    # The settings live in this package, and reading them must not load numba or polars.
    if name == "Log":
        from clicktide.logs.log import Log

        return Log
    raise AttributeError(name)
