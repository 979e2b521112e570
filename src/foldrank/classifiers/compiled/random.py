"""Counter-based random numbers for kernels. Each depends only on a key and a counter, not on earlier draws.

References
----------
Steele, Lea and Flood (2014), Fast splittable pseudorandom number generators, OOPSLA.
"""

import numpy as np

from foldrank.classifiers.compiled.jit import kernel


@kernel(inner=True)
def draw_bits(key: np.uint64, counter: int) -> np.uint64:
    """Return 64 random bits, which can also serve as a new key."""
    bits = key + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(inner=True)
def draw_integer(key: np.uint64, counter: int, limit: int) -> np.int64:
    """Return a uniform integer in [0, `limit`)."""
    return np.int64(((draw_bits(key, counter) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@kernel(inner=True)
def to_uniform(bits: np.uint64) -> float:
    """Convert random `bits` to a uniform number in [0, 1)."""
    return (bits >> np.uint64(11)) * 2.0**-53
