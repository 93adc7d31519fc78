from tests.fuzz.targets import _logs

SEEDS = [
    b"1241160900 12 1 |user 2:0.08 3:0.01 1:1.0 |11 2:0.3 1:1.0 |12 2:1e-3 1:1.0\n" * 3,
    b"1317513291 id-5 0 |user 1 9 11 |id-4 |id-5\n1317513292 id-4 1 |user 1 |id-4\n" * 2,
]


def run(data, folder):
    _logs.read(data, folder, "yahoo")
