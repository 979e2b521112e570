"""Boosting rounds of best-first regression trees.

Only the smaller child's histogram is computed. The larger child's is obtained by subtraction from the parent's.
"""

import math

import numpy as np

from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.random import draw_bits
from foldrank.classifiers.compiled.simd import LANES, Pointer, allocate_aligned, as_pointer, offset_pointer
from foldrank.classifiers.trees.histogram import splits
from foldrank.classifiers.trees.histogram.binning import BIN_STRIDE, MAX_BINS, BinnedData
from foldrank.classifiers.trees.histogram.splits import MIN_HESSIAN, NodeState, StoredNode, TreeBuilder, TreeParameters
from foldrank.core.array_types import Array, Floats, Ints

MAX_LEAVES = 31
MAX_NODES = 2 * MAX_LEAVES - 1
NODE_DTYPE = np.dtype([("value", np.float64), ("feature", np.int32), ("left", np.int32), ("bins", np.int64, 4)])
"""A stored node. `bins` is a bitset of the bins that go to `left`. The right child is `left + 1`; a leaf has 0."""


def create_builder(data: BinnedData, parameters: TreeParameters, output_count: int) -> TreeBuilder:
    row_count = len(data.bins)
    return TreeBuilder(
        data,
        parameters,
        rows=np.empty(2 * row_count, dtype=np.int32),
        shifts=np.empty(row_count, dtype=np.uint8),
        derivatives=allocate_aligned((output_count, row_count, 2), np.float64),
        histograms=allocate_aligned((MAX_LEAVES, data.histogram_starts[-1] * BIN_STRIDE), np.float64),
        scans=allocate_aligned((4, data.orderings.shape[1] * LANES), np.float64),
        category_order=np.empty(MAX_BINS + 1, dtype=np.int64),
        states=np.empty(MAX_NODES, dtype=splits.STATE_DTYPE),
    )


@kernel(allocates=False)
def grow_rounds(builder: TreeBuilder, y: Ints, weights: Floats, keys: Ints, rounds: Array, logits: Floats) -> None:
    """Fill the zeroed nodes of `rounds`, and add their values to the training rows' `logits`.

    The shapes are as in `add_leaf_values`. `keys` has one random key per tree.
    """
    output_count, row_count = logits.shape
    for index in range(keys.size):
        output = index % output_count
        if output == 0:
            _compute_derivatives(logits, as_pointer(y), as_pointer(weights), as_pointer(builder.derivatives))
        derivatives = offset_pointer(builder.derivatives, 2 * output * row_count)
        tree, output_logits = rounds[index // output_count, output], offset_pointer(logits, output * row_count)
        _grow_tree(builder, derivatives, as_pointer(keys)[index], tree, output_logits)


@kernel(inner=True)
def _compute_derivatives(all_logits: Floats, y: Pointer, weights: Pointer, derivatives: Pointer) -> None:
    """Store the log loss' derivatives. A single output is the second class, and the first then has the logit 0."""
    (output_count, row_count), logits = all_logits.shape, as_pointer(all_logits)
    is_binary = output_count == 1
    for row in range(row_count):
        max_logit = logits[row]
        for output in range(1, output_count):
            max_logit = logits[output * row_count + row] if logits[output * row_count + row] > max_logit else max_logit
        total = 1 + math.exp(-max_logit) if is_binary else 0.0
        for output in range(output_count):
            index = output * row_count + row
            derivatives[2 * index] = 1.0 if logits[index] == max_logit else math.exp(logits[index] - max_logit)
            total += 0.0 if is_binary else derivatives[2 * index]
        for output in range(output_count):
            index = 2 * (output * row_count + row)
            probability = derivatives[index] / total
            derivatives[index] = (probability - (y[row] == output + is_binary)) * weights[row]
            derivatives[index + 1] = probability * (1 - probability) * weights[row]


@kernel(inner=True)
def _grow_tree(builder: TreeBuilder, derivatives: Pointer, key: np.uint64, tree: Array, logits: Pointer) -> None:
    data, parameters = builder.data, builder.parameters
    states, rows, row_count = builder.states, as_pointer(builder.rows), len(data.bins)
    for row in range(row_count):
        rows[row] = row
    # The root is treated as a left child without a sibling.
    first, node_count, start, middle, end, depth, slot = 0, 1, 0, row_count, row_count, 0, 0
    while True:
        for node in range(first, node_count):
            state = states[node]
            state.start, state.end = (start, middle) if node == first else (middle, end)
            gradient = hessian = 0.0
            for index in range(state.start, state.end):
                gradient, hessian = gradient + derivatives[2 * rows[index]], hessian + derivatives[2 * rows[index] + 1]
            state.gradient, state.hessian, state.depth, state.slot = gradient, hessian, depth, slot
            state.gain = state.min_score = 0
        if node_count == MAX_NODES:
            break
        if _can_split(parameters, states[first]) or _can_split(parameters, states[node_count - 1]):
            _search_siblings(builder, derivatives, key, tree, first, node_count)
        parent = 0
        for node in range(node_count):
            parent = node if states[node].gain > states[parent].gain else parent
        state = states[parent]
        if not state.gain > 0:
            break
        state.gain, tree[parent].left = 0, node_count
        start, end, depth, slot = state.start, state.end, state.depth + 1, state.slot
        middle = _partition_rows(data.bins, rows, as_pointer(builder.shifts), start, end, tree[parent])
        first, node_count = node_count, node_count + 2
    for node in range(node_count):
        if tree[node].left == 0:
            state = states[node]
            value = -parameters.learning_rate * state.gradient / (state.hessian + parameters.l2 + 1e-15)
            tree[node].value = value
            for index in range(state.start, state.end):
                logits[rows[index]] += value


@kernel(inner=True)
def _can_split(parameters: TreeParameters, node: NodeState) -> bool:
    has_rows = node.end - node.start >= 2 * parameters.min_samples_leaf
    return has_rows & (node.depth < parameters.max_depth) & (node.hessian >= 2 * MIN_HESSIAN)


@kernel(inner=True)
def _search_siblings(
    builder: TreeBuilder, derivatives: Pointer, key: np.uint64, tree: Array, first: int, end: int
) -> None:
    """Find the best split of the nodes in [`first`, `end`), which hold the slot of their parent's histogram."""
    data, parameters, states, scans = builder.data, builder.parameters, builder.states, builder.scans
    histograms, size = builder.histograms, builder.histograms.shape[1]
    left, right = states[first], states[end - 1]
    smaller = right if right.end - right.start < left.end - left.start else left
    parent_sums, sums = offset_pointer(histograms, left.slot * size), offset_pointer(histograms, end // 2 * size)
    smaller.slot = end // 2
    for index in range(size):
        sums[index] = 0
    splits.fill_histogram(data.histogram_indices, as_pointer(builder.rows), smaller, derivatives, sums)
    for index in range(size if first else 0):
        parent_sums[index] -= sums[index]
    buffer_size, block_size = data.orderings.size // 3, len(data.bins) * LANES
    source = offset_pointer(data.orderings, _get_buffer_index(left.depth - 1) * buffer_size)
    entries = offset_pointer(data.orderings, _get_buffer_index(left.depth) * buffer_size)
    ordering_count, tries_all_features = data.ordering_starts[-1], parameters.max_features == data.bins.shape[1]
    # A block is scanned immediately after it is partitioned, while it is in the CPU cache.
    for ordering in range(0, ordering_count, LANES):
        block = ordering // LANES * block_size
        for lane in range(block, block + min(LANES, ordering_count - ordering) if first else block):
            source_lane, target_lane = offset_pointer(source, lane), offset_pointer(entries, lane)
            splits.partition_ordering(source_lane, target_lane, left, right.end, as_pointer(builder.shifts))
        for node in range(first, end):
            if _can_split(parameters, states[node]):
                scores = offset_pointer(scans, 2 * (node - first) * scans.shape[1] + ordering)
                state, block_entries = states[node], offset_pointer(entries, block)
                state.min_score *= tries_all_features  # otherwise the best ordering may be one that is not drawn
                splits.scan_orderings(parameters, block_entries, state, derivatives, scores, scans.shape[1])
    for node in range(first, end):
        if _can_split(parameters, states[node]):
            scores = offset_pointer(scans, 2 * (node - first) * scans.shape[1])
            splits.select_split(builder, states[node], draw_bits(key, node), entries, scores, tree[node])


@kernel(inner=True)
def _get_buffer_index(depth: int) -> int:
    return 2 - (depth & 1) if depth > 0 else 0


@kernel(inner=True)
def _goes_left(split: StoredNode, bin_index: int) -> int:
    return as_pointer(split.bins)[bin_index >> 6] >> (bin_index & 63) & 1


@kernel(inner=True)
def _partition_rows(bins: Ints, rows: Pointer, shifts: Pointer, start: int, end: int, split: StoredNode) -> int:
    """Move the left rows of `split` to the front, fill `shifts`, and return the start of the right rows."""
    right_rows, column = offset_pointer(rows, len(bins)), offset_pointer(bins, split.feature)
    left, right = start, 0
    for index in range(start, end):
        row = rows[left] = right_rows[right] = rows[index]
        step = _goes_left(split, column[row * bins.shape[1]])
        shifts[row] = 32 - 32 * step
        left, right = left + step, right + 1 - step
    for index in range(right):
        rows[left + index] = right_rows[index]
    return left


@kernel(allocates=False)
def add_leaf_values(rounds: Array, bins: Ints, logits: Floats) -> None:
    """Add the predictions of `rounds` (n_rounds, n_outputs, n_nodes) to `logits` (n_outputs, n_samples)."""
    for index in range(len(rounds) * len(logits)):
        tree = rounds[index // len(logits), index % len(logits)]
        output_logits = offset_pointer(logits, index % len(logits) * len(bins))
        for row in range(len(bins)):
            node = tree[0]
            while node.left:
                node = tree[np.uint32(node.left + 1 - _goes_left(node, bins[row, np.uint32(node.feature)]))]
            output_logits[row] += node.value
