"""Row partitioning and class counting for the nodes of a Gini tree.

The rows of a node are a slice of one index buffer, and a split permutes only that slice. The classes present in a node
are numbered as *slots*. A row's *code* holds its weight in the low or high half of an int32, for the even or odd slot
of its *pair*, so that one addition counts two classes.
"""

from typing import NamedTuple

import numpy as np

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.simd import LANES, Vector, as_pointer, load, splat, store, where
from foldrank.core.array_types import Array, Floats, Ints

MAX_VALUES = 2**30
"""Maximum of n_samples × n_features, so that a split id fits in an int32."""
HALF_BITS = 16
_HALF_MASK = 2**HALF_BITS - 1
_MAX_BITMASK_CLASSES = 31
_INT32_MAX = 2**31 - 1

type Children = tuple[int, int, int]
"""Start of the left child, start of the right child, and end of the right child."""


def create_row_buffer(count: int) -> Ints:
    """Return the indices up to `count`, followed by equally large temporary space for `partition_rows`."""
    rows = np.zeros(2 * (count + LANES), dtype=np.int32)
    rows[:count] = np.arange(count)
    return rows


@kernel(inner=True)
def get_child_slice(children: Children, side: int) -> tuple[int, int]:
    """Return the start and size of the left (`side` 0) or right (`side` 1) child."""
    start, middle, end = children
    return (middle, end - middle) if side else (start, middle - start)


@kernel(inner=True)
def partition_rows(all_rows: Ints, start: int, size: int, column: Array, threshold: float) -> tuple[Children, float]:
    """Move the rows with `column` <= `threshold` to the front. Return the children and the right one's minimum."""
    rows, right_rows = as_pointer(all_rows[start:]), as_pointer(all_rows[len(all_rows) // 2 :])
    # Stores write full vectors, which overwrites the entries after the slice.
    following = load(rows, size)
    left = right = 0
    min_right = splat(column.dtype.type(_INT32_MAX))
    for index in range(0, size, LANES):
        block, values = load(rows, index), simd.gather(column, rows, index)
        inside = simd.get_lane_indices() < size - index
        goes_left, goes_right = inside & (values <= threshold), inside & (values > threshold)
        simd.store_selected(rows, left, goes_left, block)
        simd.store_selected(right_rows, right, goes_right, block)
        left, right = left + simd.count_lanes(goes_left), right + simd.count_lanes(goes_right)
        min_right = where(goes_right, simd.minimum(min_right, values), min_right)
    for index in range(0, right, LANES):
        store(rows, left + index, load(right_rows, index))
    store(rows, size, following)
    return (start, start + left, start + size), simd.reduce_min(min_right)


class RankedData(NamedTuple):
    """The training rows, and the bootstrap sample of the tree being grown."""

    ranks: Ints
    """Rank of each value among its feature's distinct values, of shape (n_features, n_samples)."""
    values: Floats
    """The distinct values, indexed by feature and rank."""
    level_counts: Ints
    """Number of distinct values of each feature."""
    labels: Ints
    class_count: int
    weights: Ints
    """Each row's count in the bootstrap sample."""
    packed_labels: Ints
    """Each row's label in the high half and its weight in the low half, if both fit."""
    rows: Ints
    """Indices of the sampled rows, partitioned so that every node is a slice."""


class SplitWorkspace(NamedTuple):
    """Buffers for the split search of one node. `bins` and `occupied` are zero between uses."""

    class_slots: Ints
    slot_classes: Ints
    slot_weights: Floats
    codes: Ints
    pairs: Ints
    pair_codes: Ints
    ranks: Ints
    bins: Ints
    bin_ranks: Ints
    occupied: Ints
    occupied_before: Ints
    left: Ints


class Node(NamedTuple):
    start: int
    size: int
    slot_count: int
    pair_count: int
    weight: np.float32
    is_wide: bool
    """Whether the node's weight could overflow half a code. Every second slot is then unused."""


def rank_features(X: Floats, y: Ints, class_count: int) -> RankedData:
    """Replace the values of `X` by their dense ranks, so that the split search needs no sorting."""
    if X.size > MAX_VALUES:
        raise ValueError(f"X must have at most {MAX_VALUES:,} values for a forest; got {len(X):,} × {X.shape[1]:,}.")
    columns = np.ascontiguousarray(X.T)
    order = columns.argsort(axis=1)
    ascending = np.take_along_axis(columns, order, axis=1)
    steps = np.zeros(columns.shape, dtype=np.int32)
    np.cumsum(ascending[:, 1:] > ascending[:, :-1], axis=1, out=steps[:, 1:])
    ranks, values = np.empty_like(steps), np.empty_like(columns)
    np.put_along_axis(ranks, order, steps, axis=1)
    np.put_along_axis(values, steps, ascending, axis=1)
    weights, packed_labels = np.zeros((2, len(X)), dtype=np.int32)
    rows = create_row_buffer(len(X))
    return RankedData(ranks, values, steps[:, -1] + 1, y.astype(np.int32), class_count, weights, packed_labels, rows)


def create_workspace(row_count: int, class_count: int) -> SplitWorkspace:
    length = simd.pad_to_lanes(row_count)
    pair_count = class_count if row_count > _HALF_MASK else (class_count + 1) // 2
    return SplitWorkspace(
        class_slots=np.zeros(class_count, dtype=np.int32),
        slot_classes=np.zeros(2 * pair_count, dtype=np.int32),
        slot_weights=np.zeros(2 * pair_count, dtype=np.float32),
        codes=simd.allocate_aligned_zeros((length,), np.int32),
        pairs=simd.allocate_aligned_zeros((length,), np.int32),
        pair_codes=simd.allocate_aligned_zeros((pair_count, length), np.int32),
        ranks=simd.allocate_aligned_zeros((length,), np.int32),
        bins=simd.allocate_aligned_zeros((pair_count, length), np.int32),
        bin_ranks=np.zeros(length, dtype=np.int32),
        occupied=np.zeros(row_count // 64 + 1, dtype=np.int64),
        occupied_before=np.zeros(row_count // 64 + 1, dtype=np.int64),
        left=simd.allocate_aligned_zeros((pair_count, LANES), np.int32),
    )


@kernel(inner=True)
def count_classes(data: RankedData, workspace: SplitWorkspace, start: int, size: int) -> Node:
    """Find the classes of a node and, unless it is pure, their weights and the codes of its rows."""
    if data.class_count > _MAX_BITMASK_CLASSES or len(data.labels) > _HALF_MASK:
        return _count_row_by_row(data, workspace, start, size)
    class_bits = splat(np.int32(0))
    for index in range(0, size, LANES):
        inside = simd.get_lane_indices() < size - index
        packed_labels = where(inside, simd.gather(data.packed_labels, data.rows, start + index), 0)
        store(workspace.codes, index, packed_labels)
        class_bits = where(inside, class_bits | 1 << (packed_labels >> HALF_BITS), class_bits)
    present = np.int64(simd.reduce_or(class_bits))
    slot_count = simd.count_bits(present)
    if slot_count == 1:
        workspace.slot_classes[0] = simd.count_bits(present - 1)
        return Node(start, size, 1, 1, np.float32(0), False)
    for index in range(0, size, LANES):
        packed_labels = load(workspace.codes, index)
        row_slots = simd.count_bits(present & ((1 << (packed_labels >> HALF_BITS)) - 1))
        store(workspace.codes, index, (packed_labels & _HALF_MASK) << (row_slots & 1) * HALF_BITS)
        store(workspace.pairs, index, row_slots >> 1)
    for slot in range(slot_count):
        as_pointer(workspace.slot_classes)[slot] = simd.count_bits((present & -present) - 1)
        present &= present - 1
    return _sum_pair_weights(workspace, start, size, slot_count, False)


@kernel(inner=True)
def _count_row_by_row(data: RankedData, workspace: SplitWorkspace, start: int, size: int) -> Node:
    """Scalar `count_classes`, for more classes than a bitmask holds or more rows than half a code can count."""
    rows, labels, weights = (as_pointer(data.rows[start:]), as_pointer(data.labels), as_pointer(data.weights))
    class_slots = as_pointer(workspace.class_slots)
    for label in range(data.class_count):
        class_slots[label] = 0
    weight = 0
    for index in range(size):
        class_slots[labels[rows[index]]] = 1
        weight += weights[rows[index]]
    is_wide, slot_count = weight > _HALF_MASK, 0
    for label in range(data.class_count):
        if class_slots[label]:
            class_slots[label], workspace.slot_classes[slot_count << is_wide] = slot_count << is_wide, label
            slot_count += 1
    if slot_count == 1:
        return Node(start, size, 1, 1, np.float32(0), False)
    store(workspace.codes, (size - 1) & -LANES, 0)
    for index in range(size):
        slot = class_slots[labels[rows[index]]]
        as_pointer(workspace.codes)[index] = weights[rows[index]] << (slot & 1) * HALF_BITS
        as_pointer(workspace.pairs)[index] = slot >> 1
    return _sum_pair_weights(workspace, start, size, slot_count << is_wide, is_wide)


@kernel(inner=True)
def _sum_pair_weights(workspace: SplitWorkspace, start: int, size: int, slot_count: int, is_wide: bool) -> Node:
    pair_count, weight = (slot_count + 1) >> 1, 0
    for pair in range(pair_count):
        sums = splat(np.int32(0))
        for index in range(0, size, LANES):
            codes = where(load(workspace.pairs, index) == pair, load(workspace.codes, index), 0)
            store(workspace.pair_codes[pair], index, codes)
            sums += codes
        first, second = unpack_weights(np.int64(simd.reduce_sum(sums)) & (2**32 - 1), is_wide)
        as_pointer(workspace.slot_weights)[2 * pair] = first
        as_pointer(workspace.slot_weights)[2 * pair + 1] = second
        weight += first + second
    return Node(start, size, slot_count, pair_count, np.float32(weight), is_wide)


@kernel(inner=True)
def unpack_weights(codes: Vector, is_wide: bool) -> tuple[Vector, Vector]:
    """Return the weights of a pair's two slots, from one code or a vector of codes."""
    bits = 31 if is_wide else HALF_BITS
    return codes & ((1 << bits) - 1), codes >> bits
