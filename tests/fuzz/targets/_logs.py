"""Reading a whole log, with the checks that hold for any input."""

import zlib
from unittest import mock

import numpy as np

from clicktide.logs import Log
from clicktide.logs.decode import Decoder
from clicktide.logs.encode import encode
from clicktide.logs.files import sources
from clicktide.logs.settings import InputSettings
from clicktide.logs.times import wall_clock


def read(data, folder, format):
    """Events come in order, and each is one that a worker would accept."""
    (path := folder / "log").write_bytes(data)
    log = Log(path, InputSettings(format=format), user_names=True, id_names=True)
    in_pieces = zlib.crc32(data) % 4 == 0 and len(data) < 2_000
    latest = 0
    with mock.patch.object(sources, "CHUNK_BYTES", 150 if in_pieces else sources.CHUNK_BYTES):
        for events in log.batches(fail_early=False):
            assert (np.diff(events.rows["ts"], prepend=latest) >= 0).all()
            latest, records = events.rows["ts"][-1], encode(events)
            again = Decoder(InputSettings()).decode(records, np.arange(len(records)), wall_clock())
            assert not again.faults, again.faults
