"""A JSON array of events, or events printed over several lines, as one record for each."""

import json
import re
from collections.abc import Callable, Iterator

from clicktide.logs.settings import MAX_RECORD_BYTES

STARTS = re.compile(rb"\s*(\[\s*(\{|\]\s*$)|\{[ \t\r]*\n\s*\")")
_BETWEEN = re.compile(r"(\xef\xbb\xbf)?[\s,\[\]]*")
_parse = json.JSONDecoder(parse_int=str).raw_decode


class BrokenDocumentError(Exception):
    pass


def records(read: Callable[[int], bytes], size: int) -> Iterator[tuple[list[bytes], list[int]]]:
    """Records, with the line on which each starts."""
    text, line, more = "", 1, b" "
    while more:
        more = read(size)
        text += more.decode("latin-1")  # a byte for a byte: only the structure matters here
        found, lines, at = [], [], 0
        while True:
            start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
            line, at = line + text.count("\n", at, start), start
            if start == len(text):
                break
            try:
                at = _parse(text, start)[1]
            except (ValueError, RecursionError):
                if more and len(text) - start <= MAX_RECORD_BYTES:
                    break
                raise BrokenDocumentError(
                    f"the value on line {line} is not JSON, or is over {MAX_RECORD_BYTES:,} bytes"
                ) from None
            found.append(text[start:at].encode("latin-1"))
            lines.append(line)
            line += text.count("\n", start, at)
        text = text[at:]
        yield found, lines
