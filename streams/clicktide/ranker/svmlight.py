"""Reading SVMlight files: `LABEL qid:QUERY 1:0.3 2:1.5 # COMMENT`.

The comment names the item: `ITEM`, LETOR's `docid = ITEM`, or percent-encoded fields such as
`item=a%20b query=red%20shoes match=broad`. A `query=` field is the query's text in the log; without
one, the qid is. scikit-learn's reader is no help here: it drops comments and wants numeric qids.
"""

import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from clicktide.errors import UserError
from clicktide.logs.words import respelled
from clicktide_core.arrays.kernels import Bools
from clicktide_core.arrays.names import Names
from clicktide_core.ndcg import MAX_LABEL
from clicktide_core.ranker.documents import FEATURE_LIMIT, Documents, Sparse

MAX_LINE = 1 << 24  # characters
MAX_VALUE = 1e100  # its square must be finite
_CHUNK = 1 << 22
_LINE = re.compile(r"(\S+)\s+qid:(\S+)([^#]*)#?(.*)", re.DOTALL)
_DOCID = re.compile(r"docid\s*=\s*(\S*)")
_FIELD = re.compile(r"(?:^|\s)([\w.-]+)=")


class _Line(NamedTuple):
    number: int
    label: float
    qid: str
    features: str
    fields: dict[str, str]


@dataclass(frozen=True)
class FeatureFile:
    documents: Documents
    lines: pl.DataFrame  # qid, query, item, `named` by a query=, and other fields as JSON `context`

    def __getitem__(self, rows: Bools) -> "FeatureFile":
        return FeatureFile(self.documents[rows], self.lines.filter(rows))

    def context(self) -> Iterator[tuple[str, str, int]]:
        """The comments' other fields, each with its value and row."""
        for row, text in enumerate(self.lines["context"]):
            for field, value in json.loads(text or "{}").items():
                yield field, value, row

    def rows_of(self, other: "FeatureFile") -> Bools:
        """The rows whose query is one of the other file's.

        Two files may number their queries apart, so a qid counts only where one has no `query=`.
        """
        unnamed = other.lines.filter(~pl.col("named"))["qid"]
        shared = (
            pl.col("query").is_in(other.lines["query"].implode())
            | pl.col("qid").is_in(unnamed.implode())
            | (~pl.col("named") & pl.col("qid").is_in(other.lines["qid"].implode()))
        )
        return self.lines.select(shared.any().over("query")).to_series().to_numpy()


def read_features(path: Path | str, not_judged: float = -1) -> FeatureFile:
    """Read a file, plain or compressed. The first malformed line raises a `UserError`."""
    blocks, frames = [], []
    for chunk in _chunks(Path(path), not_judged):
        blocks.append(_features(chunk, path))
        columns = {
            "label": [line.label for line in chunk],
            "qid": [respelled(line.qid) for line in chunk],
            "query": [respelled(line.fields.pop("query", "")) or None for line in chunk],
            "item": [line.fields.pop("item", "") for line in chunk],
            "context": [json.dumps(line.fields) if line.fields else None for line in chunk],
        }
        frames.append(
            pl.DataFrame(columns, schema_overrides={"query": pl.String, "context": pl.String})
        )
    if not frames:
        raise UserError(f"{path} has no feature lines")
    # It is enough for one line of a qid to give the query's text.
    text = pl.col("query").forward_fill().backward_fill().over("qid")
    lines = pl.concat(frames).with_columns(
        named=text.is_not_null(), query=text.fill_null(pl.col("qid"))
    )
    documents = Documents(
        Names.from_strings(lines["query"].to_list())[0],
        Names.from_strings(lines["item"].to_list())[0],
        lines["label"].to_numpy(writable=True),
        vstack(blocks, format="csr"),
    )
    return FeatureFile(documents, lines.drop("label"))


def _chunks(path: Path, not_judged: float) -> Iterator[list[_Line]]:
    chunk: list[_Line] = []
    size = 0
    for number, text in enumerate(_texts(path), 1):
        try:
            if line := _parse(number, text, not_judged):
                chunk.append(line)
        except ValueError as error:
            if chunk:
                yield chunk  # an earlier line may have a bad feature
            raise UserError(f"{path}, line {number}: {error}") from None
        size += len(text)
        if size >= _CHUNK and chunk:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _texts(path: Path) -> Iterator[str]:
    try:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", "surrogateescape") as file:
            yield from iter(lambda: file.readline(MAX_LINE + 1), "")
    except OSError as error:
        cause = str(error).partition("\n")[0] if path.is_file() else "it is not a file"
        raise UserError(f"cannot read {path}: {cause}") from None


def _parse(number: int, text: str, not_judged: float) -> _Line | None:
    if len(text) > MAX_LINE:
        raise ValueError(f"the line is longer than {MAX_LINE:,} characters")
    text = text.strip()
    if not text or text.startswith("#"):
        return None
    try:
        text.encode()
        if not (match := _LINE.fullmatch(text)):
            raise ValueError(f"expected LABEL qid:QUERY 1:VALUE ... # ITEM, not {text[:40]!r}")
        label, qid, features, comment = match.groups()
        return _Line(number, _label(label, not_judged), qid, features, _fields(comment.strip()))
    except UnicodeError:
        raise ValueError("the text is not UTF-8") from None


def _label(text: str, not_judged: float) -> float:
    try:
        label = float(text)
    except ValueError:
        label = math.nan
    if label == not_judged:
        return math.nan
    if not 0 <= label <= MAX_LABEL:
        raise ValueError(
            f"the label is {text[:40]!r}; it must be from 0 to {MAX_LABEL}, "
            f"or {not_judged:g} for not judged (the setting ranker.not_judged)"
        )
    return label


def _fields(comment: str) -> dict[str, str]:
    _, *parts = _FIELD.split(comment)
    given = dict(zip(parts[::2], parts[1::2], strict=True))
    fields = {}
    if "item" in given or "query" in given:
        fields = {name: unquote(text.strip(), errors="strict") for name, text in given.items()}
    if docid := _DOCID.match(comment):
        fields.pop("docid", None)
        fields.setdefault("item", docid[1])
    elif "item" not in fields:
        fields["item"] = _FIELD.split(comment, maxsplit=1)[0].strip() if fields else comment
    return fields


def _features(chunk: list[_Line], path: Path | str) -> Sparse:
    texts = pl.Series([line.features for line in chunk]).str.extract_all(r"\S+")
    starts = np.concatenate([[0], np.cumsum(texts.list.len().to_numpy(), dtype=np.int64)])
    tokens = texts.explode().drop_nulls()
    number, value = tokens.str.splitn(":", 2).struct.unnest()
    numbers = number.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    values = value.cast(pl.Float64, strict=False).fill_null(math.nan).to_numpy()
    row = np.repeat(np.arange(len(chunk)), np.diff(starts))

    bad_number = (numbers < 0) | (numbers >= FEATURE_LIMIT)
    bad_value = ~(np.abs(values) <= MAX_VALUE)
    repeated = ~pl.Series(row * FEATURE_LIMIT + numbers).is_first_distinct().to_numpy()
    if (bad := bad_number | bad_value | repeated).any():
        at = int(bad.argmax())
        if bad_number[at] or value[at] is None:
            reason = f"is not NUMBER:VALUE, with a number from 0 to {FEATURE_LIMIT - 1}"
        elif bad_value[at]:
            reason = f"needs a value such as 0.5, of size at most {MAX_VALUE:g}"
        else:
            reason = "repeats a feature"
        raise UserError(f"{path}, line {chunk[row[at]].number}: {tokens[at][:40]!r} {reason}")
    features = csr_array((values, numbers, starts), shape=(len(chunk), FEATURE_LIMIT), copy=True)
    features.sort_indices()
    return features
