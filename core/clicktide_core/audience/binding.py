"""Calling a kernel that takes dozens of arrays, without looking at their types each time."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def bound(kernel: Function) -> Function:
    """Compile for the first call's types. Every later call must have the same: nothing checks."""
    compiled: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = cast(Any, kernel).compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)
