"""State as plain data, and its bytes: MessagePack with arrays in NumPy's own format, no pickle."""

import io
from typing import Any

import msgspec
import numpy as np

State = dict[str, Any]
"""Nested dicts and lists of arrays, numbers, strings and bytes: a copy, never a view."""

_ARRAY = 1
_LARGEST = 1 << 30  # bytes. MessagePack holds no value over 4 GB, so larger ones go in pieces.
_PIECES = "pieces of an array"


class StateMismatchError(ValueError):
    """Stored state does not fit the settings that it is being restored under."""


def _encode_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"cannot store a {type(value).__name__}")
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, value, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getbuffer())


def _decode_array(_code: int, data: memoryview) -> object:
    return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)


def _split(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_split, value))
    if isinstance(value, dict):
        return {name: _split(each) for name, each in value.items()}
    if isinstance(value, np.ndarray) and value.nbytes > _LARGEST:
        return {_PIECES: np.array_split(value, value.nbytes // _LARGEST + 1)}
    if isinstance(value, bytes) and len(value) > _LARGEST:
        whole = memoryview(value)
        return {_PIECES: [whole[at : at + _LARGEST] for at in range(0, len(whole), _LARGEST)]}
    return value


def _joined(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_joined, value))
    if not isinstance(value, dict):
        return value
    if _PIECES not in value:
        return {name: _joined(each) for name, each in value.items()}
    pieces = value[_PIECES]
    if isinstance(pieces[0], bytes):
        return b"".join(pieces)
    return np.concatenate(pieces, dtype=pieces[0].dtype)


def pack(state: State) -> bytes:
    return msgspec.msgpack.encode(_split(state), enc_hook=_encode_numpy)


def unpack(data: bytes | bytearray | memoryview) -> State:
    state: State = _joined(msgspec.msgpack.decode(data, ext_hook=_decode_array))
    return state
