"""Keys: the 64-bit hashes that stand for every id and name.

Keys route events and are stored in snapshots, so these functions must never change. They are
signed because numba turns a mix of signed and unsigned integers into floats. 0 means "none".
"""

import numpy as np

from clicktide_core.arrays.kernels import Bytes, Ints, inlined, kernel, loop

NONE = 0


@inlined
def _scramble(value: np.uint64) -> int:
    """The SplitMix64 finaliser, kept away from NONE."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    key = int(np.int64(value ^ (value >> np.uint64(31))))
    return key if key != NONE else 1


@inlined
def mix(first: int, second: int) -> int:
    """The key of an ordered pair of integers."""
    return _scramble(np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second))


@kernel
def mix_all(first: Ints, second: Ints) -> Ints:
    """The key of each pair, or NONE where `first` is NONE."""
    keys = np.empty(len(first), np.int64)
    for i in range(len(first)):
        keys[i] = mix(first[i], second[i]) if first[i] != NONE else NONE
    return keys


@loop
def hash_span(text: Bytes, start: int, stop: int) -> int:
    """The key of some UTF-8 text (FNV-1a, scrambled), or NONE if it is empty."""
    if start == stop:
        return NONE
    value = np.uint64(0xCBF29CE484222325)
    for at in range(start, stop):
        value = (value ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
    return _scramble(value)


@kernel
def hash_spans(text: Bytes, starts: Ints, stops: Ints) -> Ints:
    keys = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        keys[i] = hash_span(text, starts[i], stops[i])
    return keys


def key_of(name: str) -> int:
    text = np.frombuffer(bytearray(name, "utf-8"), np.uint8)
    return hash_span(text, 0, len(text))
