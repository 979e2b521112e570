"""Grow the trees of a forest, for several values of mtry at once.

A node's features are drawn from a key that depends only on the path to the node, and a smaller mtry uses a prefix of
the same draws. The *candidates* (the values of mtry, ascending) therefore share a node until a later feature gives a
better split. Each candidate gets exactly the tree of a separate fit.
"""

from typing import NamedTuple

import numpy as np

from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.random import draw_bits, draw_integer, to_uniform
from foldrank.classifiers.compiled.simd import LANES, as_pointer
from foldrank.classifiers.trees.gini import partition, splits
from foldrank.classifiers.trees.gini.partition import HALF_BITS, Node, RankedData, SplitWorkspace
from foldrank.core.array_types import Array, Floats, Ints

NODE_DTYPE = np.dtype([("feature", np.int32), ("threshold", np.float32), ("left", np.int32), ("label", np.int32)])
"""A stored node. The right child is at `left + 1`. A leaf has an infinite threshold and is its own left child."""

_SPLIT_DTYPE = np.dtype(
    [(name, np.int64) for name in ("start", "size", "test_start", "test_size")]  # slices of the row buffers
    + [(name, np.int64) for name in ("first", "end", "feature", "rank", "address")]
    + [("key", np.uint64), ("threshold", np.float64)]
)
_EARLY_STOP_INTERVAL = 4


class VoteState(NamedTuple):
    """Test rows and their votes. Voting during growth stores no tree, and skips nodes that no test row reaches."""

    size: int
    """Number of test rows. If 0, trees are fully grown and stored."""
    stop_early: bool
    """Whether a row is dropped once the remaining trees cannot change its prediction."""
    columns: Floats
    """Shape (n_features, n_test_samples)."""
    votes: Ints
    """Shape (n_candidates, n_classes, n_test_samples)."""
    rows: Ints
    """Indices of the undecided rows, partitioned so that every node is a slice."""


@kernel(inner=True)
def _filter_undecided_rows(test: VoteState, count: int, remaining_trees: int) -> int:
    """Keep those of the first `count` rows whose prediction `remaining_trees` could change. Return their count."""
    undecided_count = 0
    for row in test.rows[:count]:
        min_margin = remaining_trees + 1
        for candidate in range(len(test.votes)):
            first = second = 0
            for label in range(test.votes.shape[1]):
                votes = as_pointer(test.votes[candidate, label])[row]
                first, second = max(first, votes), max(second, min(first, votes))
            min_margin = min(min_margin, first - second)
        as_pointer(test.rows)[undecided_count] = row
        undecided_count += min_margin <= remaining_trees
    return undecided_count


@kernel(inner=True)
def _add_leaf_votes(test: VoteState, start: int, size: int, first: int, end: int, label: int) -> None:
    """Add a vote for `label` on a slice of rows, for the candidates in [`first`, `end`)."""
    for candidate in range(first, end):
        votes = as_pointer(test.votes[candidate, label])
        for index in range(start, start + size):
            votes[as_pointer(test.rows)[index]] += 1


class ForestBuilder(NamedTuple):
    """Parameters and buffers for growing one forest."""

    data: RankedData
    workspace: SplitWorkspace
    test: VoteState
    seed: np.uint64
    tree_count: int
    random_thresholds: bool | None
    """True for extremely randomised trees, which use all rows if `row_cdf` is empty.

    Otherwise None, for which Numba prunes their branches at compile time.
    """
    mtries: Ints
    row_cdf: Floats
    """Cumulative probability of drawing each row. Empty for uniform probabilities."""
    features: Ints
    """The feature indices in ascending order, except during a node's split search."""
    swaps: Ints
    drawn: Ints
    """The node's features, in the order drawn."""
    thresholds: Floats
    """The random threshold of each drawn feature."""
    stack: Array
    """Pending splits, each for the candidates in [`first`, `end`)."""


def create_vote_state(X_test: Floats, candidate_count: int, class_count: int, *, stop_early: bool) -> VoteState:
    votes = np.zeros((candidate_count, class_count, len(X_test)), dtype=np.int32)
    return VoteState(len(X_test), stop_early, X_test.T.copy(), votes, partition.create_row_buffer(len(X_test)))


def create_builder(
    data: RankedData, test: VoteState, seed: np.uint64, tree_count: int, is_extra: bool, mtries: Ints, row_cdf: Floats
) -> ForestBuilder:
    """Allocate a `ForestBuilder`. `is_extra` selects extremely randomised trees."""
    feature_count, row_count = data.ranks.shape
    workspace = partition.create_workspace(row_count, data.class_count)
    features, swaps, drawn = np.tile(np.arange(feature_count), (3, 1))
    thresholds = np.zeros(feature_count, dtype=np.float32)
    # A candidate's pending splits are disjoint, and have at least two rows each.
    stack = np.empty(len(mtries) * (row_count // 2 + 1) + 1, dtype=_SPLIT_DTYPE)
    parameters = seed, tree_count, is_extra or None, mtries, row_cdf
    return ForestBuilder(data, workspace, test, *parameters, features, swaps, drawn, thresholds, stack)


@kernel
def draw_bootstrap(seed: np.uint64, tree: int, row_cdf: Floats, weights: Ints) -> None:
    """Fill `weights` with each row's count in the bootstrap sample of the tree with index `tree`."""
    key, row_count = draw_bits(seed, 2 * tree), len(weights)
    for row in range(row_count):
        weights[row] = 0
    for counter in range(row_count):
        row = _draw_weighted_row(key, counter, row_cdf) if len(row_cdf) else draw_integer(key, counter, row_count)
        as_pointer(weights)[row] += 1


@kernel(inner=True)
def _draw_weighted_row(key: np.uint64, counter: int, row_cdf: Floats) -> int:
    uniform = to_uniform(draw_bits(key, counter))
    row, span = 0, len(row_cdf)
    while span > 1:
        row += (span >> 1) * (row_cdf[row + (span >> 1) - 1] <= uniform)
        span -= span >> 1
    return row


@kernel(allocates=False)
def grow_trees(builder: ForestBuilder, nodes: Array, roots: Ints, tree: int) -> tuple[int, int]:
    """Grow trees from index `tree`. Return the index of the next tree, and the number of nodes stored.

    If `builder.test` has rows, it accumulates the votes of all trees. Otherwise the trees of the single candidate are
    stored in `nodes` and `roots`, until `nodes` might overflow.
    """
    test, stored, undecided = builder.test, 0, builder.test.size
    while tree < builder.tree_count:
        if test.size:
            if test.stop_early and 2 * tree > builder.tree_count and tree % _EARLY_STOP_INTERVAL == 0:
                undecided = _filter_undecided_rows(test, undecided, builder.tree_count - tree)
            if not undecided:
                break
        elif stored + 2 * len(builder.data.labels) > len(nodes):
            break
        roots[tree] = stored
        stored = _grow_tree(builder, tree, nodes, stored, undecided, builder.random_thresholds)
        tree += 1
    return tree, stored


@kernel(inner=True)
def _draw_rows(builder: ForestBuilder, data: RankedData, tree: int) -> int:
    if builder.random_thresholds is not None and not len(builder.row_cdf):
        for row in range(len(data.labels)):
            data.weights[row] = 1
    else:
        draw_bootstrap(builder.seed, tree, builder.row_cdf, data.weights)
    size = 0
    for row in range(len(data.labels)):
        as_pointer(data.rows)[size] = row
        data.packed_labels[row] = data.weights[row] | data.labels[row] << HALF_BITS
        size += data.weights[row] > 0
    return size


@kernel(inner=True)
def _grow_tree(
    builder: ForestBuilder, tree: int, nodes: Array, root: int, test_size: int, random_thresholds: bool | None
) -> int:
    """Grow the tree with index `tree` at the address `root`, and return the next unused address."""
    data, workspace, test = builder.data, builder.workspace, builder.test
    size, key = _draw_rows(builder, data, tree), draw_bits(builder.seed, 2 * tree + 1)
    # The root is treated as the left child of a split that has no right child.
    children, test_children = (0, size, size), (0, test_size, test_size)
    first, end, sides = 0, len(builder.mtries), 1
    address, next_address, depth = root, root + 1, 0
    while True:
        for side in range(sides):
            test_start, test_size = partition.get_child_slice(test_children, side)
            if test.size and not test_size:
                continue
            start, size = partition.get_child_slice(children, side)
            node, node_key = partition.count_classes(data, workspace, start, size), draw_bits(key, side)
            leaf_end, pushed = end, 0
            if node.slot_count > 1:
                pushed = _choose_splits(builder, node, node_key, first, end, depth, random_thresholds)
                leaf_end = builder.stack[depth].first if pushed else end
            for index in range(depth, depth + pushed):
                split = builder.stack[index]
                split.address, split.test_start, split.test_size = address + side, test_start, test_size
            depth += pushed
            if leaf_end > first:
                label = _find_majority_class(workspace, node, node_key)
                if test.size:
                    _add_leaf_votes(test, test_start, test_size, first, leaf_end, label)
                else:
                    store_node(nodes, address + side, 0, np.float32(np.inf), address + side, label)
        if depth == 0:
            return next_address
        depth -= 1
        split = builder.stack[depth]
        first, end, key, feature, sides = split.first, split.end, split.key, split.feature, 2
        children, above = partition.partition_rows(data.rows, split.start, split.size, data.ranks[feature], split.rank)
        values = as_pointer(data.values[feature])
        threshold = compute_midpoint(values[split.rank], values[above])
        if random_thresholds is not None:
            threshold = np.float32(split.threshold)
        if test.size:
            column = test.columns[feature]
            test_children, _ = partition.partition_rows(test.rows, split.test_start, split.test_size, column, threshold)
        else:
            store_node(nodes, split.address, feature, threshold, next_address, -1)
            address, next_address = next_address, next_address + 2


@kernel(inner=True)
def _choose_splits(
    builder: ForestBuilder, node: Node, key: np.uint64, first: int, end: int, depth: int, random_thresholds: bool | None
) -> int:
    """Push one split for each run of candidates that select the same one, and return the number pushed.

    The candidates before the first run drew no feature that can split the node.
    """
    data, workspace = builder.data, builder.workspace
    features, swaps, mtries = as_pointer(builder.features), as_pointer(builder.swaps), as_pointer(builder.mtries)
    best, pushed_gain, drawn, tried = splits.init_best_splits(), splits.NO_SPLIT, 0, 0
    candidate, top, feature_count, row_count = first, depth, len(builder.features), len(data.labels)
    while True:
        # Counters 0 and 1 generate the children's keys, and counter 2 breaks a tie in a leaf.
        swap = swaps[drawn] = drawn + draw_integer(key, 3 + drawn, feature_count - drawn)
        feature = as_pointer(builder.drawn)[drawn] = features[swap]
        features[swap] = features[drawn]
        if random_thresholds is None:
            best = splits.try_all_thresholds(data, workspace, node, feature, drawn * row_count, best)
            tried += 1
        else:
            bits = draw_bits(key, 3 + feature_count + drawn)
            best, threshold = splits.try_random_threshold(data, workspace, node, feature, drawn * row_count, best, bits)
            builder.thresholds[drawn] = threshold
            tried += int(not np.isnan(threshold))
        drawn += 1
        last = random_thresholds is not None and drawn == feature_count
        if tried == mtries[candidate] or last:
            gain, split_id = splits.select_best_split(best)
            draw_index, rank = divmod(np.uint32(split_id), np.uint32(row_count))
            split = builder.stack[top]
            split.key, split.start, split.size, split.first = key, node.start, node.size, candidate
            split.feature, split.rank = builder.drawn[draw_index], rank
            split.threshold = builder.thresholds[draw_index]
            top += int(gain > pushed_gain)
            pushed_gain = gain
            candidate += 1
            if last or candidate == end:
                break
    for index in range(drawn):
        features[swaps[index]] = swaps[index]
    for index in range(depth, top):
        builder.stack[index].end = builder.stack[index + 1].first if index + 1 < top else end
    return top - depth


@kernel(inner=True)
def compute_midpoint(below: np.float32, above: np.float32) -> np.float32:
    """Return a float32 threshold in [`below`, `above`), at their midpoint if it is representable."""
    middle = np.float32((np.float64(below) + above) / 2)
    return middle if middle < above else below


@kernel(inner=True)
def _find_majority_class(workspace: SplitWorkspace, node: Node, key: np.uint64) -> int:
    """Return the class with the maximum weight, with ties broken at random."""
    best = 0
    if node.slot_count > 1:
        tie_key = draw_bits(key, 2)
        for slot in range(1, node.slot_count):
            difference = workspace.slot_weights[slot] - workspace.slot_weights[best]
            if difference > 0 or (difference == 0 and draw_bits(tie_key, slot) > draw_bits(tie_key, best)):
                best = slot
    return workspace.slot_classes[best]


@kernel(inner=True)
def store_node(nodes: Array, address: int, feature: int, threshold: np.float32, left: int, label: int) -> None:
    node = nodes[address]
    node.feature, node.threshold, node.left, node.label = feature, threshold, left, label


@kernel
def add_votes(nodes: Array, roots: Ints, weights: Floats, X: Floats, votes: Floats) -> None:
    """Add each tree's weight to its predicted class in `votes`, of shape (n_samples, n_classes)."""
    # Traversing with several rows at once hides load latency and avoids branch mispredictions.
    addresses = np.empty(LANES, dtype=np.uint32)
    for tree, root in enumerate(roots):
        for start in range(0, len(X), LANES):
            count = min(LANES, len(X) - start)
            for lane in range(count):
                addresses[lane] = root
            is_descending = True
            while is_descending:
                is_descending = False
                for lane in range(count):
                    node = nodes[addresses[lane]]
                    value = as_pointer(X)[(start + lane) * X.shape[1] + node.feature]
                    addresses[lane] = node.left + (value > node.threshold)
                    is_descending |= node.label < 0
            for lane in range(count):
                votes[start + lane, nodes[addresses[lane]].label] += weights[tree]
