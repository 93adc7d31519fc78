"""Columns of lists, typed or spelled out, as one column of their entries.

A spelled list may be in brackets, and its entries in quotes, as JSON, Python and SQL write them.
Otherwise bars part it, or else semicolons, or else commas, or else spaces.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from clicktide.logs.tables import cells
from clicktide.logs.tables.cells import Column
from clicktide_core.arrays.kernels import Bools, Ints

_BRACKETED = r"(?s)^(\[.*\]|\{.*\}|\(.*\))$"
_MARKED = r"(?s)^\[.*\]$|\|"
_ENTRY = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,|;\s][^,|;]*"""
_NULLS = ("null", "NULL", "None", "nan", "NaN")  # in brackets, without quotes


def is_list(column: Column) -> bool:
    return bool(pa.types.is_nested(column.type))


def entries(column: Column, spaces: Bools | bool = True) -> tuple[Ints, Column]:
    """The row of each entry, and the entries, where every cell is a list.

    `spaces` says in which cells a space may part entries.
    """
    if is_list(column):
        return _flattened(column)
    text = cells.texts(column)
    return _parted(text, cells.present(text), spaces)


def marked_entries(column: Column, spaces: bool = True) -> tuple[Ints, Column] | None:
    """`entries`, where only a cell like `a|b` or `[a, b]` is a list. None if no cell is."""
    if is_list(column):
        return _flattened(column)
    if not (cells.is_text(column) and cells.holds_any(column, b"[|")):
        return None
    text = cells.texts(column)
    marked = cells.matches(text, _MARKED)
    return _parted(text, marked, spaces) if marked.any() else None


def _flattened(lists: Column) -> tuple[Ints, Column]:
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), sizes), lists.flatten()


def _parted(text: Column, listed: Bools, spaces: Bools | bool) -> tuple[Ints, Column]:
    text = text.cast(pa.large_string())
    bracketed = listed & (cells.holds_any(text, b"[{(") and cells.matches(text, _BRACKETED))
    if bracketed.any():
        text = cells.texts(pc.if_else(bracketed, pc.utf8_slice_codeunits(text, 1, -1), text))
    owners, parts = zip(*_groups(text, listed, bracketed, spaces), strict=True)
    rows, flat = np.concatenate(owners), pa.concat_arrays(parts)
    if np.any(rows[1:] < rows[:-1]):
        order = np.argsort(rows, kind="stable")
        rows, flat = rows[order], flat.take(order)
    return rows, flat


def _groups(
    text: Column, listed: Bools, bracketed: Bools, spaces: Bools | bool
) -> Iterator[tuple[Ints, Column]]:
    """The entries of the cells that are parted in one way, for each way."""
    left, with_spaces = cells.present(text), 0
    for mark in '"|;, ':
        if not cells.holds_any(text, b"\"'" if mark == '"' else mark.encode()):
            continue
        if mark == '"':
            chosen = bracketed & cells.matches(text, "[\"']") | cells.matches(text, '^"')
        else:
            chosen = cells.matches(text, f"[{mark}]")
        chosen &= left & listed
        if mark == " ":  # among many like `red hat|blue hat`, the cell `red hat` is one entry
            chosen &= spaces & (np.count_nonzero(chosen) >= with_spaces)
        left &= ~chosen
        owners, flat = _flattened(_split(text.filter(chosen), mark))
        owners = np.flatnonzero(chosen)[owners]
        flat = _without_nulls(cells.texts(flat), bracketed[owners])
        flat = _unquoted(flat) if mark == '"' else flat
        with_spaces += len(spaced(flat))
        yield owners, flat
    yield np.flatnonzero(left), _without_nulls(text.filter(left), bracketed[left])


def spaced(flat: Column) -> Ints:
    """The entries that have a space in them."""
    some = cells.is_text(flat) and cells.holds_any(flat, b" ")
    return np.flatnonzero(some and cells.matches(flat, " "))


def _split(text: Column, mark: str) -> Column:
    if mark == '"':
        return pl.Series(text).str.extract_all(_ENTRY).to_arrow()
    if mark == " ":
        return pc.utf8_split_whitespace(text)
    return pc.split_pattern(pc.utf8_trim(text, mark), mark)


def _without_nulls(flat: Column, bracketed: Bools) -> Column:
    return cells.emptied(flat, bracketed & cells.among(flat, _NULLS)) if bracketed.any() else flat


def _unquoted(flat: Column) -> Column:
    quoted = cells.matches(flat, r"""(?s)^(".*"|'.*')$""")
    bare = pc.if_else(quoted, pc.utf8_slice_codeunits(flat, 1, -1), flat)
    if cells.holds_any(bare, b"\\"):
        escaped = quoted & cells.matches(bare, r"\\")
        meant = pa.array(map(_unescaped, bare.filter(escaped).to_pylist()), bare.type)
        bare = pc.replace_with_mask(bare, pa.array(escaped), meant)
    return bare


def _unescaped(entry: str) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{entry}"').encode().decode())  # half a surrogate pair is no text
    return entry.replace("\\'", "'")
