"""Output files: checked before any work, and replaced only by complete ones."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from clicktide.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Before any work: refuse a file that cannot be written, is an input, or is given twice."""
    taken = {_identity(path) for path in inputs if path}
    for path in filter(None, outputs):
        if _identity(path) in taken:
            raise UserError(f"{path} is already an input or an output; choose another name")
        taken.add(_identity(path))
        folder = path.resolve().parent
        if path.is_dir() or not (path.exists() or folder.is_dir()):
            raise UserError(f"cannot write {path}: it is a folder, or its folder does not exist")
        if not os.access(path if path.exists() and not path.is_file() else folder, os.W_OK):
            raise UserError(f"cannot write {path}: permission denied")


def check_folder(path: Path) -> None:
    """Before any work: refuse a folder that cannot be made or written to."""
    nearest = next(each for each in (path, *path.resolve().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"cannot write to {path}: {nearest} is a file, or is read-only")


def _identity(path: Path) -> object:
    """The same for every name of a file, where the file system ignores case too."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
