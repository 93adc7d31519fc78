"""What the line formats share: lines come as a frame, and JSON records go back as one."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from clicktide.logs.faults import LINE_BITS, NOT_UTF8, TOO_LONG, Fault
from clicktide.logs.settings import MAX_RECORD_BYTES
from clicktide_core.arrays.kernels import Ints

Chunks = Iterable[tuple[Sequence[bytes], Ints]]
Converted = Iterator[tuple[pl.DataFrame, list[Fault]]]
"""Each event's `origin` and `record`, and the lines that gave none."""

WORD = r'[^\s"\\|\x00-\x1f\x{FFFD}]+'  # an id, which then needs no escaping in JSON
LINE_NUMBER = pl.col("origin") % (1 << LINE_BITS)


def matching(
    lines: Sequence[bytes], origins: Ints, pattern: str, form: str
) -> tuple[pl.DataFrame, list[Fault]]:
    """The `origin` and `text` of the lines that match, and a fault for each of the others."""
    lines = list(lines)
    texts = b"\n".join(lines).decode(errors="replace").split("\n")
    frame = pl.DataFrame({"origin": origins, "text": texts}).with_columns(
        pl.col("text").str.strip_chars()
    )
    text = pl.col("text")
    frame = frame.with_columns(
        fault=pl.when(pl.Series(list(map(len, lines))) > MAX_RECORD_BYTES)
        .then(pl.lit(TOO_LONG))
        .when(text.str.contains("\ufffd", literal=True))
        .then(pl.lit(NOT_UTF8))
        .when(~text.str.contains(pattern))
        .then(pl.lit(f"the line is not {form}"))
    )
    faults = [Fault(*row) for row in frame.select("origin", "fault").drop_nulls().rows()]
    return frame.filter(pl.col("fault").is_null()).drop("fault"), faults


def json_list(words: pl.Expr) -> pl.Expr:
    return (
        pl.when(words.list.len() > 0)
        .then('["' + words.list.join('","') + '"]')
        .otherwise(pl.lit("[]"))
    )


def json_event(kind: str, **fields: pl.Expr) -> pl.Expr:
    """`fields` are JSON already, and the null ones are left out."""
    members = [f',"{name}":' + value.cast(pl.String) for name, value in fields.items()]
    parts = [pl.lit(f'{{"type":"{kind}"'), *members, pl.lit("}")]
    return pl.concat_str(parts, ignore_nulls=True).alias("record")


def quoted(*parts: pl.Expr | str) -> pl.Expr:
    return pl.concat_str([pl.lit(p) if isinstance(p, str) else p for p in ('"', *parts, '"')])
