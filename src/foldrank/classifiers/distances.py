"""Squared Euclidean distances and dot products, computed in blocks of rows."""

from collections.abc import Iterator

import numpy as np

from foldrank.core.array_types import Floats

# A block must fit in the CPU cache, and have enough rows for an efficient matrix product.
_BLOCK_DISTANCES = 2**16
_MIN_BLOCK_ROWS = 32


def make_row_blocks(queries: Floats, points: Floats) -> list[slice]:
    """Partition the rows of `queries` into blocks for comparison with all `points`."""
    size = max(_MIN_BLOCK_ROWS, min(queries.shape[1], 256), _BLOCK_DISTANCES // len(points))
    return [slice(start, start + size) for start in range(0, len(queries), size)]


def iter_squared_distances(queries: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield each block's slice of `queries` and its squared distances to `points`.

    Rounding errors grow with the row norms, so centre the rows first.
    """
    # Two more columns make ‖q‖² − 2 q·x + ‖x‖² one matrix product.
    left = np.column_stack([-2 * queries, _compute_squared_norms(queries), np.ones(len(queries))])
    right = np.vstack([points.T, np.ones(len(points)), _compute_squared_norms(points)])
    for block in make_row_blocks(queries, points):
        yield block, left[block] @ right


def iter_dot_products(queries: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield each block's slice of `queries` and its dot products with `points`."""
    right = points.T.copy()
    for block in make_row_blocks(queries, points):
        yield block, queries[block] @ right


def _compute_squared_norms(rows: Floats) -> Floats:
    norms = np.einsum("ij,ij->i", rows, rows)
    if norms.max() > np.finfo(np.float32).max / 4:
        raise ValueError("X has values whose squared distances overflow float32. Standardise the features.")
    return norms


def compute_row_space(X: Floats) -> tuple[Floats, Floats]:
    """Return the coordinates of the rows of a wide `X` in an orthonormal basis of their span, and `axes`.

    The basis is `X.T @ axes`. It is not computed, since it is as large as `X`.
    """
    variances, vectors = np.linalg.eigh(X @ X.T)
    is_nonzero = variances > variances[-1] * len(X) * np.finfo(float).eps
    norms = np.sqrt(variances[is_nonzero])
    return vectors[:, is_nonzero] * norms, vectors[:, is_nonzero] / norms
