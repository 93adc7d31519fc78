"""The bytes of a snapshot, in Kafka and in files alike: packed state, in checksummed chunks.

Each chunk's checksum runs on from the one before, so that chunks which are damaged, out of order or
from another snapshot are all noticed.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Protocol

import msgspec

from clicktide.errors import UserError
from clicktide.outputs.files import replacing
from clicktide_core.arrays.state import State, StateMismatchError, pack, unpack
from clicktide_core.stream.settings import PipelineSettings

VERSION = 1
FILE_NAME = "state.clicktide"
CHUNK_BYTES = 512 * 1024
_MAGIC = b"CLKT"
_HEADER = struct.Struct(">4sHQI")  # magic, version, the size of the whole state, checksum


class Machine(Protocol):
    def snapshot(self) -> State: ...
    def restore(self, state: State) -> None: ...


def to_chunks(state: State) -> Iterator[bytes]:
    data = memoryview(pack(state))
    checksum = 0
    for start in range(0, len(data), CHUNK_BYTES):
        part = data[start : start + CHUNK_BYTES]
        checksum = zlib.crc32(part, checksum)
        yield _HEADER.pack(_MAGIC, VERSION, len(data), checksum) + part


def from_chunks(chunks: Iterable[bytes], name: str) -> State:
    """`name` says in an error which snapshot this is."""
    data = bytearray()
    size, checksum = None, 0
    for chunk in chunks:
        if len(chunk) < _HEADER.size or not chunk.startswith(_MAGIC):
            raise UserError(f"{name} is damaged, or is not a Clicktide snapshot")
        _, version, size, expected = _HEADER.unpack_from(chunk)
        if version != VERSION:
            raise UserError(f"{name} has format {version}, and this Clicktide reads {VERSION}")
        part = memoryview(chunk)[_HEADER.size :]
        checksum = zlib.crc32(part, checksum)
        if checksum != expected:
            raise UserError(f"{name} is damaged: a checksum does not match")
        data += part
    if len(data) != size:
        raise UserError(f"{name} is damaged: part of it is missing")
    return unpack(data)


def stage_settings(settings: PipelineSettings) -> PipelineSettings:
    """Only these are ever stored, so a snapshot holds no address and no secret."""
    own = {each.name: getattr(settings, each.name) for each in fields(PipelineSettings)}
    return PipelineSettings(**own)


def with_settings(state: State, settings: PipelineSettings) -> State:
    return {**state, "made_under": msgspec.to_builtins(stage_settings(settings))}


def settings_of(state: State) -> PipelineSettings:
    """The settings that a saved state was made under."""
    return msgspec.convert(state["made_under"], PipelineSettings)


def restore(machine: Machine, state: State) -> None:
    try:
        machine.restore(state)
    except StateMismatchError as error:
        raise UserError(f"{error}; go back to that setting, or start afresh") from None


def save(directory: Path, state: State, settings: PipelineSettings) -> None:
    """Keep a `Pipeline`'s snapshot. An earlier one is replaced only once the new one is whole."""
    directory.mkdir(parents=True, exist_ok=True)
    with replacing(directory / FILE_NAME) as file:
        file.writelines(to_chunks(with_settings(state, settings)))
        file.flush()
        os.fsync(file.fileno())


def load(directory: Path) -> State:
    path = directory / FILE_NAME
    if not path.is_file():
        raise UserError(f"{directory} holds no saved state; make one with replay --save DIR")
    with path.open("rb") as file:
        return from_chunks(iter(lambda: file.read(_HEADER.size + CHUNK_BYTES), b""), str(path))
