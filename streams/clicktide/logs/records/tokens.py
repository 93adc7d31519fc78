"""Kernels that step through JSON. They check no syntax: msgspec has passed every record."""

from typing import Any

import numba
import numpy as np

from clicktide_core.arrays.kernels import Bytes, inlined, loop

QUOTE, BACKSLASH, COMMA, MINUS, POINT, ZERO = b'"\\,-.0'
LIST, END_LIST, OBJECT, END_OBJECT, NULL, TRUE, FALSE = b"[]{}ntf"
SCRATCH = 64  # bytes at the start of the buffer, for `number` to write in
_POWERS = np.array([float(10**n) for n in range(23)])  # those that a float holds exactly
_ESCAPES = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_strtod: Any = numba.types.ExternalFunction("strtod", numba.float64(numba.uintp, numba.uintp))


@inlined
def byte(data: Bytes, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))  # unsigned, or numba allows for negative indexes


@inlined
def is_digit(value: int) -> bool:
    return ZERO <= value <= ZERO + 9


@inlined
def past_space(data: Bytes, at: int) -> int:
    while byte(data, at) <= 32:
        at += 1
    return at


@inlined
def next_token(data: Bytes, at: int) -> int:
    """From the end of a key or value, the start of the next, or else the closing bracket."""
    at = past_space(data, at)
    return at if byte(data, at) | 32 == END_OBJECT else past_space(data, at + 1)


@inlined
def _plain_end(data: Bytes, at: int) -> int:
    while byte(data, at) != QUOTE and byte(data, at) != BACKSLASH:
        at += 1
    return at


@inlined
def value_end(data: Bytes, at: int) -> int:
    depth, start = 0, at
    while depth or at == start:
        head = byte(data, at)
        at += 1
        if head == QUOTE:
            at = _plain_end(data, at)
            while byte(data, at) == BACKSLASH:
                at = _plain_end(data, at + 2)
            at += 1
        elif head | 32 == OBJECT:  # the two kinds of bracket differ in one bit
            depth += 1
        elif head | 32 == END_OBJECT:
            depth -= 1
        elif depth == 0:
            while byte(data, at) > COMMA and byte(data, at) | 32 != END_OBJECT:
                at += 2 if byte(data, at + 1) == 43 else 1  # the + of an exponent
    return at


@inlined
def _hex(data: Bytes, at: int) -> int:
    value = 0
    for digit in range(at, at + 4):
        value = value * 16 + (byte(data, digit) & 15) + 9 * (byte(data, digit) >> 6)
    return value


@loop
def _unescape(data: Bytes, at: int) -> tuple[int, int]:
    """Rewrite the rest of a string in place. Returns its new stop, and where its quote was."""
    to = at
    while byte(data, at) != QUOTE:
        if byte(data, at) != BACKSLASH:
            data[to] = data[at]
            to, at = to + 1, at + 1
        elif byte(data, at + 1) != 117:  # u
            data[to] = _ESCAPES[byte(data, at + 1)]
            to, at = to + 1, at + 2
        else:
            code, at = _hex(data, at + 2), at + 6
            if 0xD800 <= code < 0xDC00:
                code, at = 0x10000 + ((code & 0x3FF) << 10) + (_hex(data, at + 2) & 0x3FF), at + 6
            more = int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
            data[to] = (0xFF80 >> more | code >> 6 * more) if more else code
            for place in range(1, more + 1):
                data[to + place] = 0x80 | (code >> 6 * (more - place) & 0x3F)
            to += more + 1
    return to, at


@inlined
def word(data: Bytes, at: int) -> tuple[int, int, int]:
    """The start and stop of a string's or integer's text, and its end. Else the stop is 0."""
    if byte(data, at) == QUOTE:
        stop = quote = _plain_end(data, at + 1)
        if byte(data, stop) == BACKSLASH:
            stop, quote = _unescape(data, stop)
        return at + 1, stop, quote + 1
    stop = at + (byte(data, at) == MINUS)
    while is_digit(byte(data, stop)):
        stop += 1
    whole = stop > at and byte(data, stop) != POINT and byte(data, stop) | 32 != 101  # e
    return (
        at,
        stop if whole and (byte(data, at) != MINUS or byte(data, at + 1) != ZERO) else 0,
        stop,
    )


@loop
def number(data: Bytes, at: int) -> float:
    """The number at `at`, or NaN if there is none, or it is very long or too large."""
    sign = -1.0 if byte(data, at) == MINUS else 1.0
    at += sign < 0
    digits = mantissa = exponent = decimals = 0
    while is_digit(byte(data, at)) or byte(data, at) == POINT:
        if byte(data, at) == POINT:
            decimals = 1
        else:
            data[digits & 31] = data[at]
            mantissa = mantissa * 10 + byte(data, at) - ZERO
            digits, exponent = digits + 1, exponent - decimals
        at += 1
    if digits == 0 or digits > 32:
        return np.nan
    if byte(data, at) | 32 == 101:  # e
        way, power = -1 if byte(data, at + 1) == MINUS else 1, 0
        at += 1 if is_digit(byte(data, at + 1)) else 2
        while is_digit(byte(data, at)):
            power, at = min(power * 10 + byte(data, at) - ZERO, 900), at + 1
        exponent += way * power
    if digits <= 15 and abs(exponent) < len(_POWERS):  # one exact step, so it rounds correctly
        power = abs(exponent)
        return float(
            sign * (mantissa * _POWERS[power] if exponent >= 0 else mantissa / _POWERS[power])
        )
    # C reads the rest. Written without a point, they mean the same in every locale.
    data[digits], data[digits + 1], data[digits + 5] = 101, MINUS if exponent < 0 else 43, 0
    for place, unit in enumerate((100, 10, 1)):
        data[digits + 2 + place] = ZERO + abs(exponent) // unit % 10
    value: float = _strtod(data.ctypes.data, np.uintp(0))
    return sign * value if value < np.inf else np.nan
