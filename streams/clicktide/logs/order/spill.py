"""Batches that wait on disk."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np

from clicktide.errors import UserError
from clicktide_core.arrays.kernels import Array, Ints
from clicktide_core.arrays.names import NameBook, Names
from clicktide_core.events import Events


def _arrays(events: Events) -> list[Array]:
    names = events.names
    return [
        events.rows,
        events.links,
        events.pool,
        events.features,
        names.keys,
        names.offsets,
        names.text,
    ]


def size_of(events: Events) -> int:
    return sum(array.nbytes for array in _arrays(events))


def standalone(block: Events, names: NameBook, *more_keys: Ints) -> Events:
    """A copy with only its own lists and names."""
    copy = Events.concat([replace(block, names=Names())])
    return replace(copy, names=names.select(np.concatenate([copy.keys(), *more_keys])))


class Spill:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def write(self, events: Events) -> Callable[[], Events]:
        """Returns what reads them back."""
        arrays = _arrays(events)
        try:
            # The file has no name, so it goes with the process however that ends.
            file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            start = file.seek(0, os.SEEK_END)
            for array in arrays:
                file.write(array.view(np.uint8).data)
            file.flush()
        except OSError as error:
            raise UserError(
                f"cannot sort the log in {tempfile.gettempdir()}: {error.strerror};"
                " set TMPDIR to a folder with more room"
            ) from None
        return partial(_read, file, start, [(len(array), array.dtype) for array in arrays])


def _read(file: Any, start: int, shapes: list[tuple[int, Any]]) -> Events:
    file.seek(start)
    arrays = [np.empty(*shape) for shape in shapes]
    for array in arrays:
        file.readinto(array.view(np.uint8))
    rows, links, pool, features, *names = arrays
    return Events(rows, links, pool, features, Names(*names))
