"""What a file is, from its first bytes and its name."""

import re
from pathlib import Path

from clicktide.errors import UserError
from clicktide.logs.faults import NOT_UTF8
from clicktide.logs.files.delimited import DELIMITERS
from clicktide.logs.formats import FORMATS

_CODECS = {rb"\x1f\x8b": "gzip", rb"\x28\xb5\x2f\xfd|.\x2a\x4d\x18": "zstd", rb"BZh\d1AY": "bz2"}
_SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **{".csv": "csv", ".tsv": "tsv"},
}
_FOREIGN = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip file; save it as CSV, or unzip it",
    rb"(?s).{257}ustar[ \x00]": "a tar archive; unpack it",
    rb"\xfd7zXZ|7z\xbc\xaf|\x04\x22\x4d\x18": "compressed, but not with gzip, zstd or bzip2",
    rb"Obj\x01|ORC[^ -~]|ARROW1": "Avro, ORC or Arrow; convert it to Parquet",
}
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"[^"]')


def codec_of(start: bytes) -> str | None:
    return next((codec for form, codec in _CODECS.items() if re.match(form, start)), None)


def refuse_foreign(name: str, start: bytes) -> None:
    for form, what in _FOREIGN.items():
        if re.match(form, start):
            raise UserError(f"{name} is {what}")


def text_format(name: str, head: bytes) -> str:
    """Several lines are looked at, since the first may be a title or cut short."""
    lines = head.splitlines()[:5]
    for format, each in FORMATS.items():
        if any(map(each.LINE.match, lines)):
            return format
    if any(map(_JSON.match, [head, *lines])):
        return "jsonl"
    if b"\0" in head[:4]:
        raise UserError(f"cannot read {name}: {NOT_UTF8}")
    for suffix in Path(name.lower()).suffixes[::-1]:
        if suffix in _SUFFIXES:
            return _SUFFIXES[suffix]
    if any(delimiter.encode() in head for delimiter in DELIMITERS):
        return "csv"
    if not head.strip():
        raise UserError(f"{name} is empty")
    raise UserError(f"cannot tell the format of {name} from its content; give --format")
