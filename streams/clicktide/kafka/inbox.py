"""Messages between stages, cut into records that fit Kafka's limit.

Several writers share an inbox, so a record says, after its format, whose it is and whether more
parts follow. A message's parts are committed together and in order. They are compressed here,
since aiokafka would copy them several times first.
"""

from collections.abc import Iterable, Iterator

from cramjam import lz4

from clicktide.errors import UserError
from clicktide_core.arrays.state import State
from clicktide_core.stream.messages import FORMAT

PART_BYTES = 512 * 1024
_PREFIX = f"{FORMAT} ".encode()
_LAST, _MORE = b".", b"+"


def split(writer: str, message: bytes) -> Iterator[bytes]:
    for start in range(0, len(message), PART_BYTES):
        stop = start + PART_BYTES
        flag = _MORE if stop < len(message) else _LAST
        part = lz4.compress_block(memoryview(message)[start:stop], mode="fast", acceleration=4)
        yield b"".join([_PREFIX, writer.encode(), b"\n", flag, memoryview(part)])


class Assembler:
    def __init__(self) -> None:
        self._unfinished: dict[str, list[bytes | memoryview]] = {}

    def messages(self, records: Iterable[bytes]) -> Iterator[bytes]:
        for record in records:
            if not record.startswith(_PREFIX):
                raise UserError(
                    f"an internal topic holds a record that is not in format {FORMAT}: it is from "
                    "another program, or from a version of Clicktide that this one cannot work with"
                )
            cut = record.index(b"\n")
            writer, flag = record[len(_PREFIX) : cut].decode(), record[cut + 1 : cut + 2]
            part = lz4.decompress_block(memoryview(record)[cut + 2 :])
            self._unfinished.setdefault(writer, []).append(memoryview(part))
            if flag == _LAST:
                yield b"".join(self._unfinished.pop(writer))

    def snapshot(self) -> State:
        return {writer: list(map(bytes, parts)) for writer, parts in self._unfinished.items()}

    def restore(self, state: State) -> None:
        self._unfinished = {writer: list(parts) for writer, parts in state.items()}
