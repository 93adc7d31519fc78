"""The files that a command's arguments stand for."""

import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from clicktide.errors import UserError

STANDARD_INPUT = "-"
_NO_LOGS = (".md", ".toml", ".crc", ".html")  # what lies beside logs in their folders


def is_frame(given: Any) -> bool:
    modules = filter(None, map(sys.modules.get, ("polars", "pandas")))
    return any(isinstance(given, module.DataFrame) for module in modules)


def expand(given: Any, besides: Sequence[Any] = ()) -> list[Any]:
    """Files and frames. Folders and patterns give their files by name, except those `besides`."""
    if is_frame(given):
        return [given]
    if not isinstance(given, str | os.PathLike):
        return [found for each in given for found in expand(each, besides)]
    path = Path(given)
    if str(path) == STANDARD_INPUT or (path.exists() and not path.is_dir()):
        return [path]
    matches = [path] if path.is_dir() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    if not matches:
        raise UserError(f"{path} is not a file or a folder, and matches none")
    others = {Path(other).resolve() for other in besides if isinstance(other, str | os.PathLike)}
    files = {file for match in map(Path, matches) for file in _files_in(match)}
    if not (files := {file for file in files if file.resolve() not in others}):
        raise UserError(f"{path} holds no logs")
    return sorted(files)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() and path.stat().st_size else []
    return [
        file
        for file in path.rglob("*")
        if file.is_file()
        and file.stat().st_size
        and file.suffix.lower() not in _NO_LOGS
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    ]


def spool(path: Path) -> IO[bytes]:
    """A temporary copy of standard input or a pipe, since a log is read more than once."""
    copy = tempfile.NamedTemporaryFile(prefix="clicktide-")  # noqa: SIM115
    if str(path) == STANDARD_INPUT:
        shutil.copyfileobj(sys.stdin.buffer, copy)
    else:
        with path.open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
    copy.flush()
    return copy
