"""The input layer: records, files and frames in, `Events` out."""

from typing import TYPE_CHECKING, Any

from clicktide.errors import UserError

if TYPE_CHECKING:
    from clicktide.logs.log import Log

__all__ = ["Log", "MostlyRejectedError"]


class MostlyRejectedError(UserError):
    """Too little of a log is valid for any result to be trusted."""


def __getattr__(name: str) -> Any:
    # The settings live in this package, and reading them must not load numba or polars.
    if name == "Log":
        from clicktide.logs.log import Log

        return Log
    raise AttributeError(name)
