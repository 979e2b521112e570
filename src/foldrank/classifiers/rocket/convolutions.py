"""The transform of MiniRocket and MultiRocket, vectorised over 16 curves.

Each kernel has nine weights: 2 at three `TAPS`, and −1 elsewhere. Its output is therefore three times the sum of three
points, minus the sum of all nine, which is common to the 84 kernels.
"""

import math
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.simd import LANES, Pointer, as_pointer, load, splat, store, where
from foldrank.classifiers.rocket.ridge import BLOCK_FEATURES
from foldrank.core.array_types import Bools, Floats, Ints

KERNEL_LENGTH = 9
TAPS = np.array(list(combinations(range(KERNEL_LENGTH), 3)))
_HALF_LENGTH = KERNEL_LENGTH // 2
_BIAS_BATCH_SIZE = 4
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Convolutions(NamedTuple):
    """Parameters of the convolutions, ordered by dilation and then by row of `TAPS`."""

    dilations: Ints
    margins: Ints
    """Number of outputs dropped at each end: 0, or all that depend on padding."""
    channels: Bools
    """Mask of the summed channels, of shape (n_convolutions, n_channels)."""
    starts: Ints
    """Index of each convolution's first bias, followed by the number of biases."""


class RocketTransform:
    """Statistics of the positive values of each convolution's output minus a bias.

    Each bias is a quantile of the padded output on a random one of `curves`. `order` is that of the difference of the
    curves that is convolved. `statistic_count` is 1 for the proportion of positive values, or 4 to add their mean, mean
    index and longest run.
    """

    is_scaled = False

    def __init__(
        self, curves: Floats, bias_count: int, dilation_count: int, order: int, statistic_count: int, rng: Generator
    ) -> None:
        self.order, self.statistic_count = order, statistic_count
        channel_count, point_count = curves.shape[1], curves.shape[2] - order
        self.convolutions = _draw_convolutions(channel_count, point_count, bias_count, dilation_count, rng)
        padded = self.convolutions._replace(margins=np.zeros_like(self.convolutions.margins))
        outputs = np.empty((len(padded.dilations), point_count), dtype=np.float32)
        _convolve_examples(
            padded, rng.integers(len(curves), size=len(outputs)), *self._prepare_buffers(curves), outputs
        )
        outputs.sort()
        indices, last = np.repeat(np.arange(len(outputs)), np.diff(padded.starts)), point_count - 1
        fractions, below = np.modf(np.arange(1, len(indices) + 1) * _GOLDEN_RATIO % 1 * last)
        low, high = (outputs[indices, np.minimum(below.astype(int) + step, last)] for step in (0, 1))
        self.biases = (low + fractions * (high - low)).astype(np.float32)
        self.feature_count = len(self.biases) * statistic_count

    def iter_features(self, curves: Floats) -> Iterator[Floats]:
        """Yield the features of consecutive convolutions, in blocks of shape (n_block_features, n_samples)."""
        padded, sums = self._prepare_buffers(curves)
        biases, starts = np.pad(self.biases, (0, _BIAS_BATCH_SIZE)), self.convolutions.starts * self.statistic_count
        firsts = np.unique(starts[:-1] // BLOCK_FEATURES, return_index=True)[1]
        for first, end in pairwise([*firsts, len(starts) - 1]):
            count = starts[end] - starts[first]
            features = simd.allocate_aligned((count + _BIAS_BATCH_SIZE, len(padded) * LANES), np.float32)
            _convolve_and_pool(self.convolutions, first, end, biases, self.statistic_count, padded, sums, features)
            yield features[:count, : len(curves)]

    def _prepare_buffers(self, curves: Floats) -> tuple[Floats, Floats]:
        """Return the interleaved differences of `curves`, and temporary space for an output and its window sums."""
        curves = np.diff(curves, self.order)
        sums = simd.allocate_aligned_zeros((curves.shape[1] + 1, curves.shape[2], LANES), np.float32)
        return interleave_curves(curves, int(self.convolutions.dilations.max())), sums


def _draw_convolutions(
    channel_count: int, point_count: int, bias_count: int, dilation_count: int, rng: Generator
) -> Convolutions:
    """Space the dilations geometrically. A repeated dilation gets proportionally more biases."""
    per_kernel = max(1, bias_count // len(TAPS))
    max_dilation = max(1, (point_count - 1) / (KERNEL_LENGTH - 1))
    dilations = np.geomspace(1, max_dilation, min(dilation_count, per_kernel)).astype(np.int64)
    distinct, repeats = np.unique(dilations, return_counts=True)
    counts = repeats * per_kernel // len(dilations)
    counts[: per_kernel - counts.sum()] += 1
    levels, kernels = np.divmod(np.arange(len(distinct) * len(TAPS)), len(TAPS))
    is_unpadded = ((levels + kernels) % 2 == 1) & (point_count >= KERNEL_LENGTH)
    sizes = np.floor((min(channel_count, KERNEL_LENGTH) + 1) ** rng.random(len(levels)))
    return Convolutions(
        dilations=distinct[levels],
        margins=is_unpadded * distinct[levels] * _HALF_LENGTH,
        channels=rng.random((len(levels), channel_count)).argsort(axis=1) < sizes[:, None],
        starts=np.append(0, counts[levels].cumsum()),
    )


def interleave_curves(curves: Floats, max_dilation: int) -> Floats:
    """Return `curves` with zero padding for `max_dilation`, in the shape (n_batches, n_channels, n_points, 16)."""
    row_count, channel_count, point_count = curves.shape
    padding, batch_count = _HALF_LENGTH * max_dilation, simd.pad_to_lanes(row_count) // LANES
    padded = simd.allocate_aligned_zeros((batch_count, channel_count, point_count + 2 * padding, LANES), np.float32)
    batches, lanes = np.divmod(np.arange(row_count), LANES)
    padded[batches, :, padding : padding + point_count, lanes] = curves
    return padded


@kernel(allocates=False)
def _convolve_examples(
    convolutions: Convolutions, examples: Ints, padded: Floats, sums: Floats, outputs: Floats
) -> None:
    """Fill `outputs` with each convolution of its curve in `examples`."""
    for batch in range(len(padded)):
        dilation = 0
        for index in range(len(examples)):
            if examples[index] // LANES == batch:
                is_new_dilation, dilation = convolutions.dilations[index] != dilation, convolutions.dilations[index]
                _convolve_batch(convolutions, index, is_new_dilation, padded[batch], sums[1:], sums[0])
                for point in range(outputs.shape[1]):
                    outputs[index, point] = sums[0, point, examples[index] % LANES]


@kernel(allocates=False)
def _convolve_and_pool(
    convolutions: Convolutions,
    first: int,
    end: int,
    biases: Floats,
    statistic_count: int,
    padded: Floats,
    sums: Floats,
    features: Floats,
) -> None:
    """Fill `features` for the convolutions in [`first`, `end`). `sums` is temporary space."""
    starts, stride = convolutions.starts, features.shape[1]
    for batch in range(len(padded)):
        for index in range(first, end):
            is_new_dilation = index == first or index % len(TAPS) == 0
            _convolve_batch(convolutions, index, is_new_dilation, padded[batch], sums[1:], sums[0])
            output = sums[0, convolutions.margins[index] : sums.shape[1] - convolutions.margins[index]]
            for bias in range(starts[index], starts[index + 1], _BIAS_BATCH_SIZE if statistic_count == 1 else 1):
                target = as_pointer(features[(bias - starts[first]) * statistic_count, batch * LANES :])
                if statistic_count == 1:
                    _pool_proportions(output, biases[bias:], target, stride)
                else:
                    _pool_statistics(output, biases[bias], target, stride)


@kernel(inner=True)
def _convolve_batch(
    convolutions: Convolutions, index: int, is_new_dilation: bool, padded: Floats, window_sums: Floats, output: Floats
) -> None:
    """Fill `output` within the convolution's margins. `window_sums` are reused unless `is_new_dilation`."""
    point_count, dilation = len(output), convolutions.dilations[index]
    origin = (padded.shape[1] - point_count) // 2 - _HALF_LENGTH * dilation
    start, end = convolutions.margins[index], point_count - convolutions.margins[index]
    taps, has_output = TAPS[index % len(TAPS)], False
    first, second, third = origin + taps[0] * dilation, origin + taps[1] * dilation, origin + taps[2] * dilation
    for channel in range(len(padded)):
        if is_new_dilation:
            _sum_windows(padded[channel, origin:], dilation, window_sums[channel])
        if not convolutions.channels[index, channel]:
            continue
        values, window_sum = as_pointer(padded[channel]), as_pointer(window_sums[channel])
        for point in range(start, end):
            tap_sum = load(values, (first + point) * LANES) + load(values, (second + point) * LANES)
            tap_sum += load(values, (third + point) * LANES)
            part = tap_sum + tap_sum + (tap_sum - load(window_sum, point * LANES))
            store(output, point * LANES, load(output, point * LANES) + part if has_output else part)
        has_output = True


@kernel(inner=True)
def _sum_windows(values: Floats, dilation: int, sums: Floats) -> None:
    for point in range(len(sums)):
        window_sum = splat(np.float32(0))
        for tap in range(KERNEL_LENGTH):
            window_sum += load(values, (point + tap * dilation) * LANES)
        store(sums, point * LANES, window_sum)


@kernel(inner=True)
def _pool_proportions(output: Floats, biases: Floats, features: Pointer, stride: int) -> None:
    """Fill `features` for the first four `biases`. The next convolution overwrites any entries that belong to it."""
    first = second = third = fourth = splat(np.int32(0))
    for point in range(len(output)):
        values = load(output, point * LANES)
        first = where(values > biases[0], first + 1, first)
        second = where(values > biases[1], second + 1, second)
        third = where(values > biases[2], third + 1, third)
        fourth = where(values > biases[3], fourth + 1, fourth)
    store(features, 0, simd.to_float32(first) / len(output))
    store(features, stride, simd.to_float32(second) / len(output))
    store(features, 2 * stride, simd.to_float32(third) / len(output))
    store(features, 3 * stride, simd.to_float32(fourth) / len(output))


@kernel(inner=True)
def _pool_statistics(output: Floats, bias: np.float32, features: Pointer, stride: int) -> None:
    """Fill four `features`. Without positive values, their mean is 0 and their mean index is -1."""
    count = total = index_sum = run = longest_run = splat(np.float32(0))
    for point in range(len(output)):
        excess = load(output, point * LANES) - bias
        is_positive = where(excess > 0, splat(np.float32(1)), 0)
        count += is_positive
        total += is_positive * excess
        index_sum += is_positive * point
        run = is_positive * run + is_positive
        longest_run = simd.maximum(longest_run, run)
    store(features, 0, count / len(output))
    store(features, stride, where(count > 0, total / count, 0))
    store(features, 2 * stride, where(count > 0, index_sum / count, -1))
    store(features, 3 * stride, longest_run)
