"""Messages between stages, cut into records that fit Kafka's limit.

Several writers share an inbox, so a record says whose it is and whether more parts follow. A
message's parts are committed together and in order.
"""

from collections.abc import Iterable, Iterator

from clicktide_core.arrays.state import State

PART_BYTES = 512 * 1024
_LAST, _MORE = b".", b"+"


def split(writer: str, message: bytes) -> Iterator[bytes]:
    for start in range(0, len(message), PART_BYTES):
        stop = start + PART_BYTES
        flag = _MORE if stop < len(message) else _LAST
        yield b"".join([writer.encode(), b"\n", flag, memoryview(message)[start:stop]])


class Assembler:
    def __init__(self) -> None:
        self._unfinished: dict[str, list[bytes]] = {}

    def messages(self, records: Iterable[bytes]) -> Iterator[bytes]:
        for record in records:
            cut = record.index(b"\n")
            writer, flag = record[:cut].decode(), record[cut + 1 : cut + 2]
            self._unfinished.setdefault(writer, []).append(record[cut + 2 :])
            if flag == _LAST:
                yield b"".join(self._unfinished.pop(writer))

    def snapshot(self) -> State:
        return {writer: list(parts) for writer, parts in self._unfinished.items()}

    def restore(self, state: State) -> None:
        self._unfinished = {writer: list(parts) for writer, parts in state.items()}
