"""Search for the best Gini split of one node, without sorting.

Splits are evaluated 16 at a time, and each lane keeps the gain and the *id* of its best split. The id is the maximum
rank of the left child, plus an offset that identifies the feature. Ties go to the smallest id.
"""

import numpy as np

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.random import to_uniform
from foldrank.classifiers.compiled.simd import LANES, Pointer, Vector, as_pointer, load, splat, store, where
from foldrank.classifiers.trees.gini.partition import MAX_VALUES, Node, RankedData, SplitWorkspace, unpack_weights
from foldrank.core.array_types import Ints

NO_SPLIT = np.float32(-1)
_NO_RANK = MAX_VALUES
_MAX_VECTOR_LEVELS = 4

type BestSplits = tuple[Vector, Vector]
"""The gain and the id of each lane's best split."""


@kernel(inner=True)
def init_best_splits() -> BestSplits:
    return splat(NO_SPLIT), splat(np.int32(0))


@kernel(inner=True)
def select_best_split(best: BestSplits) -> tuple[np.float32, int]:
    """Return the maximum gain, or `NO_SPLIT`, and the id of its split."""
    gains, split_ids = best
    gain = simd.reduce_max(gains)
    return gain, simd.reduce_min(where(gains == gain, split_ids, _NO_RANK))


@kernel(inner=True)
def _keep_better(best: BestSplits, gains: Vector, split_ids: Vector) -> BestSplits:
    # Without mask registers, selections cost less than combined masks.
    max_gains = simd.maximum(gains, best[0])
    return max_gains, simd.minimum(
        where(gains < max_gains, _NO_RANK, split_ids), where(best[0] < max_gains, _NO_RANK, best[1])
    )


@kernel(inner=True)
def try_all_thresholds(
    data: RankedData, workspace: SplitWorkspace, node: Node, feature: int, offset: int, best: BestSplits
) -> BestSplits:
    """Return `best`, updated with all splits of `node` on `feature`."""
    rows = as_pointer(data.rows[node.start :])
    ranks, level_count = as_pointer(data.ranks[feature]), as_pointer(data.level_counts)[feature]
    # Estimated cycle counts of three equivalent algorithms.
    pairwise_cost = node.pair_count * node.size * node.size // LANES
    dense_cost = 80 + node.size + node.pair_count * level_count * 3 // 4
    compact_cost = 120 + 3 * node.size + node.pair_count * node.size // 2 + level_count // 32
    if pairwise_cost <= min(dense_cost, compact_cost):
        _gather_ranks(workspace, node, rows, ranks)
        return _compare_rows(workspace, node, offset, best)
    bins, is_compact = level_count, compact_cost < dense_cost
    if is_compact:
        bins = _fill_compact_bins(workspace, node, rows, ranks, level_count)
    elif level_count <= _MAX_VECTOR_LEVELS:
        _gather_ranks(workspace, node, rows, ranks)
        _fill_bins_by_level(workspace, node, level_count)
    else:
        for index in range(node.size):
            _add_to_bin(workspace, node, index, ranks[rows[index]])
    return _scan_bins(workspace, node, bins, is_compact, offset, best)


@kernel(inner=True)
def try_random_threshold(
    data: RankedData,
    workspace: SplitWorkspace,
    node: Node,
    feature: int,
    offset: int,
    best: BestSplits,
    bits: np.uint64,
) -> tuple[BestSplits, np.float32]:
    """Return `best`, updated with one threshold drawn uniformly from the node's range, and that threshold.

    The threshold is NaN if `feature` is constant in `node`.
    """
    _gather_ranks(workspace, node, as_pointer(data.rows[node.start :]), as_pointer(data.ranks[feature]))
    lows, highs = splat(np.int32(_NO_RANK)), splat(np.int32(0))
    for index in range(0, node.size, LANES):
        ranks = load(workspace.ranks, index)
        lows, highs = simd.minimum(lows, ranks), where(ranks < _NO_RANK, simd.maximum(highs, ranks), highs)
    rank, max_rank, values = np.int64(simd.reduce_min(lows)), simd.reduce_max(highs), as_pointer(data.values[feature])
    if rank == max_rank:
        return best, np.float32(np.nan)
    threshold = np.float32(values[rank] + to_uniform(bits) * (np.float64(values[max_rank]) - values[rank]))
    threshold = threshold if threshold < values[max_rank] else values[rank]
    span = max_rank - rank
    while span > 1:
        rank += (span >> 1) * (values[rank + (span >> 1)] <= threshold)
        span -= span >> 1
    for pair in range(node.pair_count):
        left = splat(np.int32(0))
        for index in range(0, node.size, LANES):
            left += where(load(workspace.ranks, index) <= rank, load(workspace.pair_codes[pair], index), 0)
        store(workspace.left, pair * LANES, simd.reduce_sum(left))
    return _keep_better(best, _compute_gains(workspace, node), splat(np.int32(offset + rank))), threshold


@kernel(inner=True)
def _gather_ranks(workspace: SplitWorkspace, node: Node, rows: Pointer, ranks: Pointer) -> None:
    for index in range(0, node.size, LANES):
        inside = simd.get_lane_indices() < node.size - index
        store(workspace.ranks, index, where(inside, simd.gather(ranks, rows, index), _NO_RANK))


@kernel(inner=True)
def _fill_bins_by_level(workspace: SplitWorkspace, node: Node, level_count: int) -> None:
    """Fill each bin by a masked sum. With few bins, scalar additions would stall on the same address."""
    for pair in range(node.pair_count):
        bins = splat(np.int32(0))
        for level in range(level_count):
            sums = splat(np.int32(0))
            for index in range(0, node.size, LANES):
                sums += where(load(workspace.ranks, index) == level, load(workspace.pair_codes[pair], index), 0)
            bins = where(simd.get_lane_indices() == level, simd.reduce_sum(sums), bins)
        store(workspace.bins[pair], 0, bins)


@kernel(inner=True)
def _compare_rows(workspace: SplitWorkspace, node: Node, offset: int, best: BestSplits) -> BestSplits:
    """Evaluate each row of a small node as the threshold, by comparing all pairs of rows."""
    for index in range(0, node.size, LANES):
        limits = load(workspace.ranks, index)
        if node.pair_count == 1:
            left = _sum_left_codes(limits, workspace.ranks, workspace.codes, node.size)
            gains = _compute_binary_gains(workspace, left)
        else:
            for pair in range(node.pair_count):
                left = _sum_left_codes(limits, workspace.ranks, workspace.pair_codes[pair], node.size)
                store(workspace.left, pair * LANES, left)
            gains = _compute_gains(workspace, node)
        best = _keep_better(best, gains, limits + offset)
    return best


@kernel(inner=True)
def _sum_left_codes(limits: Vector, ranks: Ints, codes: Ints, size: int) -> Vector:
    even = odd = splat(np.int32(0))
    for start in range(0, size, 8):
        for step in range(4):
            index = start + 2 * step
            even = where(as_pointer(ranks)[index] <= limits, even + as_pointer(codes)[index], even)
            odd = where(as_pointer(ranks)[index + 1] <= limits, odd + as_pointer(codes)[index + 1], odd)
    return even + odd


@kernel(inner=True)
def _add_to_bin(workspace: SplitWorkspace, node: Node, index: int, bin_index: int) -> None:
    offset = 0 if node.pair_count == 1 else as_pointer(workspace.pairs)[index] * workspace.bins.shape[1]
    as_pointer(workspace.bins)[offset + bin_index] += as_pointer(workspace.codes)[index]


@kernel(inner=True)
def _fill_compact_bins(workspace: SplitWorkspace, node: Node, rows: Pointer, ranks: Pointer, level_count: int) -> int:
    """Fill one bin per rank that occurs in `node`, indexed by population counts. Return the bin count."""
    occupied, before = as_pointer(workspace.occupied), as_pointer(workspace.occupied_before)
    for index in range(node.size):
        rank = ranks[rows[index]]
        occupied[rank >> 6] |= 1 << (rank & 63)
    bins = 0
    for word in range((level_count + 63) >> 6):
        before[word] = bins
        bins += simd.count_bits(occupied[word])
    for index in range(node.size):
        rank = ranks[rows[index]]
        bin_index = before[rank >> 6] + simd.count_bits(occupied[rank >> 6] & ~(-1 << (rank & 63)))
        as_pointer(workspace.bin_ranks)[bin_index] = rank
        _add_to_bin(workspace, node, index, bin_index)
    for word in range((level_count + 63) >> 6):
        occupied[word] = 0
    return bins


@kernel(inner=True)
def _scan_bins(
    workspace: SplitWorkspace, node: Node, bins: int, is_compact: bool, offset: int, best: BestSplits
) -> BestSplits:
    """Evaluate each bin as the threshold, and reset it to zero."""
    carry = splat(np.int32(0))
    for index in range(0, bins, LANES):
        if node.pair_count == 1:
            sums = simd.compute_prefix_sum(load(workspace.bins, index))
            store(workspace.bins, index, 0)
            gains = _compute_binary_gains(workspace, carry + sums)
            carry += simd.broadcast_last_lane(sums)
        else:
            for pair in range(node.pair_count):
                before = simd.broadcast_last_lane(load(workspace.left, pair * LANES)) if index else splat(np.int32(0))
                store(workspace.left, pair * LANES, before + simd.compute_prefix_sum(load(workspace.bins[pair], index)))
                store(workspace.bins[pair], index, 0)
            gains = _compute_gains(workspace, node)
        ranks = load(workspace.bin_ranks, index) if is_compact else simd.get_lane_indices() + index
        best = _keep_better(best, gains, ranks + offset)
    return best


@kernel(inner=True)
def _compute_binary_gains(workspace: SplitWorkspace, left: Vector) -> Vector:
    """Return values proportional to the Gini decrease of 16 splits, whose left children have the codes `left`."""
    low, high = unpack_weights(left, False)
    first, second = simd.to_float32(low), simd.to_float32(high)
    first_total, second_total = workspace.slot_weights[0], workspace.slot_weights[1]
    excess = first * second_total - second * first_total
    return _normalise_gains(excess * excess, first + second, first_total + second_total)


@kernel(inner=True)
def _compute_gains(workspace: SplitWorkspace, node: Node) -> Vector:
    """Multiclass version of `_compute_binary_gains`, which reads the left children from `workspace.left`."""
    slot_weights = as_pointer(workspace.slot_weights)
    codes = splat(np.int32(0))
    for pair in range(node.pair_count):
        codes += load(workspace.left, pair * LANES)
    first, second = unpack_weights(codes, node.is_wide)
    weight, squares = simd.to_float32(first + second), splat(np.float32(0))
    for pair in range(node.pair_count):
        first, second = unpack_weights(load(workspace.left, pair * LANES), node.is_wide)
        first_excess = simd.to_float32(first) * node.weight - weight * slot_weights[2 * pair]
        second_excess = simd.to_float32(second) * node.weight - weight * slot_weights[2 * pair + 1]
        squares += first_excess * first_excess + second_excess * second_excess
    return _normalise_gains(squares, weight, node.weight)


@kernel(inner=True)
def _normalise_gains(squares: Vector, left: Vector, weight: np.float32) -> Vector:
    weight_product = left * (weight - left)
    return where(weight_product > 0, squares / weight_product, NO_SPLIT)
