from tests.fuzz.targets import _logs

SEEDS = [
    b"7\t0\tQ\t40\t2\ta\tb\tc\n7\t12\tC\tc\n7\t50\tQ\t41\t2\tc\td\n7\t55\tC\tb\n"
    b"8\t0\tQ\t40\t3\t1\t2\n8\t9\tC\t2\n9\t0\tQ\t1\t1\t1\n"
]


def run(data, folder):
    _logs.read(data, folder, "yandex")
