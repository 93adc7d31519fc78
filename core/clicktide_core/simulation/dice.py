"""Random draws that depend only on a seed, a purpose and a number.

Any view can so be looked up alone, a log is the same however it is cut into chunks, and rankers
that are compared meet the same visitors with the same luck.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from clicktide_core.arrays.kernels import Floats, Ints, inlined, kernel
from clicktide_core.arrays.keys import key_of, mix


@inlined
def draw(stream: int, number: int) -> float:
    """Uniform, and strictly between 0 and 1."""
    return ((mix(stream, number) & (2**52 - 1)) + 0.5) / 2**52


@kernel
def _draw_all(stream: int, numbers: Ints) -> Floats:
    draws = np.empty(len(numbers))
    for i in range(len(numbers)):
        draws[i] = draw(stream, numbers[i])
    return draws


@dataclass(frozen=True)
class Dice:
    seed: int

    def stream(self, purpose: str) -> int:
        return key_of(f"{self.seed} {purpose}")

    def generator(self, purpose: str) -> np.random.Generator:
        """For what is drawn once, all together."""
        return np.random.default_rng(abs(self.stream(purpose)))

    def uniform(self, purpose: str, numbers: Ints) -> Floats:
        return _draw_all(self.stream(purpose), numbers.ravel()).reshape(numbers.shape)

    def normal(self, purpose: str, numbers: Ints) -> Floats:
        draws: Floats = ndtri(self.uniform(purpose, numbers))
        return draws

    def below(self, limit: int, purpose: str, numbers: Ints) -> Ints:
        return (self.uniform(purpose, numbers) * limit).astype(np.int64)


def each_slot(numbers: Ints, slots: int) -> Ints:
    """A number to draw with for each of up to 65,536 slots of each view."""
    return (numbers[:, None] << 16) + np.arange(slots)
