"""The stratified resamples of the time-series bake-off (Middlehurst, Schäfer and Bagnall, 2024)."""

from collections.abc import Iterable

import numpy as np

from foldrank.core.array_types import Ints
from foldrank.resampling.splits import Split

_MULTIPLIER, _INCREMENT, _MODULUS = 0x5DEECE66D, 11, 2**48


class JavaRandom:
    """The generator that `java.util.Random` specifies. The published resamples were drawn with it."""

    def __init__(self, seed: int) -> None:
        self.state = (seed ^ _MULTIPLIER) % _MODULUS

    def draw_integer(self, bound: int) -> int:
        """Return an integer in [0, `bound`), as `Random.nextInt` does."""
        while True:
            self.state = (self.state * _MULTIPLIER + _INCREMENT) % _MODULUS
            bits = self.state >> 17
            if bound.bit_count() == 1:
                return bound * bits >> 31
            if bits - bits % bound + bound <= 2**31:
                return bits % bound

    def shuffle_list(self, items: list[int]) -> None:
        """Shuffle `items` in place by the Fisher-Yates algorithm."""
        for index in range(len(items) - 1, 0, -1):
            other = self.draw_integer(index + 1)
            items[index], items[other] = items[other], items[index]


def resample_split(original: Split, y: Ints, classes: Iterable[int], resample_index: int) -> Split:
    """Redraw `original` with the same class counts on each side. Resample 0 is `original` itself."""
    if resample_index == 0:
        return original
    random, stacked = JavaRandom(resample_index), np.concatenate([original.train, original.test])
    train: list[int] = []
    for label in classes:
        rows = stacked[y[stacked] == label].tolist()
        random.shuffle_list(rows)
        train += rows[: np.count_nonzero(y[original.train] == label)]
    return Split(np.array(train, dtype=np.int32), np.setdiff1d(stacked, train), repeat=resample_index)
