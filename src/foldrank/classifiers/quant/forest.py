"""Extremely randomised entropy trees for a large mtry, vectorised over 16 features.

The features are shuffled once into blocks of 16, and a node draws whole blocks. `trees.gini` vectorises over rows
instead, and has a fixed cost per feature that dominates when each small node tries hundreds of them.
"""

import math
from typing import NamedTuple

import numpy as np

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.random import draw_bits, draw_integer
from foldrank.classifiers.compiled.simd import LANES, Vector, load, splat, where
from foldrank.classifiers.trees.gini.growth import NODE_DTYPE
from foldrank.core.array_types import Array, Floats, Ints

_UNIFORM_COUNT = 2**14


class _TrainingData(NamedTuple):
    blocks: Floats
    """Feature values, of shape (n_blocks, n_samples, 16)."""
    labels: Ints
    class_count: int
    uniforms: Floats
    """Random numbers in [0, 1). The thresholds of a block use 16 from a random offset."""
    mtry: int


def grow_forest(
    X: Floats, y: Ints, class_weights: Floats, tree_count: int, mtry: int, rng: np.random.Generator
) -> tuple[Array, Ints]:
    """Return the nodes and root addresses of fully grown trees, each node of which tries `mtry` varying features.

    With unequal `class_weights` each tree has a weighted bootstrap sample. Otherwise it has all rows.
    """
    order = rng.permutation(X.shape[1])
    blocks = simd.allocate_aligned_zeros((simd.pad_to_lanes(len(order)) // LANES, len(X), LANES), np.float32)
    for block, start in zip(blocks, range(0, len(order), LANES), strict=True):
        block[:, : len(order) - start] = X[:, order[start : start + LANES]]
    uniforms = rng.random(_UNIFORM_COUNT + LANES, dtype=np.float32)
    data = _TrainingData(blocks, y.astype(np.int64), len(class_weights), uniforms, mtry)
    rows, nodes, roots = np.argsort(y, kind="stable"), np.empty(2 * len(X), NODE_DTYPE), np.zeros(tree_count, np.int64)
    trees, weights = [], class_weights[y[rows]]
    for key in rng.integers(2**63, size=tree_count, dtype=np.uint64):
        sample = rows[np.sort(rng.choice(len(X), len(X), p=weights / weights.sum()))] if np.ptp(weights) else rows
        trees.append(nodes[: _grow_tree(data, key, sample.copy(), nodes)].copy())
    sizes = [len(tree) for tree in trees]
    roots[1:] = np.cumsum(sizes[:-1])
    nodes = np.concatenate(trees)
    nodes["left"] += np.repeat(roots, sizes)
    nodes["feature"] = order[nodes["feature"]]
    return nodes, roots


@kernel
def _grow_tree(data: _TrainingData, key: np.uint64, rows: Ints, nodes: Array) -> int:
    """Fill `nodes` breadth first, and return their count. Each node's slice of `rows` stays sorted by class."""
    bounds, right_rows = np.empty((len(nodes), 2), np.int64), np.empty_like(rows)
    block_order, counts = np.arange(len(data.blocks)), np.empty(data.class_count, np.int64)
    bounds[0, 0], bounds[0, 1], address, node_count = 0, len(rows), 0, 1
    while address < node_count:
        start, end = bounds[address, 0], bounds[address, 1]
        counts.fill(0)
        for row in rows[start:end]:
            counts[data.labels[row]] += 1
        feature, threshold = -1, np.float32(np.inf)
        if data.labels[rows[start]] != data.labels[rows[end - 1]]:
            feature, threshold = _find_split(data, draw_bits(key, address), rows[start:end], counts, block_order)
        node = nodes[address]
        if feature < 0:
            node.feature, node.threshold, node.left, node.label = 0, np.inf, address, counts.argmax()
        else:
            node.feature, node.threshold, node.left, node.label = feature, threshold, node_count, -1
            middle, right_count = start, 0
            for row in rows[start:end]:
                goes_right = data.blocks[feature // LANES, row, feature % LANES] > threshold
                rows[middle] = right_rows[right_count] = row
                middle, right_count = middle + 1 - goes_right, right_count + goes_right
            for index in range(right_count):
                rows[middle + index] = right_rows[index]
            bounds[node_count, 0], bounds[node_count, 1] = start, middle
            bounds[node_count + 1, 0], bounds[node_count + 1, 1] = middle, end
            node_count += 2
        address += 1
    return node_count


@kernel(inner=True)
def _find_split(data: _TrainingData, key: np.uint64, rows: Ints, counts: Ints, block_order: Ints) -> tuple[int, float]:
    """Return the feature and threshold with the lowest entropy. The feature is -1 if all are constant on `rows`."""
    entropies, thresholds, features = splat(np.float32(np.inf)), splat(np.float32(0)), splat(np.int32(-1))
    remaining = data.mtry
    for drawn in range(len(block_order)):
        swap = drawn + draw_integer(key, 2 * drawn, len(block_order) - drawn)
        block_order[drawn], block_order[swap] = block_order[swap], block_order[drawn]
        block = data.blocks[block_order[drawn]]
        low = high = load(block, rows[0] * LANES)
        for row in rows:
            values = load(block, row * LANES)
            low, high = simd.minimum(low, values), simd.maximum(high, values)
        cuts = low + load(data.uniforms, draw_integer(key, 2 * drawn + 1, _UNIFORM_COUNT)) * (high - low)
        cuts = where(cuts < high, cuts, low)
        is_tried = (low < high) & (simd.compute_prefix_sum(where(low < high, splat(np.int32(1)), 0)) <= remaining)
        block_entropies = _compute_entropies(block, cuts, rows, counts)
        is_better = is_tried & (block_entropies < entropies)
        entropies, thresholds = where(is_better, block_entropies, entropies), where(is_better, cuts, thresholds)
        features = where(is_better, simd.get_lane_indices() + block_order[drawn] * LANES, features)
        remaining -= simd.count_lanes(is_tried)
        if not remaining:
            break
    # Ties are frequent in small nodes. Lanes are compared from a random one, so that no feature is always preferred.
    priorities = (simd.get_lane_indices() + draw_integer(key, 2 * len(block_order), LANES)) & (LANES - 1)
    priorities = where(entropies == simd.reduce_min(entropies), priorities, LANES)
    is_best = priorities == simd.reduce_min(priorities)
    return simd.reduce_sum(where(is_best, features, 0)), simd.reduce_sum(where(is_best, thresholds, 0))


@kernel(inner=True)
def _compute_entropies(block: Floats, cuts: Vector, rows: Ints, counts: Ints) -> Vector:
    """Return the children's entropies times their sizes, summed, for each feature of `block` split at its cut."""
    left_size, terms, start = splat(np.float32(0)), splat(np.float32(0)), 0
    for count in counts:
        if count:
            left_count = splat(np.int32(0))
            for row in rows[start : start + count]:
                left_count += where(load(block, row * LANES) <= cuts, splat(np.int32(1)), 0)
            left = simd.to_float32(left_count)
            terms += _compute_x_log_x(left) + _compute_x_log_x(count - left)
            left_size, start = left_size + left, start + count
    return _compute_x_log_x(left_size) + _compute_x_log_x(len(rows) - left_size) - terms


@kernel(inner=True)
def _compute_x_log_x(x: Vector) -> Vector:
    """Return x log x for `x` >= 0. The mantissa's logarithm is a series in (m - 1) / (m + 1)."""
    bits = simd.float_bits(x)
    mantissa = simd.float_from_bits(bits & (2**23 - 1) | 127 << 23)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = ratio * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11))))))
    return x * (simd.to_float32((bits >> 23) - 127) * math.log(2) + series)
