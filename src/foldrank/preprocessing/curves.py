"""Grids, channels and integration weights of sampled curves."""

from collections.abc import Sequence

import numpy as np

from foldrank.core.array_types import Floats

type GridPoints = Sequence[float] | Floats | None


def check_grid(grid_points: GridPoints, column_count: int) -> Floats:
    """Validate `grid_points` for a matrix with `column_count` columns. None stands for 0, 1, 2, ..."""
    grid = np.arange(column_count, dtype=float) if grid_points is None else np.asarray(grid_points, dtype=float)
    if grid.ndim != 1 or len(grid) < 2:
        raise ValueError(f"A curve must have at least 2 points; got {grid.size} feature(s).")
    if not (np.isfinite(grid).all() and (np.diff(grid) > 0).all()):
        raise ValueError("grid_points must be finite and strictly ascending.")
    if column_count % len(grid):
        raise ValueError(f"X has {column_count} columns, which is not a multiple of the {len(grid)} grid_points.")
    return grid


def split_channels(X: Floats, grid: Floats) -> list[Floats]:
    """Split `X` into one matrix per channel, each with a column per point of `grid`."""
    return np.hsplit(X, X.shape[1] // len(grid))


def reshape_by_channel(X: Floats, grid: Floats) -> Floats:
    """Reshape `X` to (n_samples, n_channels, n_points), with the points of `grid`."""
    return X.reshape(len(X), -1, len(grid))


def rescale_grid(grid: Floats) -> Floats:
    """Shift and scale `grid` to start at 0 with a mean step of 1."""
    return (grid - grid[0]) * ((len(grid) - 1) / (grid[-1] - grid[0]))


def compute_trapezoid_weights(grid: Floats) -> Floats:
    """Compute the quadrature weights of the trapezoid rule on `grid`."""
    steps = np.diff(grid)
    return (np.append(steps, 0) + np.append(0, steps)) / 2
