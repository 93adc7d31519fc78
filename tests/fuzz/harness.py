"""Seeded mutation of samples, with a limit on the CPU time of each case."""

import importlib
import itertools
import math
import random
import re
import signal
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from clicktide.errors import UserError

TARGETS = sorted(path.stem for path in (Path(__file__).parent / "targets").glob("[a-z]*.py"))
HANG = 60  # CPU seconds, which leaves room to compile a kernel
LARGEST = 200_000
TOKENS = [
    *(bytes([byte]) for byte in b"\"'\\,;|:.-+\t\n\r []{}#=\0\xff\xc3"),
    *b"null true NaN inf 0 1 -1 -0 0.0 007 1e400 1e-400 1,234 1.234,5 [] {} Q C |user".split(),
    *(b'""', b"9" * 25, b"0." + b"3" * 40, b"03/04/2026", b"13/04/26 1:02 PM", b"1772409600000"),
    *(b"\\u00e9", b"\\ud83d\\ude00", b"\\ud83d", b"\\u0000", b"\xef\xbb\xbf", b"\r\n"),
    *(text.encode() for text in ("e\u0301", "\u0663", "\u00b2", "\u2028", "\u00a0", "\u0085")),
]
_PIECES = re.compile(rb'"[^"\n]*"|[\w.]+|.', re.DOTALL)


class Hang(BaseException):
    pass


@dataclass
class Result:
    cases: int = 0
    refused: int = 0
    cpu_seconds: float = 0
    failures: dict[str, Path] = field(default_factory=dict)  # the first input of each kind


def mutate(seeds, dice):
    """Whole words and values change as well as bytes, so that much of the damage still parses."""
    pieces, others = (_PIECES.findall(dice.choice(seeds)) for _ in range(2))
    for _ in range(dice.choice((1, 1, 2, 3, 8))):
        at = dice.randrange(len(pieces) + 1)
        stop = at + dice.choice((0, 1, 1, 1, 2, 10))
        match dice.randrange(8):
            case 0:
                pieces[at:stop] = []
            case 1:
                pieces[at:stop] = [dice.randbytes(1)]
            case 2:
                pieces[at:stop] *= dice.choice((2, 3, 30, 1100))
            case 3:
                start = dice.randrange(len(others))
                pieces[at:stop] = others[start : start + dice.choice((1, 1, 4, 30))]
            case 4:
                pieces[at:stop] = [b'"%s"' % dice.choice(TOKENS)]
            case _:
                pieces[at:stop] = [dice.choice(TOKENS)]
    data = b"".join(pieces)[:LARGEST]
    return data[: dice.randrange(len(data) + 1)] if dice.random() < 0.05 else data


def fuzz(name, folder, seed=0, seconds=math.inf, cases=None):
    """The case at work is in the folder as `current`, in case the process dies of it."""
    target = importlib.import_module(f"tests.fuzz.targets.{name}")
    dice, result = random.Random(seed), Result()
    target.run(target.SEEDS[0], folder)
    started = time.process_time()
    handler = signal.signal(signal.SIGPROF, _hang)
    for data in itertools.chain(target.SEEDS, iter(lambda: mutate(target.SEEDS, dice), None)):
        if result.cases == cases or time.process_time() - started > seconds:
            break
        result.cases += 1
        (folder / "current").write_bytes(data)
        signal.setitimer(signal.ITIMER_PROF, HANG)
        try:
            target.run(data, folder)
        except UserError:
            result.refused += 1
        except KeyboardInterrupt:
            break
        except BaseException as error:  # a panic in polars is no Exception
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            kind = f"{type(error).__name__} at {Path(ours.filename).name}:{ours.lineno}"
            if kind not in result.failures:
                result.failures[kind] = folder / f"failure-{len(result.failures)}"
                result.failures[kind].write_bytes(data)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, handler)
    result.cpu_seconds = time.process_time() - started
    return result


def _hang(*_):
    raise Hang
