"""The bytes of a snapshot, in Kafka and in files alike: packed state, in checksummed chunks.

Each chunk's checksum runs on from the one before, so that chunks which are damaged, out of order or
from another snapshot are all noticed.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from clicktide.errors import UserError
from clicktide_core.arrays.state import State, pack, unpack

VERSION = 1
CHUNK_BYTES = 512 * 1024
_MAGIC = b"CLKT"
_HEADER = struct.Struct(">4sHQI")  # magic, version, the size of the whole state, checksum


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


def write_file(path: Path, state: State) -> None:
    """The file is replaced only once the new one is whole."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.writelines(to_chunks(state))
    partial.replace(path)


def read_file(path: Path) -> State:
    with path.open("rb") as file:
        return from_chunks(iter(lambda: file.read(_HEADER.size + CHUNK_BYTES), b""), str(path))
