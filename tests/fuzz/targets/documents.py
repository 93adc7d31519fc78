"""JSON files: lines, an array, and events printed over several lines."""

from tests.fuzz.targets import _logs, records

SEEDS = [
    b"\n".join(records.SEEDS[:5]),
    b"[" + b",".join(records.SEEDS[:5]) + b"]",
    b"\n".join(records.SEEDS[:5]).replace(b'{"', b'{\n  "'),
]


def run(data, folder):
    _logs.read(data, folder, "jsonl")
