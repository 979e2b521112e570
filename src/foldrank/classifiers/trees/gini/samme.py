"""SAMME on shallow Gini trees, whose fractional row weights do not fit the forest's packed counts.

Features are sorted once. One pass over a feature then evaluates its thresholds in all nodes of a level.
"""

from typing import NamedTuple

import numpy as np

from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.random import draw_integer
from foldrank.classifiers.trees.gini.growth import compute_midpoint, store_node
from foldrank.core.array_types import Array, Floats, Ints

_MIN_WEIGHT = np.finfo(np.float64).eps


class TrainingRows(NamedTuple):
    columns: Floats
    """Shape (n_features, n_samples)."""
    order: Ints
    """The argsort of `columns`."""
    labels: Ints
    class_count: int
    weights: Floats
    leaves: Ints
    """The address of each row's node in the tree being grown."""


@kernel
def fit_samme(
    data: TrainingRows, depth: int, rate: float, seed: np.uint64, nodes: Array, roots: Ints, tree_weights: Floats
) -> int:
    """Fill `nodes`, `roots` and `tree_weights`, and return the number of trees.

    Boosting stops at a tree that has no error or is no better than chance.
    """
    columns, _, labels, class_count, weights, leaves = data
    row_count, next_address = len(labels), 0
    for tree in range(len(roots)):
        total_weight = weights.sum()
        for row in range(row_count):
            weights[row] = max(weights[row] / total_weight, _MIN_WEIGHT)
        roots[tree] = next_address
        next_address = _grow_tree(data, depth, draw_integer(seed, tree, len(columns)), nodes, next_address)
        error = 0.0
        for row in range(row_count):
            error += weights[row] * (nodes[leaves[row]].label != labels[row])
        if error == 0 or error >= 1 - 1 / class_count:
            tree_weights[tree] = 1
            return tree + int(error == 0 or tree == 0)
        tree_weights[tree] = rate * np.log((1 - error) / error * (class_count - 1))
        decay = np.exp(-tree_weights[tree])
        for row in range(row_count):
            weights[row] *= decay if nodes[leaves[row]].label == labels[row] else 1.0
    return len(roots)


@kernel
def _grow_tree(data: TrainingRows, depth: int, first_feature: int, nodes: Array, root: int) -> int:
    """Grow a tree breadth-first, and fill `data.leaves`. Return the next unused address."""
    columns, _, labels, class_count, weights, leaves = data
    leaves.fill(root)
    start, next_address = root, root + 1
    for level in range(depth + 1):
        end = next_address
        totals = np.zeros((end - start, class_count))
        for row in range(len(labels)):
            if leaves[row] >= start:
                totals[leaves[row] - start, labels[row]] += weights[row]
        gains, node_weights = np.full(end - start, -1.0), np.zeros(end - start)
        for node in range(end - start):
            label = present = 0
            for other in range(class_count):
                label = other if totals[node, other] > totals[node, label] else label
                present += totals[node, other] > 0
                node_weights[node] += totals[node, other]
            store_node(nodes, start + node, 0, np.float32(np.inf), start + node, label)
            if present < 2:
                gains[node] = np.inf  # a pure node is never split
        if level == depth or start == end:
            break
        for step in range(len(columns)):
            _try_feature(data, (first_feature + step) % len(columns), start, totals, node_weights, gains, nodes)
        for address in range(start, end):
            if nodes[address].label < 0:
                nodes[address].left = next_address
                next_address += 2
        for row in range(len(labels)):
            split = nodes[leaves[row]]
            leaves[row] = split.left + (columns[split.feature, row] > split.threshold)
        start = end
    return next_address


@kernel
def _try_feature(
    data: TrainingRows, feature: int, start: int, totals: Floats, node_weights: Floats, gains: Floats, nodes: Array
) -> None:
    """Split each node from address `start` on `feature`, if that improves its entry in `gains`."""
    left, previous_values = np.zeros(totals.shape), np.full(len(totals), np.float32(np.inf))
    column, labels, weights, leaves = data.columns[feature], data.labels, data.weights, data.leaves
    for row in data.order[feature]:
        node = leaves[row] - start
        if node < 0:
            continue
        if column[row] > previous_values[node]:
            left_weight = squares = 0.0
            for label in range(totals.shape[1]):
                left_weight += left[node, label]
            for label in range(totals.shape[1]):
                squares += (left[node, label] * node_weights[node] - left_weight * totals[node, label]) ** 2
            weight_product = left_weight * (node_weights[node] - left_weight)
            if weight_product > 0 and squares > gains[node] * weight_product:
                gains[node] = squares / weight_product
                store_node(nodes, start + node, feature, compute_midpoint(previous_values[node], column[row]), 0, -1)
        left[node, labels[row]] += weights[row]
        previous_values[node] = column[row]
