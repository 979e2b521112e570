"""Hydra's transform, vectorised over 16 curves."""

from collections.abc import Iterator

import numpy as np

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.simd import LANES, as_pointer, load, splat, store, where
from foldrank.classifiers.feature_cache import FEATURE_CACHE
from foldrank.classifiers.rocket.convolutions import KERNEL_LENGTH, interleave_curves
from foldrank.classifiers.rocket.ridge import BLOCK_FEATURES
from foldrank.core.array_types import Floats, Ints

_MAX_SUMMED_CHANNELS = 8


class HydraTransform:
    """Square roots of Hydra's counts. Those that are positive are standardised, and the others stay at 0."""

    is_scaled = True

    def __init__(self, curves: Floats, group_count: int, kernel_count: int, seed: int) -> None:
        self.params = group_count, kernel_count, seed
        counts = FEATURE_CACHE.get_features(count_extreme_responses, curves, *self.params)
        self.feature_count = counts.shape[1]
        # The summed responses are expressed in standard deviations of the training curves.
        is_response = np.arange(self.feature_count) // kernel_count % 2 == 0
        self.units = np.where(is_response, curves.std(axis=2).mean() or 1, 1).astype(np.float32)
        roots = np.sqrt(np.maximum(counts, 0, out=counts) / self.units)
        self.means = roots.mean(axis=0, dtype=np.float64).astype(np.float32)
        # The second term keeps a feature that is almost always 0 from being inflated.
        self.scales = roots.std(axis=0, ddof=1) + np.mean(roots == 0, axis=0, dtype=np.float32) ** 4 + 1e-8

    def iter_features(self, curves: Floats) -> Iterator[Floats]:
        counts = FEATURE_CACHE.get_features(count_extreme_responses, curves, *self.params)
        for start in range(0, self.feature_count, BLOCK_FEATURES):
            block = slice(start, start + BLOCK_FEATURES)
            roots = np.sqrt(np.maximum(counts[:, block], 0) / self.units[block])
            yield ((roots - self.means[block]) * (roots > 0) / self.scales[block]).T


def draw_kernels(shape: tuple[int, ...], group_count: int, kernel_count: int, seed: int) -> tuple[Floats, Ints]:
    """Return the weights, of shape (n_dilations, n_groups, n_kernels, 9), and the channels that each group sums."""
    rng, (_, channel_count, point_count) = np.random.default_rng(seed), shape
    dilation_count = max(1, ((point_count - 1) // (KERNEL_LENGTH - 1)).bit_length())
    weights = rng.standard_normal((dilation_count, group_count, kernel_count, KERNEL_LENGTH))
    weights -= weights.mean(axis=3, keepdims=True)
    weights /= np.abs(weights).sum(axis=3, keepdims=True)
    summed_count = min(max(2, channel_count // 2), _MAX_SUMMED_CHANNELS, channel_count)
    return weights.astype(np.float32), rng.integers(channel_count, size=(dilation_count, group_count, summed_count))


def count_extreme_responses(curves: Floats, group_count: int, kernel_count: int, seed: int) -> Floats:
    """Return each kernel's sum of responses where it is its group's maximum, and its count as the minimum.

    The dilations are powers of two, and every second group convolves the first difference. The result has the shape
    (n_samples, n_dilations, n_groups, 2, n_kernels), with all axes but the first flattened.
    """
    weights, channels = draw_kernels(curves.shape, group_count, kernel_count, seed)
    counts = simd.allocate_aligned_zeros(
        (simd.pad_to_lanes(len(curves)) // LANES, *weights.shape[:2], 2, kernel_count, LANES), np.float32
    )
    for order in (0, 1):
        padded = interleave_curves(np.diff(curves, order), 2 ** (len(weights) - 1))
        summed = simd.allocate_aligned(padded.shape[2:], np.float32)
        _count_groups(weights, channels, order, curves.shape[2] - order, padded, summed, counts)
    return np.moveaxis(counts, -1, 1).reshape(len(counts) * LANES, -1)[: len(curves)].copy()


@kernel(allocates=False)
def _count_groups(
    weights: Floats, channels: Ints, order: int, point_count: int, padded: Floats, summed: Floats, counts: Floats
) -> None:
    for batch in range(len(padded)):
        for level in range(len(weights)):
            origin = (len(summed) - point_count) // 2 - (KERNEL_LENGTH // 2 << level)
            for group in range(order, weights.shape[1], 2):
                for point in range(origin, len(summed) - origin):
                    total = splat(np.float32(0))
                    for channel in channels[level, group]:
                        total += load(padded[batch, channel], point * LANES)
                    store(summed, point * LANES, total)
                values = summed[origin:]
                _count_group(weights[level, group], 1 << level, values, point_count, counts[batch, level, group])


@kernel(inner=True)
def _count_group(weights: Floats, dilation: int, values: Floats, point_count: int, counts: Floats) -> None:
    sums, minimum_counts, one = counts[0], counts[1], splat(np.float32(1))
    for point in range(point_count):
        high, low = splat(np.float32(-np.inf)), splat(np.float32(np.inf))
        argmax = argmin = splat(np.int32(0))
        for index in range(len(weights)):
            taps = as_pointer(weights[index])
            response = load(values, point * LANES) * taps[0]
            for tap in range(1, KERNEL_LENGTH):
                response += load(values, (point + tap * dilation) * LANES) * taps[tap]
            argmax, argmin = where(response > high, index, argmax), where(response < low, index, argmin)
            high, low = simd.maximum(response, high), simd.minimum(response, low)
        for index in range(len(weights)):
            offset = index * LANES
            store(sums, offset, load(sums, offset) + where(argmax == index, high, 0))
            store(minimum_counts, offset, load(minimum_counts, offset) + where(argmin == index, one, 0))
