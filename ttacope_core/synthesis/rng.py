"""The random draws that shapes and scenes are written in."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Rng(Random):
    """Python's generator, which is quicker than NumPy's for one number at a time."""

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.random())

    def noise(self, sigma: float) -> float:
        return self.gauss(0, sigma)

    def vector(self, low: float, high: float, count: int = 3) -> np.ndarray:
        return np.array([self(low, high) for _ in range(count)])

    def one(self, *options: T) -> T:
        return self.choice(options)

    def weighted(self, weights: Mapping[T, float]) -> T:
        options: Sequence[T] = list(weights)
        return self.choices(options, list(weights.values()))[0]

    def arrays(self) -> np.random.Generator:
        return np.random.default_rng(self.getrandbits(64))
