"""Search for the best split of one node, on histograms and on presorted rows."""

from typing import Any, NamedTuple

import numpy as np

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.random import draw_integer
from foldrank.classifiers.compiled.simd import LANES, Pointer, as_pointer, load, splat, store, where
from foldrank.classifiers.trees.histogram.binning import BIN_STRIDE, MISSING_BIN, ROW_BITS, BinnedData
from foldrank.core.array_types import Array, Floats, Ints

GRADIENT, HESSIAN, COUNT = range(3)
_FEATURE_BLOCK_SIZE = 32
"""Number of features whose histograms fit in the CPU cache together."""
_ROW_MASK = 2**ROW_BITS - 1

MIN_HESSIAN = 1e-3
_MIN_SCORE_RATIO = 1 + 1e-12
"""Of splits that differ only by rounding, the first wins."""
_ROUNDING_MARGIN = 1 - 1e-9
_CATEGORY_SUPPORT = 10.0
"""Minimum weight, in rows, of a category that is sorted. It also smooths the category's mean gradient."""

STATE_DTYPE = np.dtype(
    [(name, np.float64) for name in ("gain", "min_score", "gradient", "hessian")]
    + [(name, np.int64) for name in ("start", "end", "depth", "slot")]
)
"""A node during growth: its split's gain, its sums, its slice of the rows, and the index of its histogram."""
# Numba exposes the fields of a record as attributes, which NumPy's types do not declare.
type NodeState = Any
type StoredNode = Any


class TreeParameters(NamedTuple):
    max_depth: int
    min_samples_leaf: int
    max_features: int
    """Number of features tried at each node."""
    l2: float
    learning_rate: float


class TreeBuilder(NamedTuple):
    """The data, parameters and buffers for growing the trees of one model."""

    data: BinnedData
    parameters: TreeParameters
    rows: Ints
    """Row indices, partitioned so that every node is a slice, followed by equally large temporary space."""
    shifts: Ints
    """The side of each row in the latest split, as `partition_ordering` takes it."""
    derivatives: Floats
    """The gradients and hessians, of shape (n_outputs, n_samples, 2)."""
    histograms: Floats
    """One slot for each leaf."""
    scans: Floats
    """The two outputs of `scan_orderings` for each of two siblings, of shape (4, n_orderings)."""
    category_order: Ints
    states: Array


@kernel(inner=True)
def fill_histogram(indices: Ints, rows: Pointer, node: NodeState, derivatives: Pointer, sums: Pointer) -> None:
    """Add the rows of `node` to the histogram `sums`. `derivatives` holds each row's gradient and hessian."""
    feature_count = indices.shape[1]
    for first in range(0, feature_count, _FEATURE_BLOCK_SIZE):
        for index in range(node.start, node.end):
            row = rows[index]
            terms, start = (derivatives[2 * row], derivatives[2 * row + 1], 1.0, 0.0), row * feature_count
            for offset in range(start + first, start + min(first + _FEATURE_BLOCK_SIZE, feature_count)):
                simd.add_packed(sums, as_pointer(indices)[offset], terms)


@kernel(inner=True)
def partition_ordering(source: Pointer, target: Pointer, left: NodeState, end: int, shifts: Pointer) -> None:
    """Copy one lane of the parent of `left` from `source` to `target`, with the rows of `left` first.

    `shifts` is 0 for a row of the left child, and 32 for a row of the right child.
    """
    # The next index of each child is one half of `cursors`, so that a shift selects it.
    cursors = (left.end << 32 | left.start) * LANES
    for position in range(left.start, end):
        entry = source[position * LANES]
        shift = shifts[entry & _ROW_MASK]
        target[np.uint32(cursors >> shift)] = entry
        cursors += LANES << shift


@kernel(inner=True)
def scan_orderings(
    parameters: TreeParameters, entries: Pointer, node: NodeState, derivatives: Pointer, scores: Pointer, stride: int
) -> None:
    """Store the best `scores` of 16 orderings and, `stride` later, the position of the last row of each left child.

    A score below `node.min_score`, the best of the earlier orderings, may be omitted.
    """
    gradient = hessian = best = best_end = splat(0.0)
    min_score, l2 = node.min_score, parameters.l2
    total_gradient, total_hessian, first_end = node.gradient, node.hessian, node.start + parameters.min_samples_leaf - 1
    for position in range(node.start, node.end - parameters.min_samples_leaf):
        gradients, hessians = simd.gather_pairs(derivatives, entries, position * LANES)
        gradient, hessian = gradient + gradients, hessian + hessians
        if position < first_end:
            continue
        right_gradient, right_hessian = total_gradient - gradient, total_hessian - hessian
        left, right = hessian + l2, right_hessian + l2
        scaled, product = gradient * gradient * right + right_gradient * right_gradient * left, left * right
        if not simd.count_lanes(scaled > min_score * product):
            continue
        score = scaled / product
        is_bin_edge = (load(entries, position * LANES) | _ROW_MASK) < load(entries, (position + 1) * LANES)
        score = where(is_bin_edge, where(simd.minimum(hessian, right_hessian) < MIN_HESSIAN, 0, score), 0)
        is_better = score > best * _MIN_SCORE_RATIO
        best, best_end = where(is_better, score, best), where(is_better, position, best_end)
    node.min_score = simd.reduce_max(simd.maximum(best * _ROUNDING_MARGIN, min_score))
    store(scores, 0, best)
    store(scores, stride, best_end)


@kernel(inner=True)
def select_split(
    builder: TreeBuilder, node: NodeState, key: np.uint64, entries: Pointer, scores: Pointer, split: StoredNode
) -> None:
    """Set the gain of `node`, and the feature and left bins of `split`, from its histogram and `scan_orderings`."""
    data, parameters, order = builder.data, builder.parameters, as_pointer(builder.category_order)
    histogram = simd.offset_pointer(builder.histograms, node.slot * builder.histograms.shape[1])
    best = parent_score = node.gradient * node.gradient / (node.hessian + parameters.l2)
    histogram_starts, ordering_starts = as_pointer(data.histogram_starts), as_pointer(data.ordering_starts)
    remaining, feature_count, bitset = parameters.max_features, len(data.is_categorical), as_pointer(split.bins)
    for feature in range(feature_count):
        if remaining < feature_count - feature and draw_integer(key, feature, feature_count - feature) >= remaining:
            continue
        remaining -= 1
        count = histogram_starts[feature + 1] - histogram_starts[feature] - 1
        is_presorted, is_categorical = count < 0, data.is_categorical[feature]
        bins, has_missing = simd.offset_pointer(histogram, histogram_starts[feature] * BIN_STRIDE), False
        ordering, lane = ordering_starts[feature], entries
        if is_presorted:
            lane = simd.offset_pointer(entries, ordering // LANES * len(data.bins) * LANES + ordering % LANES)
            if data.has_missing[feature]:
                has_missing = lane[(node.end - 1) * LANES] >> ROW_BITS == MISSING_BIN
        else:
            has_missing = bins[count * BIN_STRIDE + COUNT] > 0
        missing_index = count
        if is_categorical:
            count = _sort_categories(bins, count + 1, node, order)
        # Scan in both directions, because bins outside the order, such as the missing bin, always go right.
        for backwards in range(1 + (is_categorical or has_missing)):
            if is_presorted:
                score = scores[ordering + backwards]
                if not score > best * _MIN_SCORE_RATIO:
                    continue
                ordering_index = ordering + backwards
                end = np.int64(scores[builder.scans.shape[1] + ordering_index])
                edge = entries[(ordering_index // LANES * len(data.bins) + end) * LANES + ordering_index % LANES]
                edge, left_count = edge >> ROW_BITS, end + 1.0 - node.start
                edge = MISSING_BIN - 1 - edge if backwards else edge
            else:
                score, edge, left_count = _scan_bins(builder, bins, node, is_categorical, count, backwards, best)
                if not left_count:
                    continue
            best, split.feature = score, feature
            low, high = (edge, count if is_categorical else MISSING_BIN) if backwards else (0, edge + 1)
            for word in range(len(split.bins)):
                bitset[word] = 0 if is_categorical else _get_low_bits(high - 64 * word) ^ _get_low_bits(low - 64 * word)
            for index in range(low, high if is_categorical else low):
                left_bin = MISSING_BIN if order[index] == missing_index else order[index]
                bitset[left_bin >> 6] |= 1 << (left_bin & 63)
            if not data.has_missing[feature] and 2 * left_count > node.end - node.start:
                bitset[MISSING_BIN >> 6] |= 1 << (MISSING_BIN & 63)
    node.gain = best - parent_score


@kernel(inner=True)
def _get_low_bits(count: int) -> int:
    return 0 if count <= 0 else -1 if count >= 64 else (1 << count) - 1


@kernel(inner=True)
def _scan_bins(
    builder: TreeBuilder, bins: Pointer, node: NodeState, is_categorical: bool, count: int, backwards: int, best: float
) -> tuple[float, int, float]:
    """Move bins to the left child one by one. Return the best score, its last index, and its row count or 0."""
    parameters, order = builder.parameters, as_pointer(builder.category_order)
    gradient = hessian = rows = best_rows = 0.0
    total_gradient, total_hessian = node.gradient, node.hessian
    max_rows = node.end - node.start - parameters.min_samples_leaf
    edge, min_score = 0, best * _MIN_SCORE_RATIO
    for step in range(count):
        index = count - 1 - step if backwards else step
        start = (order[index] if is_categorical else index) * BIN_STRIDE
        gradient, hessian = gradient + bins[start + GRADIENT], hessian + bins[start + HESSIAN]
        rows += bins[start + COUNT]
        left, right = hessian + parameters.l2, total_hessian - hessian + parameters.l2
        # The score is scaled / (left * right). The division is deferred, since few bins improve on the best.
        scaled = gradient * gradient * right + (total_gradient - gradient) * (total_gradient - gradient) * left
        if scaled > min_score * left * right:
            has_min_hessian = hessian >= MIN_HESSIAN and total_hessian - hessian >= MIN_HESSIAN
            if has_min_hessian and bins[start + COUNT] and parameters.min_samples_leaf <= rows <= max_rows:
                best, edge, best_rows = scaled / (left * right), index, rows
                min_score = best * _MIN_SCORE_RATIO
    return best, edge, best_rows


@kernel(inner=True)
def _sort_categories(bins: Pointer, bin_count: int, node: NodeState, order: Pointer) -> int:
    """Sort the categories with sufficient support into `order` by mean gradient (Fisher, 1958); return the count."""
    count = 0
    for category in range(bin_count):
        if bins[category * BIN_STRIDE + HESSIAN] * (node.end - node.start) >= _CATEGORY_SUPPORT * node.hessian:
            index = count
            while index and _compute_smoothed_mean(bins, order[index - 1]) > _compute_smoothed_mean(bins, category):
                order[index] = order[index - 1]
                index -= 1
            order[index] = category
            count += 1
    return count


@kernel(inner=True)
def _compute_smoothed_mean(bins: Pointer, index: int) -> float:
    return bins[index * BIN_STRIDE + GRADIENT] / (bins[index * BIN_STRIDE + HESSIAN] + _CATEGORY_SUPPORT)
